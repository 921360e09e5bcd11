---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rolloutpolicies.gavel.dev
spec:
  group: gavel.dev
  names:
    categories:
    - gavel
    kind: RolloutPolicy
    listKind: RolloutPolicyList
    plural: rolloutpolicies
    shortNames:
    - gpol
    singular: rolloutpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.scope
      name: Scope
      type: string
    - jsonPath: .spec.frozen.reason
      name: Frozen
      type: string
    - jsonPath: .status.error
      name: Error
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RolloutPolicy sets defaults and requirements for many rollouts, and can freeze them.
          One in the controller's namespace covers every namespace that its selectors match. One elsewhere covers its own.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: RolloutPolicySpec says which rollouts a policy covers, and
              what it sets.
            properties:
              defaults:
                description: Defaults fill in what a rollout leaves out.
                properties:
                  analysis:
                    description: Analysis sets the timing and the error rates of a
                      rollout.
                    properties:
                      budget:
                        description: |-
                          Budget is for services with too little traffic to prove their tolerances. When the steps have taken this long,
                          a canary that shows no harm is promoted on the bounds that could be proved.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      delay:
                        description: Delay is how far behind the present Gavel reads.
                          The default suits the metrics store.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      falsePromotionRate:
                        description: FalsePromotionRate bounds how often a canary
                          beyond the tolerance is promoted. The default is 5%.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a percentage with its sign, such as 10%
                            or 0.5%
                          rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                      falseRollbackRate:
                        description: FalseRollbackRate bounds how often a canary within
                          half the tolerance is rolled back. The default is 1%.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a percentage with its sign, such as 10%
                            or 0.5%
                          rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                      instanceSpread:
                        description: InstanceSpread is the difference in latency assumed
                          between pods, when there are too few to measure it. The
                          default is 2%.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a percentage with its sign, such as 10%
                            or 0.5%
                          rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                      interval:
                        description: Interval is the time between looks. The default
                          suits the metrics store, and is at least 15s.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      maxBlindDuration:
                        description: MaxBlindDuration is how long the metrics store
                          may give no answer before the canary loses its traffic.
                          The default is 15m.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      maxStepDuration:
                        description: MaxStepDuration is how long a step may wait for
                          evidence. The default is 30m.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      minStepDuration:
                        description: MinStepDuration is the least time at each step.
                          The default is 2m.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      onFailure:
                        description: 'OnFailure: Pause holds the weight and pages
                          instead of rolling back. The default is Rollback.'
                        enum:
                        - Rollback
                        - Pause
                        type: string
                      onInconclusive:
                        description: OnInconclusive applies after MaxStepDuration.
                          The default is Pause.
                        enum:
                        - Pause
                        - Rollback
                        - Promote
                        type: string
                      rollbackStepDuration:
                        description: RollbackStepDuration returns the traffic in stages
                          this far apart, when the baseline has too few pods to take
                          it at once.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      warmup:
                        description: Warmup is how long the canary's first latencies
                          are left out. The default is 1m, or half the first step
                          if that is less.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                    type: object
                    x-kubernetes-validations:
                    - message: maxStepDuration must not be shorter than minStepDuration
                      rule: '!has(self.minStepDuration) || !has(self.maxStepDuration)
                        || duration(self.minStepDuration) <= duration(self.maxStepDuration)'
                  freezes:
                    items:
                      description: 'Freeze is a time in which the canary''s traffic
                        does not rise: a schedule with a duration, or a range of dates.'
                      properties:
                        duration:
                          description: Duration is a length of time of at least one
                            second, such as 15s, 2m or 1h30m.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        from:
                          description: From is a date such as 2026-12-24, or a time
                            such as 2026-12-24T18:00.
                          maxLength: 40
                          type: string
                        name:
                          description: Name is shown while the freeze holds a rollout.
                          maxLength: 63
                          type: string
                        schedule:
                          description: Schedule is a five-field cron expression for
                            the times at which the freeze starts.
                          maxLength: 128
                          type: string
                        timeZone:
                          description: TimeZone is an IANA name such as Europe/Berlin.
                            The default is UTC.
                          maxLength: 64
                          type: string
                        to:
                          description: To is the last frozen date, or the time at
                            which the freeze ends.
                          maxLength: 40
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set either schedule and duration, or from and to
                        rule: 'has(self.schedule) ? has(self.duration) && !has(self.from)
                          && !has(self.to) : has(self.from) && has(self.to) && !has(self.duration)'
                    maxItems: 32
                    type: array
                  gates:
                    description: Gates are webhooks that must all pass, in order.
                    items:
                      description: Gate is a webhook that must answer with a 2xx status
                        before the rollout goes on.
                      properties:
                        attempts:
                          description: Attempts is how many calls may fail before
                            the gate has failed. The default is 3.
                          format: int32
                          maximum: 1000
                          minimum: 1
                          type: integer
                        metadata:
                          additionalProperties:
                            type: string
                          description: Metadata is passed on in the request.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: a key may have at most 253 characters
                            rule: self.all(key, size(key) <= 253)
                          - message: a value may have at most 16384 characters
                            rule: self.all(key, size(self[key]) <= 16384)
                        name:
                          maxLength: 63
                          minLength: 1
                          type: string
                        onFailure:
                          description: 'OnFailure: Wait keeps asking until the gate
                            passes. The default is Fail, which counts as a failed
                            canary.'
                          enum:
                          - Fail
                          - Wait
                          type: string
                        secretRef:
                          description: SecretRef names a Secret with the gate's `url`,
                            and a bearer `token` or a `signingKey` that go only there.
                          properties:
                            name:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        timeout:
                          description: Timeout bounds one call. The default is 10s.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        url:
                          maxLength: 2048
                          pattern: ^https?://
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: at least one of the fields in [url secretRef] must
                          be set
                        rule: has(self.url)||has(self.secretRef)
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  metrics:
                    description: 'Metrics are added unless the rollout has one of
                      the same name, or sets defaultMetrics: false.'
                    items:
                      description: Metric is one comparison of the canary with the
                        baseline.
                      properties:
                        advisory:
                          description: Advisory metrics are reported and never decide.
                          type: boolean
                        better:
                          description: Better says which way a Ratio, a Mean or a
                            Gauge improves. For a Gauge the default is Lower.
                          enum:
                          - Higher
                          - Lower
                          type: string
                        classLabel:
                          description: ClassLabel is the label of Counter that holds
                            the class.
                          maxLength: 128
                          pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                          type: string
                        codes:
                          description: |-
                            Codes are the HTTP statuses that the preset's ErrorRate counts, such as "5xx" or "429".
                            The default is "5xx" and "0".
                          items:
                            pattern: ^(0|[1-5]([0-9]{2}|xx))$
                            type: string
                          maxItems: 32
                          type: array
                        count:
                          description: Count is the number of values in Sum.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        counter:
                          description: Counter counts predictions by ClassLabel, for
                            Drift.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        events:
                          description: Events counts the failures of an ErrorRate,
                            or the numerator of a Ratio.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        grpcCodes:
                          description: GRPCCodes are the gRPC statuses that the preset's
                            ErrorRate counts.
                          items:
                            format: int32
                            maximum: 16
                            minimum: 1
                            type: integer
                          maxItems: 16
                          type: array
                        histogram:
                          description: Histogram is a histogram or a distribution,
                            for Latency, Mean or Drift.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        lag:
                          description: |-
                            Lag is the longest that the data comes after the request that earned it, as a label after its prediction.
                            Each step waits that long for it, and the wait does not count toward its longest duration.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        limit:
                          description: Limit is the worst value that the canary itself
                            may have, whatever the baseline does.
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                          type: string
                        quantile:
                          description: Quantile is the one that Latency compares,
                            such as 0.99.
                          exclusiveMaximum: true
                          exclusiveMinimum: true
                          maximum: 1
                          minimum: 0
                          type: number
                        query:
                          description: Query gives one series per instance, for a
                            Gauge. It is in the metrics store's language.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        segments:
                          description: Segments replaces the spec's segments for this
                            metric.
                          properties:
                            by:
                              description: |-
                                By names labels of the metric's series, such as route. Each combination of their values is a segment.
                                On a metric, an empty list turns the spec's segments off.
                              items:
                                maxLength: 128
                                pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                                type: string
                              maxItems: 3
                              type: array
                            required:
                              description: |-
                                Required names segments that must be shown to be safe, as the total must.
                                With several labels, a name is their values joined by commas.
                              items:
                                maxLength: 200
                                minLength: 1
                                type: string
                              maxItems: 8
                              type: array
                          type: object
                        sum:
                          description: Sum is the counter that a Mean divides by Count.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        tolerance:
                          description: Tolerance is how much worse than the baseline
                            the canary may be.
                          minProperties: 1
                          properties:
                            absolute:
                              description: 'Absolute is in the metric''s own unit:
                                0.25% (points) for a rate, 20ms for a latency.'
                              x-kubernetes-preserve-unknown-fields: true
                            relative:
                              description: Relative is a percentage of the baseline's
                                value.
                              maxLength: 24
                              type: string
                              x-kubernetes-validations:
                              - message: must be a percentage with its sign, such
                                  as 10% or 0.5%
                                rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                          type: object
                        total:
                          description: Total counts what the events are out of.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        type:
                          enum:
                          - ErrorRate
                          - Latency
                          - Ratio
                          - Mean
                          - Drift
                          - Gauge
                          type: string
                        unit:
                          description: Unit is that of a Latency histogram. The default
                            comes from the end of its name.
                          enum:
                          - s
                          - ms
                          - us
                          - ns
                          type: string
                      required:
                      - name
                      - tolerance
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: quantile is required for Latency, and for no other
                          type
                        rule: has(self.quantile) == (self.type == 'Latency')
                      - message: events and total go together
                        rule: has(self.events) == has(self.total)
                      - message: a Ratio needs events and total
                        rule: self.type != 'Ratio' || has(self.events)
                      - message: 'a Ratio or a Mean needs better: Higher or Lower'
                        rule: '!(self.type in [''Ratio'', ''Mean'']) || has(self.better)'
                    maxItems: 24
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  notifications:
                    items:
                      description: Notification is one destination for a rollout's
                        events.
                      properties:
                        alertmanager:
                          description: Alertmanager and PagerDuty get a page for each
                            of the status's alerts, until it clears.
                          properties:
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels are added to each alert, for Alertmanager's
                                routes.
                              maxProperties: 16
                              type: object
                            secretRef:
                              description: |-
                                SecretRef names a Secret with the webhook's `url`, and a bearer `token`
                                or a Standard Webhooks `signingKey` that go only there.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              maxLength: 2048
                              pattern: ^https?://
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: at least one of the fields in [url secretRef]
                              must be set
                            rule: has(self.url)||has(self.secretRef)
                        discord:
                          description: ChatNotification posts to a chat service's
                            incoming webhook.
                          properties:
                            secretRef:
                              description: SecretRef names a Secret with the webhook's
                                `url`.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        minSeverity:
                          description: MinSeverity leaves out events and alerts below
                            it. The default is Error for pages, and otherwise Info.
                          enum:
                          - Info
                          - Warning
                          - Error
                          type: string
                        pagerDuty:
                          description: PagerDutyNotification posts to PagerDuty's
                            Events API v2.
                          properties:
                            secretRef:
                              description: SecretRef names a Secret with an integration's
                                `routingKey`, and the `url` of the API if that is
                                not the US one.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        slack:
                          description: SlackNotification posts to Slack.
                          properties:
                            channel:
                              description: Channel is where a bot posts.
                              maxLength: 128
                              type: string
                            secretRef:
                              description: SecretRef names a Secret with an incoming
                                webhook's `url`, or a bot's `token`.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        teams:
                          description: ChatNotification posts to a chat service's
                            incoming webhook.
                          properties:
                            secretRef:
                              description: SecretRef names a Secret with the webhook's
                                `url`.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        webhook:
                          description: WebhookNotification posts structured CloudEvents.
                          properties:
                            secretRef:
                              description: |-
                                SecretRef names a Secret with the webhook's `url`, and a bearer `token`
                                or a Standard Webhooks `signingKey` that go only there.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              maxLength: 2048
                              pattern: ^https?://
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: at least one of the fields in [url secretRef]
                              must be set
                            rule: has(self.url)||has(self.secretRef)
                      type: object
                      x-kubernetes-validations:
                      - message: exactly one of the fields in [slack teams discord
                          webhook alertmanager pagerDuty] must be set
                        rule: (has(self.slack)?1:0)+(has(self.teams)?1:0)+(has(self.discord)?1:0)+(has(self.webhook)?1:0)+(has(self.alertmanager)?1:0)+(has(self.pagerDuty)?1:0)
                          == 1
                    maxItems: 8
                    type: array
                  promotion:
                    description: Promotion holds the step to 100%.
                    properties:
                      bake:
                        description: Bake keeps the baseline ready for this long after
                          100%, while Gavel goes on watching and can still roll back.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      duration:
                        description: Duration is how long the window stays open. The
                          default is 1h.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      gates:
                        description: Gates must pass before the step to 100%.
                        items:
                          description: Gate is a webhook that must answer with a 2xx
                            status before the rollout goes on.
                          properties:
                            attempts:
                              description: Attempts is how many calls may fail before
                                the gate has failed. The default is 3.
                              format: int32
                              maximum: 1000
                              minimum: 1
                              type: integer
                            metadata:
                              additionalProperties:
                                type: string
                              description: Metadata is passed on in the request.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: a key may have at most 253 characters
                                rule: self.all(key, size(key) <= 253)
                              - message: a value may have at most 16384 characters
                                rule: self.all(key, size(self[key]) <= 16384)
                            name:
                              maxLength: 63
                              minLength: 1
                              type: string
                            onFailure:
                              description: 'OnFailure: Wait keeps asking until the
                                gate passes. The default is Fail, which counts as
                                a failed canary.'
                              enum:
                              - Fail
                              - Wait
                              type: string
                            secretRef:
                              description: SecretRef names a Secret with the gate's
                                `url`, and a bearer `token` or a `signingKey` that
                                go only there.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            timeout:
                              description: Timeout bounds one call. The default is
                                10s.
                              maxLength: 24
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration of at least 1s, such as
                                  15s, 2m or 1h30m
                                rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                                  && duration(self) >= duration('1s')
                            url:
                              maxLength: 2048
                              pattern: ^https?://
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: at least one of the fields in [url secretRef]
                              must be set
                            rule: has(self.url)||has(self.secretRef)
                        maxItems: 8
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      schedule:
                        description: Schedule is a five-field cron expression for
                          the times at which the window opens.
                        maxLength: 128
                        type: string
                      timeZone:
                        description: TimeZone is an IANA name such as Europe/Berlin.
                          The default is UTC.
                        maxLength: 64
                        type: string
                    type: object
                  segments:
                    description: Segments splits a metric by labels, so that harm
                      to a small part of the traffic is not lost in the total.
                    properties:
                      by:
                        description: |-
                          By names labels of the metric's series, such as route. Each combination of their values is a segment.
                          On a metric, an empty list turns the spec's segments off.
                        items:
                          maxLength: 128
                          pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                          type: string
                        maxItems: 3
                        type: array
                      required:
                        description: |-
                          Required names segments that must be shown to be safe, as the total must.
                          With several labels, a name is their values joined by commas.
                        items:
                          maxLength: 200
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                    type: object
                  steps:
                    items:
                      description: Step is one stage of the plan.
                      properties:
                        affinity:
                          description: Affinity keeps a user on one version during
                            this step, which needs a weight below 100.
                          properties:
                            cookie:
                              description: Cookie is the name of a cookie that the
                                route sets, and that nothing else uses.
                              maxLength: 40
                              pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                              type: string
                          required:
                          - cookie
                          type: object
                        approval:
                          description: 'Approval: Required makes the rollout wait
                            for `gavel approve` before it takes this step.'
                          enum:
                          - Required
                          - None
                          type: string
                        approvalTimeout:
                          description: ApprovalTimeout rolls the canary back when
                            no approval has come in this time.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        gates:
                          description: Gates must pass before the rollout takes this
                            step.
                          items:
                            description: Gate is a webhook that must answer with a
                              2xx status before the rollout goes on.
                            properties:
                              attempts:
                                description: Attempts is how many calls may fail before
                                  the gate has failed. The default is 3.
                                format: int32
                                maximum: 1000
                                minimum: 1
                                type: integer
                              metadata:
                                additionalProperties:
                                  type: string
                                description: Metadata is passed on in the request.
                                maxProperties: 32
                                type: object
                                x-kubernetes-validations:
                                - message: a key may have at most 253 characters
                                  rule: self.all(key, size(key) <= 253)
                                - message: a value may have at most 16384 characters
                                  rule: self.all(key, size(self[key]) <= 16384)
                              name:
                                maxLength: 63
                                minLength: 1
                                type: string
                              onFailure:
                                description: 'OnFailure: Wait keeps asking until the
                                  gate passes. The default is Fail, which counts as
                                  a failed canary.'
                                enum:
                                - Fail
                                - Wait
                                type: string
                              secretRef:
                                description: SecretRef names a Secret with the gate's
                                  `url`, and a bearer `token` or a `signingKey` that
                                  go only there.
                                properties:
                                  name:
                                    description: Name is the name of an object in
                                      the Experiment's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              timeout:
                                description: Timeout bounds one call. The default
                                  is 10s.
                                maxLength: 24
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 15s, 2m or 1h30m
                                  rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                                    && duration(self) >= duration('1s')
                              url:
                                maxLength: 2048
                                pattern: ^https?://
                                type: string
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: at least one of the fields in [url secretRef]
                                must be set
                              rule: has(self.url)||has(self.secretRef)
                          maxItems: 8
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        match:
                          description: Match sends the canary the requests that meet
                            any of these.
                          items:
                            description: Match holds for a request that meets all
                              of these conditions. Each value is text, and must be
                              met exactly.
                            minProperties: 1
                            properties:
                              cookies:
                                additionalProperties:
                                  type: string
                                maxProperties: 1
                                minProperties: 1
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                maxProperties: 8
                                minProperties: 1
                                type: object
                              method:
                                enum:
                                - GET
                                - HEAD
                                - POST
                                - PUT
                                - PATCH
                                - DELETE
                                - OPTIONS
                                type: string
                              path:
                                description: Path is the whole path, without the query.
                                maxLength: 1024
                                pattern: ^/
                                type: string
                              pathPrefix:
                                description: 'PathPrefix is the path''s first segments:
                                  /api holds for /api and /api/orders, and not for
                                  /apis.'
                                maxLength: 1024
                                pattern: ^/
                                type: string
                              query:
                                additionalProperties:
                                  type: string
                                description: Query holds query parameters.
                                maxProperties: 8
                                minProperties: 1
                                type: object
                            type: object
                          maxItems: 8
                          minItems: 1
                          type: array
                        maxDuration:
                          description: MaxDuration replaces analysis.maxStepDuration.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        minDuration:
                          description: MinDuration replaces analysis.minStepDuration.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        mirror:
                          description: Mirror is the percentage of requests to copy
                            to the canary, whose answers are dropped.
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                        weight:
                          description: Weight is the canary's percentage of the requests,
                            with up to two decimal places if the router can express
                            them.
                          maximum: 100
                          minimum: 0.01
                          type: number
                      type: object
                      x-kubernetes-validations:
                      - message: exactly one of the fields in [weight mirror match]
                          must be set
                        rule: (has(self.weight)?1:0)+(has(self.mirror)?1:0)+(has(self.match)?1:0)
                          == 1
                    maxItems: 32
                    minItems: 2
                    type: array
                  telemetry:
                    description: Telemetry picks and adjusts the standard request
                      metrics.
                    properties:
                      instanceLabel:
                        description: InstanceLabel is the series label that tells
                          pods apart.
                        maxLength: 128
                        pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                        type: string
                      matchers:
                        description: 'Matchers narrow the preset''s series, in the
                          metrics store''s language: cluster="eu", or cluster:eu.'
                        items:
                          maxLength: 512
                          type: string
                        maxItems: 16
                        type: array
                      preset:
                        description: Preset names the family of request metrics. The
                          default comes with the router.
                        enum:
                        - istio
                        - istio-tcp
                        - traefik
                        - knative
                        - knative-opencensus
                        - seldon
                        - emissary
                        - ingress-nginx
                        - opentelemetry
                        type: string
                      reporter:
                        description: Reporter limits Istio's series to one reporter.
                          By default Gavel combines them, counting each request once.
                        enum:
                        - source
                        - destination
                        - waypoint
                        type: string
                      versionLabel:
                        description: |-
                          VersionLabel is the series label that tells the versions apart.
                          Where they name their Deployments, as in a release, it holds the Deployment's name.
                        maxLength: 128
                        pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                        type: string
                    type: object
                type: object
              frozen:
                description: Frozen keeps all traffic from rising and all releases
                  from rolling, at once. Rollbacks go on.
                properties:
                  reason:
                    description: Reason is shown by every rollout that is held.
                    maxLength: 256
                    minLength: 1
                    type: string
                required:
                - reason
                type: object
              namespaceSelector:
                description: NamespaceSelector picks namespaces by their labels. The
                  default is all that the policy may cover.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              priority:
                description: Priority orders the policies of one namespace. The highest
                  comes first, and then the first by name.
                format: int32
                type: integer
              required:
                description: Required is added to every rollout, whatever its spec
                  says.
                properties:
                  gates:
                    description: Gates must pass before the canary gets any traffic.
                    items:
                      description: Gate is a webhook that must answer with a 2xx status
                        before the rollout goes on.
                      properties:
                        attempts:
                          description: Attempts is how many calls may fail before
                            the gate has failed. The default is 3.
                          format: int32
                          maximum: 1000
                          minimum: 1
                          type: integer
                        metadata:
                          additionalProperties:
                            type: string
                          description: Metadata is passed on in the request.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: a key may have at most 253 characters
                            rule: self.all(key, size(key) <= 253)
                          - message: a value may have at most 16384 characters
                            rule: self.all(key, size(self[key]) <= 16384)
                        name:
                          maxLength: 63
                          minLength: 1
                          type: string
                        onFailure:
                          description: 'OnFailure: Wait keeps asking until the gate
                            passes. The default is Fail, which counts as a failed
                            canary.'
                          enum:
                          - Fail
                          - Wait
                          type: string
                        secretRef:
                          description: SecretRef names a Secret with the gate's `url`,
                            and a bearer `token` or a `signingKey` that go only there.
                          properties:
                            name:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        timeout:
                          description: Timeout bounds one call. The default is 10s.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        url:
                          maxLength: 2048
                          pattern: ^https?://
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: at least one of the fields in [url secretRef] must
                          be set
                        rule: has(self.url)||has(self.secretRef)
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  metrics:
                    description: Metrics also keep a team from loosening the telemetry,
                      the error rates, onInconclusive and onFailure.
                    items:
                      description: Metric is one comparison of the canary with the
                        baseline.
                      properties:
                        advisory:
                          description: Advisory metrics are reported and never decide.
                          type: boolean
                        better:
                          description: Better says which way a Ratio, a Mean or a
                            Gauge improves. For a Gauge the default is Lower.
                          enum:
                          - Higher
                          - Lower
                          type: string
                        classLabel:
                          description: ClassLabel is the label of Counter that holds
                            the class.
                          maxLength: 128
                          pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                          type: string
                        codes:
                          description: |-
                            Codes are the HTTP statuses that the preset's ErrorRate counts, such as "5xx" or "429".
                            The default is "5xx" and "0".
                          items:
                            pattern: ^(0|[1-5]([0-9]{2}|xx))$
                            type: string
                          maxItems: 32
                          type: array
                        count:
                          description: Count is the number of values in Sum.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        counter:
                          description: Counter counts predictions by ClassLabel, for
                            Drift.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        events:
                          description: Events counts the failures of an ErrorRate,
                            or the numerator of a Ratio.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        grpcCodes:
                          description: GRPCCodes are the gRPC statuses that the preset's
                            ErrorRate counts.
                          items:
                            format: int32
                            maximum: 16
                            minimum: 1
                            type: integer
                          maxItems: 16
                          type: array
                        histogram:
                          description: Histogram is a histogram or a distribution,
                            for Latency, Mean or Drift.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        lag:
                          description: |-
                            Lag is the longest that the data comes after the request that earned it, as a label after its prediction.
                            Each step waits that long for it, and the wait does not count toward its longest duration.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        limit:
                          description: Limit is the worst value that the canary itself
                            may have, whatever the baseline does.
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                          type: string
                        quantile:
                          description: Quantile is the one that Latency compares,
                            such as 0.99.
                          exclusiveMaximum: true
                          exclusiveMinimum: true
                          maximum: 1
                          minimum: 0
                          type: number
                        query:
                          description: Query gives one series per instance, for a
                            Gauge. It is in the metrics store's language.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        segments:
                          description: Segments replaces the spec's segments for this
                            metric.
                          properties:
                            by:
                              description: |-
                                By names labels of the metric's series, such as route. Each combination of their values is a segment.
                                On a metric, an empty list turns the spec's segments off.
                              items:
                                maxLength: 128
                                pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                                type: string
                              maxItems: 3
                              type: array
                            required:
                              description: |-
                                Required names segments that must be shown to be safe, as the total must.
                                With several labels, a name is their values joined by commas.
                              items:
                                maxLength: 200
                                minLength: 1
                                type: string
                              maxItems: 8
                              type: array
                          type: object
                        sum:
                          description: Sum is the counter that a Mean divides by Count.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        tolerance:
                          description: Tolerance is how much worse than the baseline
                            the canary may be.
                          minProperties: 1
                          properties:
                            absolute:
                              description: 'Absolute is in the metric''s own unit:
                                0.25% (points) for a rate, 20ms for a latency.'
                              x-kubernetes-preserve-unknown-fields: true
                            relative:
                              description: Relative is a percentage of the baseline's
                                value.
                              maxLength: 24
                              type: string
                              x-kubernetes-validations:
                              - message: must be a percentage with its sign, such
                                  as 10% or 0.5%
                                rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                          type: object
                        total:
                          description: Total counts what the events are out of.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        type:
                          enum:
                          - ErrorRate
                          - Latency
                          - Ratio
                          - Mean
                          - Drift
                          - Gauge
                          type: string
                        unit:
                          description: Unit is that of a Latency histogram. The default
                            comes from the end of its name.
                          enum:
                          - s
                          - ms
                          - us
                          - ns
                          type: string
                      required:
                      - name
                      - tolerance
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: quantile is required for Latency, and for no other
                          type
                        rule: has(self.quantile) == (self.type == 'Latency')
                      - message: events and total go together
                        rule: has(self.events) == has(self.total)
                      - message: a Ratio needs events and total
                        rule: self.type != 'Ratio' || has(self.events)
                      - message: 'a Ratio or a Mean needs better: Higher or Lower'
                        rule: '!(self.type in [''Ratio'', ''Mean'']) || has(self.better)'
                    maxItems: 24
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  notifications:
                    items:
                      description: Notification is one destination for a rollout's
                        events.
                      properties:
                        alertmanager:
                          description: Alertmanager and PagerDuty get a page for each
                            of the status's alerts, until it clears.
                          properties:
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels are added to each alert, for Alertmanager's
                                routes.
                              maxProperties: 16
                              type: object
                            secretRef:
                              description: |-
                                SecretRef names a Secret with the webhook's `url`, and a bearer `token`
                                or a Standard Webhooks `signingKey` that go only there.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              maxLength: 2048
                              pattern: ^https?://
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: at least one of the fields in [url secretRef]
                              must be set
                            rule: has(self.url)||has(self.secretRef)
                        discord:
                          description: ChatNotification posts to a chat service's
                            incoming webhook.
                          properties:
                            secretRef:
                              description: SecretRef names a Secret with the webhook's
                                `url`.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        minSeverity:
                          description: MinSeverity leaves out events and alerts below
                            it. The default is Error for pages, and otherwise Info.
                          enum:
                          - Info
                          - Warning
                          - Error
                          type: string
                        pagerDuty:
                          description: PagerDutyNotification posts to PagerDuty's
                            Events API v2.
                          properties:
                            secretRef:
                              description: SecretRef names a Secret with an integration's
                                `routingKey`, and the `url` of the API if that is
                                not the US one.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        slack:
                          description: SlackNotification posts to Slack.
                          properties:
                            channel:
                              description: Channel is where a bot posts.
                              maxLength: 128
                              type: string
                            secretRef:
                              description: SecretRef names a Secret with an incoming
                                webhook's `url`, or a bot's `token`.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        teams:
                          description: ChatNotification posts to a chat service's
                            incoming webhook.
                          properties:
                            secretRef:
                              description: SecretRef names a Secret with the webhook's
                                `url`.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - secretRef
                          type: object
                        webhook:
                          description: WebhookNotification posts structured CloudEvents.
                          properties:
                            secretRef:
                              description: |-
                                SecretRef names a Secret with the webhook's `url`, and a bearer `token`
                                or a Standard Webhooks `signingKey` that go only there.
                              properties:
                                name:
                                  description: Name is the name of an object in the
                                    Experiment's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              maxLength: 2048
                              pattern: ^https?://
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: at least one of the fields in [url secretRef]
                              must be set
                            rule: has(self.url)||has(self.secretRef)
                      type: object
                      x-kubernetes-validations:
                      - message: exactly one of the fields in [slack teams discord
                          webhook alertmanager pagerDuty] must be set
                        rule: (has(self.slack)?1:0)+(has(self.teams)?1:0)+(has(self.discord)?1:0)+(has(self.webhook)?1:0)+(has(self.alertmanager)?1:0)+(has(self.pagerDuty)?1:0)
                          == 1
                    maxItems: 8
                    type: array
                  promotionGates:
                    description: PromotionGates must pass before the step to 100%.
                    items:
                      description: Gate is a webhook that must answer with a 2xx status
                        before the rollout goes on.
                      properties:
                        attempts:
                          description: Attempts is how many calls may fail before
                            the gate has failed. The default is 3.
                          format: int32
                          maximum: 1000
                          minimum: 1
                          type: integer
                        metadata:
                          additionalProperties:
                            type: string
                          description: Metadata is passed on in the request.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: a key may have at most 253 characters
                            rule: self.all(key, size(key) <= 253)
                          - message: a value may have at most 16384 characters
                            rule: self.all(key, size(self[key]) <= 16384)
                        name:
                          maxLength: 63
                          minLength: 1
                          type: string
                        onFailure:
                          description: 'OnFailure: Wait keeps asking until the gate
                            passes. The default is Fail, which counts as a failed
                            canary.'
                          enum:
                          - Fail
                          - Wait
                          type: string
                        secretRef:
                          description: SecretRef names a Secret with the gate's `url`,
                            and a bearer `token` or a `signingKey` that go only there.
                          properties:
                            name:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        timeout:
                          description: Timeout bounds one call. The default is 10s.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 15s,
                              2m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        url:
                          maxLength: 2048
                          pattern: ^https?://
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: at least one of the fields in [url secretRef] must
                          be set
                        rule: has(self.url)||has(self.secretRef)
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              selector:
                description: Selector picks Experiments by their labels, which include
                  their AutoPromotion's. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: RolloutPolicyStatus is the controller's word that it follows
              the policy.
            properties:
              error:
                description: Error says what is wrong with the spec. No rollout that
                  the policy covers starts until it is mended.
                type: string
              observedGeneration:
                format: int64
                type: integer
              scope:
                description: Scope is Cluster in the controller's namespace, and otherwise
                  Namespace.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
