---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: experiments.gavel.dev
spec:
  group: gavel.dev
  names:
    categories:
    - gavel
    kind: Experiment
    listKind: ExperimentList
    plural: experiments
    shortNames:
    - gexp
    singular: experiment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.weight
      name: Weight
      type: number
    - jsonPath: .status.verdict
      name: Verdict
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Experiment is one rollout of one canary version.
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
            description: ExperimentSpec says which two versions are compared, and
              how.
            properties:
              analysis:
                description: Analysis sets the timing and the error rates.
                properties:
                  budget:
                    description: |-
                      Budget is for services with too little traffic to prove their tolerances. When the steps have taken this long,
                      a canary that shows no harm is promoted on the bounds that could be proved.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  delay:
                    description: Delay is how far behind the present Gavel reads.
                      The default suits the metrics store.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  falsePromotionRate:
                    description: FalsePromotionRate bounds how often a canary beyond
                      the tolerance is promoted. The default is 5%.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a percentage with its sign, such as 10% or
                        0.5%
                      rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                  falseRollbackRate:
                    description: FalseRollbackRate bounds how often a canary within
                      half the tolerance is rolled back. The default is 1%.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a percentage with its sign, such as 10% or
                        0.5%
                      rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                  instanceSpread:
                    description: InstanceSpread is the difference in latency assumed
                      between pods, when there are too few to measure it. The default
                      is 2%.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a percentage with its sign, such as 10% or
                        0.5%
                      rule: self.matches('^[0-9]*[.]?[0-9]+ ?%$')
                  interval:
                    description: Interval is the time between looks. The default suits
                      the metrics store, and is at least 15s.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  maxBlindDuration:
                    description: MaxBlindDuration is how long the metrics store may
                      give no answer before the canary loses its traffic. The default
                      is 15m.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  maxStepDuration:
                    description: MaxStepDuration is how long a step may wait for evidence.
                      The default is 30m.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  minStepDuration:
                    description: MinStepDuration is the least time at each step. The
                      default is 2m.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  onFailure:
                    description: 'OnFailure: Pause holds the weight and pages instead
                      of rolling back. The default is Rollback.'
                    enum:
                    - Rollback
                    - Pause
                    type: string
                  onInconclusive:
                    description: OnInconclusive applies after MaxStepDuration. The
                      default is Pause.
                    enum:
                    - Pause
                    - Rollback
                    - Promote
                    type: string
                  rollbackStepDuration:
                    description: RollbackStepDuration returns the traffic in stages
                      this far apart, when the baseline has too few pods to take it
                      at once.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  warmup:
                    description: Warmup is how long the canary's first latencies are
                      left out. The default is 1m, or half the first step if that
                      is less.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                type: object
                x-kubernetes-validations:
                - message: maxStepDuration must not be shorter than minStepDuration
                  rule: '!has(self.minStepDuration) || !has(self.maxStepDuration)
                    || duration(self.minStepDuration) <= duration(self.maxStepDuration)'
              baseline:
                description: Baseline is the version that serves now.
                properties:
                  deployment:
                    description: Deployment names the version's Deployment. Metrics
                      are then found by its pods, which need no version label.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  destination:
                    description: Destination picks the version's destinations in the
                      route, where its name cannot.
                    properties:
                      headers:
                        additionalProperties:
                          type: string
                        description: Headers are request headers that the destination
                          sets.
                        maxProperties: 16
                        type: object
                      host:
                        maxLength: 253
                        type: string
                      port:
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      subset:
                        maxLength: 63
                        type: string
                    type: object
                  version:
                    description: Version is the value of destination_version, or of
                      the telemetry's version label.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must not be 'unknown', which Istio reports when it
                        cannot tell the version
                      rule: self != 'unknown'
                required:
                - version
                type: object
              canary:
                description: Canary is the version to judge.
                properties:
                  deployment:
                    description: Deployment names the version's Deployment. Metrics
                      are then found by its pods, which need no version label.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  destination:
                    description: Destination picks the version's destinations in the
                      route, where its name cannot.
                    properties:
                      headers:
                        additionalProperties:
                          type: string
                        description: Headers are request headers that the destination
                          sets.
                        maxProperties: 16
                        type: object
                      host:
                        maxLength: 253
                        type: string
                      port:
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      subset:
                        maxLength: 63
                        type: string
                    type: object
                  version:
                    description: Version is the value of destination_version, or of
                      the telemetry's version label.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must not be 'unknown', which Istio reports when it
                        cannot tell the version
                      rule: self != 'unknown'
                required:
                - version
                type: object
              defaultMetrics:
                description: 'DefaultMetrics: false leaves out the default metrics,
                  so that only the listed ones are compared.'
                type: boolean
              freezes:
                description: Freezes are times in which the canary's traffic does
                  not rise.
                items:
                  description: 'Freeze is a time in which the canary''s traffic does
                    not rise: a schedule with a duration, or a range of dates.'
                  properties:
                    duration:
                      description: Duration is a length of time of at least one second,
                        such as 15s, 2m or 1h30m.
                      maxLength: 24
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at least 1s, such as 15s, 2m
                          or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                          && duration(self) >= duration('1s')
                    from:
                      description: From is a date such as 2026-12-24, or a time such
                        as 2026-12-24T18:00.
                      maxLength: 40
                      type: string
                    name:
                      description: Name is shown while the freeze holds a rollout.
                      maxLength: 63
                      type: string
                    schedule:
                      description: Schedule is a five-field cron expression for the
                        times at which the freeze starts.
                      maxLength: 128
                      type: string
                    timeZone:
                      description: TimeZone is an IANA name such as Europe/Berlin.
                        The default is UTC.
                      maxLength: 64
                      type: string
                    to:
                      description: To is the last frozen date, or the time at which
                        the freeze ends.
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
                description: Gates must pass before the canary gets any traffic.
                items:
                  description: Gate is a webhook that must answer with a 2xx status
                    before the rollout goes on.
                  properties:
                    attempts:
                      description: Attempts is how many calls may fail before the
                        gate has failed. The default is 3.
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
                      description: 'OnFailure: Wait keeps asking until the gate passes.
                        The default is Fail, which counts as a failed canary.'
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
                      - message: must be a duration of at least 1s, such as 15s, 2m
                          or 1h30m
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
                  - message: at least one of the fields in [url secretRef] must be
                      set
                    rule: has(self.url)||has(self.secretRef)
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              metrics:
                description: |-
                  Metrics are compared beside the defaults: the error rate, p50, p99 and the share of 4xx answers.
                  One with a default's name, or that measures the same thing, replaces that default.
                items:
                  description: Metric is one comparison of the canary with the baseline.
                  properties:
                    advisory:
                      description: Advisory metrics are reported and never decide.
                      type: boolean
                    better:
                      description: Better says which way a Ratio, a Mean or a Gauge
                        improves. For a Gauge the default is Lower.
                      enum:
                      - Higher
                      - Lower
                      type: string
                    classLabel:
                      description: ClassLabel is the label of Counter that holds the
                        class.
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
                      description: Counter counts predictions by ClassLabel, for Drift.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    events:
                      description: Events counts the failures of an ErrorRate, or
                        the numerator of a Ratio.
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
                      description: Histogram is a histogram or a distribution, for
                        Latency, Mean or Drift.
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
                      - message: must be a duration of at least 1s, such as 15s, 2m
                          or 1h30m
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
                      description: Quantile is the one that Latency compares, such
                        as 0.99.
                      exclusiveMaximum: true
                      exclusiveMinimum: true
                      maximum: 1
                      minimum: 0
                      type: number
                    query:
                      description: Query gives one series per instance, for a Gauge.
                        It is in the metrics store's language.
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
                      description: Tolerance is how much worse than the baseline the
                        canary may be.
                      minProperties: 1
                      properties:
                        absolute:
                          description: 'Absolute is in the metric''s own unit: 0.25%
                            (points) for a rate, 20ms for a latency.'
                          x-kubernetes-preserve-unknown-fields: true
                        relative:
                          description: Relative is a percentage of the baseline's
                            value.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a percentage with its sign, such as 10%
                              or 0.5%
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
                  - message: quantile is required for Latency, and for no other type
                    rule: has(self.quantile) == (self.type == 'Latency')
                  - message: events and total go together
                    rule: has(self.events) == has(self.total)
                  - message: a Ratio needs events and total
                    rule: self.type != 'Ratio' || has(self.events)
                  - message: 'a Ratio or a Mean needs better: Higher or Lower'
                    rule: '!(self.type in [''Ratio'', ''Mean'']) || has(self.better)'
                maxItems: 24
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              notifications:
                description: Notifications are told of every transition.
                items:
                  description: Notification is one destination for a rollout's events.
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
                              description: Name is the name of an object in the Experiment's
                                namespace.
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
                      - message: at least one of the fields in [url secretRef] must
                          be set
                        rule: has(self.url)||has(self.secretRef)
                    discord:
                      description: ChatNotification posts to a chat service's incoming
                        webhook.
                      properties:
                        secretRef:
                          description: SecretRef names a Secret with the webhook's
                            `url`.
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
                      description: PagerDutyNotification posts to PagerDuty's Events
                        API v2.
                      properties:
                        secretRef:
                          description: SecretRef names a Secret with an integration's
                            `routingKey`, and the `url` of the API if that is not
                            the US one.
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
                          description: SecretRef names a Secret with an incoming webhook's
                            `url`, or a bot's `token`.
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
                      required:
                      - secretRef
                      type: object
                    teams:
                      description: ChatNotification posts to a chat service's incoming
                        webhook.
                      properties:
                        secretRef:
                          description: SecretRef names a Secret with the webhook's
                            `url`.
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
                              description: Name is the name of an object in the Experiment's
                                namespace.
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
                      - message: at least one of the fields in [url secretRef] must
                          be set
                        rule: has(self.url)||has(self.secretRef)
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of the fields in [slack teams discord webhook
                      alertmanager pagerDuty] must be set
                    rule: (has(self.slack)?1:0)+(has(self.teams)?1:0)+(has(self.discord)?1:0)+(has(self.webhook)?1:0)+(has(self.alertmanager)?1:0)+(has(self.pagerDuty)?1:0)
                      == 1
                maxItems: 8
                type: array
              promotion:
                description: Promotion holds the step to 100% for a window or for
                  gates.
                properties:
                  bake:
                    description: Bake keeps the baseline ready for this long after
                      100%, while Gavel goes on watching and can still roll back.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  duration:
                    description: Duration is how long the window stays open. The default
                      is 1h.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  gates:
                    description: Gates must pass before the step to 100%.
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
                  schedule:
                    description: Schedule is a five-field cron expression for the
                      times at which the window opens.
                    maxLength: 128
                    type: string
                  timeZone:
                    description: TimeZone is an IANA name such as Europe/Berlin. The
                      default is UTC.
                    maxLength: 64
                    type: string
                type: object
              release:
                description: Release is set by an AutoPromotion with a workload.
                properties:
                  changes:
                    description: Changes say how the canary's pod template differs
                      from the baseline's. They are only shown.
                    items:
                      description: TemplateChange is one difference between two pod
                        templates.
                      properties:
                        change:
                          enum:
                          - Added
                          - Removed
                          - Changed
                          type: string
                        field:
                          description: Field is such as spec.containers[web].env[LOG_LEVEL].value.
                          type: string
                        from:
                          description: From and To are given only for an image and
                            for resources. Any other value may be a secret.
                          type: string
                        to:
                          type: string
                      required:
                      - change
                      - field
                      type: object
                    maxItems: 24
                    type: array
                  progressDeadline:
                    description: ProgressDeadline is how long the copy may lack the
                      ready pods that it needs. The default is 10m.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                type: object
              routing:
                description: Routing names the route that holds the split.
                properties:
                  emissary:
                    description: EmissaryRouting shifts the weight between two Emissary
                      Mappings.
                    properties:
                      canaryMapping:
                        description: CanaryMapping defaults to the Mapping of the
                          same group whose Service selects the canary.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      mapping:
                        description: Mapping is the baseline's Mapping. The default
                          is the one whose Service selects the baseline.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                  gatewayAPI:
                    description: GatewayAPIRouting shifts the weights of Gateway API
                      routes. All that it names shift together.
                    properties:
                      grpcRoute:
                        description: Name is the name of an object in the Experiment's
                          namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      grpcRoutes:
                        items:
                          description: Name is the name of an object in the Experiment's
                            namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        maxItems: 16
                        type: array
                      httpRoute:
                        description: Name is the name of an object in the Experiment's
                          namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      httpRoutes:
                        items:
                          description: Name is the name of an object in the Experiment's
                            namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        maxItems: 16
                        type: array
                      rules:
                        description: Rules names the rules to shift. The default is
                          every rule that holds the versions.
                        items:
                          description: Name is the name of an object in the Experiment's
                            namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        maxItems: 64
                        type: array
                      tcpRoute:
                        description: Name is the name of an object in the Experiment's
                          namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      tcpRoutes:
                        items:
                          description: Name is the name of an object in the Experiment's
                            namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        maxItems: 16
                        type: array
                      tlsRoute:
                        description: Name is the name of an object in the Experiment's
                          namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      tlsRoutes:
                        items:
                          description: Name is the name of an object in the Experiment's
                            namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        maxItems: 16
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - message: at least one of the fields in [httpRoute grpcRoute
                        tcpRoute tlsRoute httpRoutes grpcRoutes tcpRoutes tlsRoutes]
                        must be set
                      rule: has(self.httpRoute)||has(self.grpcRoute)||has(self.tcpRoute)||has(self.tlsRoute)||has(self.httpRoutes)||has(self.grpcRoutes)||has(self.tcpRoutes)||has(self.tlsRoutes)
                  ingressNginx:
                    description: IngressNginxRouting shifts the weight of the canary
                      Ingresses that lead to the canary's Service.
                    properties:
                      classes:
                        description: Classes are Ingress classes whose controller
                          follows ingress-nginx's annotations, where Gavel cannot
                          tell.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 16
                        type: array
                    type: object
                  istio:
                    description: IstioRouting shifts the weights of VirtualServices.
                    properties:
                      routes:
                        description: Routes names the HTTP routes to shift. The default
                          is every route that holds the versions.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                      virtualService:
                        description: VirtualService holds the split, itself or through
                          its delegates. One in another namespace is NAMESPACE/NAME.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      virtualServices:
                        description: VirtualServices are further ones, which shift
                          together.
                        items:
                          description: Reference is a Name, or NAMESPACE/NAME for
                            an object whose annotation gavel.dev/allow-namespaces
                            lists the Experiment's.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        maxItems: 16
                        minItems: 1
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - message: at least one of the fields in [virtualService virtualServices]
                        must be set
                      rule: has(self.virtualService)||has(self.virtualServices)
                  knative:
                    description: KnativeRouting shifts the traffic of a Knative Service.
                    properties:
                      service:
                        description: Service is the Knative Service. The default is
                          spec.service.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                  kserve:
                    description: KServeRouting shifts the canary traffic of an InferenceService.
                    properties:
                      inferenceService:
                        description: InferenceService defaults to spec.service.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      mode:
                        description: Mode is the service's deployment mode. The default
                          is Knative. In Standard mode Gavel shifts spec.canary.
                        enum:
                        - Knative
                        - Standard
                        type: string
                    type: object
                  podLabel:
                    description: PodLabel is the pod label that holds a version's
                      name. The default is "version".
                    maxLength: 317
                    type: string
                  replicas:
                    description: ReplicasRouting puts a release's copy behind the
                      team's own Service, so that its share follows the count of pods.
                    type: object
                  seldon:
                    description: SeldonRouting shifts the traffic between the predictors
                      of a SeldonDeployment.
                    properties:
                      seldonDeployment:
                        description: SeldonDeployment defaults to spec.service.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                  settle:
                    description: Settle is how long proxies may take to learn of a
                      change. The default is 5s.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 15s, 2m
                        or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                type: object
                x-kubernetes-validations:
                - message: at most one of the fields in [istio gatewayAPI knative
                    kserve seldon emissary ingressNginx replicas] may be set
                  rule: (has(self.istio)?1:0)+(has(self.gatewayAPI)?1:0)+(has(self.knative)?1:0)+(has(self.kserve)?1:0)+(has(self.seldon)?1:0)+(has(self.emissary)?1:0)+(has(self.ingressNginx)?1:0)+(has(self.replicas)?1:0)
                    <= 1
              segments:
                description: Segments has every ErrorRate, Latency, Ratio and Mean
                  judged in each segment, as well as in total.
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
              service:
                description: Service is the Service that callers address.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              steps:
                description: Steps is the plan. Weights rise and end at 100. The default
                  is 10, 30, 70, 100.
                items:
                  description: Step is one stage of the plan.
                  properties:
                    affinity:
                      description: Affinity keeps a user on one version during this
                        step, which needs a weight below 100.
                      properties:
                        cookie:
                          description: Cookie is the name of a cookie that the route
                            sets, and that nothing else uses.
                          maxLength: 40
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                          type: string
                      required:
                      - cookie
                      type: object
                    approval:
                      description: 'Approval: Required makes the rollout wait for
                        `gavel approve` before it takes this step.'
                      enum:
                      - Required
                      - None
                      type: string
                    approvalTimeout:
                      description: ApprovalTimeout rolls the canary back when no approval
                        has come in this time.
                      maxLength: 24
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at least 1s, such as 15s, 2m
                          or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                          && duration(self) >= duration('1s')
                    gates:
                      description: Gates must pass before the rollout takes this step.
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
                            description: 'OnFailure: Wait keeps asking until the gate
                              passes. The default is Fail, which counts as a failed
                              canary.'
                            enum:
                            - Fail
                            - Wait
                            type: string
                          secretRef:
                            description: SecretRef names a Secret with the gate's
                              `url`, and a bearer `token` or a `signingKey` that go
                              only there.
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
                            description: Timeout bounds one call. The default is 10s.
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
                        - message: at least one of the fields in [url secretRef] must
                            be set
                          rule: has(self.url)||has(self.secretRef)
                      maxItems: 8
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    match:
                      description: Match sends the canary the requests that meet any
                        of these.
                      items:
                        description: Match holds for a request that meets all of these
                          conditions. Each value is text, and must be met exactly.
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
                              /api holds for /api and /api/orders, and not for /apis.'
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
                      - message: must be a duration of at least 1s, such as 15s, 2m
                          or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                          && duration(self) >= duration('1s')
                    minDuration:
                      description: MinDuration replaces analysis.minStepDuration.
                      maxLength: 24
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at least 1s, such as 15s, 2m
                          or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                          && duration(self) >= duration('1s')
                    mirror:
                      description: Mirror is the percentage of requests to copy to
                        the canary, whose answers are dropped.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                    weight:
                      description: Weight is the canary's percentage of the requests,
                        with up to two decimal places if the router can express them.
                      maximum: 100
                      minimum: 0.01
                      type: number
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of the fields in [weight mirror match] must
                      be set
                    rule: (has(self.weight)?1:0)+(has(self.mirror)?1:0)+(has(self.match)?1:0)
                      == 1
                maxItems: 32
                minItems: 2
                type: array
                x-kubernetes-validations:
                - message: the weights must rise
                  rule: self.filter(s, has(s.weight)).map(s, s.weight).isSorted()
                - message: the last step must have weight 100
                  rule: size(self) == 0 || has(self[size(self) - 1].weight) && self[size(self)
                    - 1].weight == 100.0
              telemetry:
                description: Telemetry adjusts the request metrics that come with
                  the router.
                properties:
                  instanceLabel:
                    description: InstanceLabel is the series label that tells pods
                      apart.
                    maxLength: 128
                    pattern: ^[a-zA-Z_][-a-zA-Z0-9_./]*$
                    type: string
                  matchers:
                    description: 'Matchers narrow the preset''s series, in the metrics
                      store''s language: cluster="eu", or cluster:eu.'
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 16
                    type: array
                  preset:
                    description: Preset names the family of request metrics. The default
                      comes with the router.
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
                    description: Reporter limits Istio's series to one reporter. By
                      default Gavel combines them, counting each request once.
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
            x-kubernetes-validations:
            - fieldPath: .service
              message: service is required
              reason: FieldValueRequired
              rule: has(self.service) || has(self.release)
            - fieldPath: .routing
              message: routing is required
              reason: FieldValueRequired
              rule: has(self.routing)
            - fieldPath: .routing
              message: must name a router
              rule: '!has(self.routing) || [has(self.routing.istio), has(self.routing.gatewayAPI),
                has(self.routing.knative), has(self.routing.kserve), has(self.routing.seldon),
                has(self.routing.emissary), has(self.routing.ingressNginx), has(self.routing.replicas)].exists(set,
                set)'
            - message: baseline and canary are required, except with Knative and KServe
              rule: has(self.baseline) && has(self.canary) || !has(self.routing) ||
                has(self.routing.knative) || has(self.routing.kserve)
            - message: baseline.version and canary.version must differ
              rule: '!has(self.baseline) || !has(self.canary) || self.baseline.version
                != self.canary.version'
          status:
            default:
              observedGeneration: -1
            description: ExperimentStatus is what Gavel has seen and done.
            properties:
              about:
                description: About says what the canary runs and whose it is, as of
                  the start of the run.
                properties:
                  appVersion:
                    description: AppVersion is the team's own name for that version,
                      and Commit the revision that it was built from.
                    type: string
                  chat:
                    type: string
                  commit:
                    type: string
                  images:
                    description: Images are those of the new version's containers.
                    items:
                      type: string
                    type: array
                  owner:
                    description: Owner is a team or a person, and Chat where to reach
                      them.
                    type: string
                  repository:
                    description: Repository and Runbook are http or https addresses.
                    type: string
                  runbook:
                    type: string
                type: object
              alarm:
                description: Alarm says that the traffic is not where Gavel put it.
                  Message says more.
                type: boolean
              alerts:
                description: Alerts are what needs a person now.
                items:
                  description: Alert is something that needs a person, for as long
                    as it does.
                  properties:
                    message:
                      type: string
                    name:
                      description: Name is that of its page, and of its entry in the
                        runbook.
                      type: string
                    reason:
                      description: Reason is one word for the cause.
                      type: string
                    severity:
                      description: Severity is Error if users may be harmed now, and
                        otherwise Warning.
                      enum:
                      - Info
                      - Warning
                      - Error
                      type: string
                  required:
                  - message
                  - name
                  - severity
                  type: object
                type: array
              checkpoint:
                description: Checkpoint lets a restarted controller reach the same
                  decisions.
                properties:
                  judge:
                    description: Judge is the evidence so far.
                    format: byte
                    type: string
                  plan:
                    description: Plan is the state of the plan and of its holds.
                    type: string
                  version:
                    description: Version is that of the format.
                    format: int32
                    type: integer
                required:
                - version
                type: object
                x-kubernetes-map-type: atomic
              commands:
                description: Commands hold the answer to the latest command of each
                  kind.
                items:
                  description: CommandResult is the controller's answer to a command.
                  properties:
                    accepted:
                      type: boolean
                    id:
                      type: string
                    message:
                      type: string
                    verb:
                      description: Verb is a kind of command that steers a rollout.
                      type: string
                  required:
                  - accepted
                  - id
                  - message
                  - verb
                  type: object
                type: array
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadline:
                description: Deadline is what Gavel will do at a time, if nothing
                  changes until then.
                properties:
                  message:
                    description: Message says what happens then.
                    type: string
                  reason:
                    description: 'Reason is what runs out: MinStepDuration, MaxStepDuration,
                      MaxBlindDuration or ApprovalTimeout.'
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - message
                - reason
                - time
                type: object
              deliveries:
                description: Deliveries say how far each destination has been notified.
                items:
                  description: Delivery is how far one destination has been told of
                    the timeline.
                  properties:
                    destination:
                      description: Destination identifies it without its address.
                      type: string
                    error:
                      description: Error says why the last attempt failed.
                      type: string
                    pages:
                      description: Pages names the alerts that it may hold open.
                      items:
                        type: string
                      type: array
                    sequence:
                      description: Sequence is that of the last event dealt with.
                      format: int64
                      type: integer
                    thread:
                      description: Thread is the Slack thread that holds this experiment's
                        messages.
                      type: string
                  required:
                  - destination
                  - sequence
                  type: object
                type: array
              findings:
                description: Findings are from the checks before the start.
                items:
                  description: Finding is one result of the checks before the start.
                  properties:
                    code:
                      type: string
                    message:
                      type: string
                    severity:
                      description: Severity is Error, Wait or Warning.
                      type: string
                  required:
                  - code
                  - message
                  - severity
                  type: object
                type: array
              frozen:
                description: Frozen says that a RolloutPolicy keeps the traffic from
                  rising.
                type: boolean
              heartbeat:
                description: Heartbeat says how old this status is, and whether a
                  controller still runs the rollout.
                properties:
                  nextBy:
                    description: |-
                      NextBy is when a controller will have stored it again, at the latest. Once that has passed, none is judging.
                      It is absent once the outcome is in the route.
                    format: date-time
                    type: string
                  time:
                    description: Time is when the status was stored.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              message:
                description: Message says in one sentence what Gavel did or waits
                  for.
                type: string
              metrics:
                description: Metrics is the evidence for the verdict.
                items:
                  description: MetricStatus is one metric's evidence. Values are shares
                    from 0 to 1, seconds, or the metric's own numbers.
                  properties:
                    advisory:
                      type: boolean
                    baseline:
                      type: number
                    baselineSamples:
                      format: int64
                      type: integer
                    better:
                      type: string
                    byMean:
                      description: ByMean says that a latency's figures are means,
                        since its quantile cannot be compared.
                      type: boolean
                    canary:
                      type: number
                    canarySamples:
                      format: int64
                      type: integer
                    effect:
                      description: Effect is absent until both versions have data.
                      properties:
                        estimate:
                          type: number
                        high:
                          type: number
                        low:
                          type: number
                        relative:
                          description: Relative says that these are fractions of the
                            baseline's value.
                          type: boolean
                        tolerance:
                          type: number
                      required:
                      - estimate
                      - high
                      - low
                      - tolerance
                      type: object
                    message:
                      type: string
                    name:
                      type: string
                    segments:
                      description: Segments are the few that look worst, worst first.
                      items:
                        description: SegmentStatus is a metric's evidence in one segment.
                        properties:
                          canarySamples:
                            format: int64
                            type: integer
                          message:
                            type: string
                          name:
                            description: Name is empty for the requests that no other
                              segment holds.
                            type: string
                          tolerances:
                            description: Tolerances is how many tolerances worse than
                              the baseline the canary is estimated to be.
                            type: number
                          verdict:
                            type: string
                        required:
                        - canarySamples
                        - message
                        - name
                        - tolerances
                        - verdict
                        type: object
                      type: array
                    type:
                      type: string
                    verdict:
                      type: string
                  required:
                  - baseline
                  - baselineSamples
                  - better
                  - canary
                  - canarySamples
                  - message
                  - name
                  - type
                  - verdict
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
              observedWeight:
                description: ObservedWeight is the percentage that telemetry shows
                  it getting.
                type: number
              phase:
                description: Phase is where a rollout stands.
                enum:
                - Pending
                - Progressing
                - Paused
                - Promoted
                - RolledBack
                - Failed
                type: string
              pods:
                description: Pods is set where Gavel can count them.
                properties:
                  baseline:
                    format: int32
                    type: integer
                  ready:
                    description: Ready is how many ready ones the canary has, and
                      Baseline how many the baseline has.
                    format: int32
                    type: integer
                  wanted:
                    description: Wanted is how many the canary needs for the step
                      that it is at or waits for. In a release, the copy is scaled
                      to it.
                    format: int32
                    type: integer
                required:
                - baseline
                - ready
                - wanted
                type: object
              policy:
                description: Policy is set if RolloutPolicies cover the rollout.
                properties:
                  policies:
                    description: Policies are those that cover it, as NAMESPACE/NAME,
                      in the order in which their defaults apply.
                    items:
                      type: string
                    type: array
                  settings:
                    description: Settings say where each part of the effective spec
                      came from. What is not listed has Gavel's default.
                    items:
                      description: Setting is one part of an effective spec.
                      properties:
                        field:
                          description: Field is such as analysis.interval or metrics[errors].
                          type: string
                        overruled:
                          description: Overruled is the looser value that it has replaced.
                          type: string
                        policy:
                          description: Policy is where it came from. It is empty for
                            the rollout's own spec.
                          type: string
                        required:
                          description: Required says that the rollout cannot change
                            it.
                          type: boolean
                        value:
                          description: Value is for people, and may be cut short.
                          type: string
                      required:
                      - field
                      type: object
                    type: array
                  spec:
                    description: Spec is the effective one, without gates and notifications,
                      whose addresses may be secret.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - policies
                type: object
                x-kubernetes-map-type: atomic
              reason:
                description: Reason is one word for why the rollout is in its phase.
                type: string
              run:
                description: Run is what was fixed when the rollout started.
                properties:
                  baseline:
                    description: Backend is a version, and where the route sends its
                      requests.
                    properties:
                      cluster:
                        type: string
                      deployment:
                        description: Deployment names the version's Deployment. Metrics
                          are then found by its pods, which need no version label.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      destination:
                        description: Destination picks the version's destinations
                          in the route, where its name cannot.
                        properties:
                          headers:
                            additionalProperties:
                              type: string
                            description: Headers are request headers that the destination
                              sets.
                            maxProperties: 16
                            type: object
                          host:
                            maxLength: 253
                            type: string
                          port:
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          subset:
                            maxLength: 63
                            type: string
                        type: object
                      namespace:
                        type: string
                      port:
                        format: int32
                        type: integer
                      service:
                        type: string
                      version:
                        description: Version is the value of destination_version,
                          or of the telemetry's version label.
                        maxLength: 253
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must not be 'unknown', which Istio reports when
                            it cannot tell the version
                          rule: self != 'unknown'
                    required:
                    - version
                    type: object
                  canary:
                    description: Backend is a version, and where the route sends its
                      requests.
                    properties:
                      cluster:
                        type: string
                      deployment:
                        description: Deployment names the version's Deployment. Metrics
                          are then found by its pods, which need no version label.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      destination:
                        description: Destination picks the version's destinations
                          in the route, where its name cannot.
                        properties:
                          headers:
                            additionalProperties:
                              type: string
                            description: Headers are request headers that the destination
                              sets.
                            maxProperties: 16
                            type: object
                          host:
                            maxLength: 253
                            type: string
                          port:
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          subset:
                            maxLength: 63
                            type: string
                        type: object
                      namespace:
                        type: string
                      port:
                        format: int32
                        type: integer
                      service:
                        type: string
                      version:
                        description: Version is the value of destination_version,
                          or of the telemetry's version label.
                        maxLength: 253
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must not be 'unknown', which Istio reports when
                            it cannot tell the version
                          rule: self != 'unknown'
                    required:
                    - version
                    type: object
                  defaultMetrics:
                    description: DefaultMetrics names the default metrics that this
                      run compares beside the listed ones.
                    items:
                      type: string
                    type: array
                  delay:
                    type: string
                  id:
                    description: ID is new each time that the rollout starts. Evidence
                      and approvals belong to it.
                    type: string
                  interval:
                    type: string
                  layout:
                    description: Layout tells a route that has come to serve the canary
                      from one that always did.
                    properties:
                      kept:
                        description: Kept are the routes that the rollout leaves alone,
                          such as a tester's.
                        items:
                          type: string
                        type: array
                      shifted:
                        description: Shifted are the routes that shift.
                        items:
                          type: string
                        type: array
                    type: object
                  readFrom:
                    description: ReadFrom and ReadUpTo bound the data that has been
                      judged.
                    format: date-time
                    type: string
                  readUpTo:
                    format: date-time
                    type: string
                  routes:
                    description: Routes identify what a shift changes. They are cleared
                      when Gavel has let go of the traffic.
                    items:
                      type: string
                    type: array
                  routing:
                    description: Routing names one router. The template of an AutoPromotion
                      with a workload may leave that to Gavel.
                    properties:
                      emissary:
                        description: EmissaryRouting shifts the weight between two
                          Emissary Mappings.
                        properties:
                          canaryMapping:
                            description: CanaryMapping defaults to the Mapping of
                              the same group whose Service selects the canary.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          mapping:
                            description: Mapping is the baseline's Mapping. The default
                              is the one whose Service selects the baseline.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                      gatewayAPI:
                        description: GatewayAPIRouting shifts the weights of Gateway
                          API routes. All that it names shift together.
                        properties:
                          grpcRoute:
                            description: Name is the name of an object in the Experiment's
                              namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          grpcRoutes:
                            items:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            maxItems: 16
                            type: array
                          httpRoute:
                            description: Name is the name of an object in the Experiment's
                              namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          httpRoutes:
                            items:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            maxItems: 16
                            type: array
                          rules:
                            description: Rules names the rules to shift. The default
                              is every rule that holds the versions.
                            items:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            maxItems: 64
                            type: array
                          tcpRoute:
                            description: Name is the name of an object in the Experiment's
                              namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          tcpRoutes:
                            items:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            maxItems: 16
                            type: array
                          tlsRoute:
                            description: Name is the name of an object in the Experiment's
                              namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          tlsRoutes:
                            items:
                              description: Name is the name of an object in the Experiment's
                                namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            maxItems: 16
                            type: array
                        type: object
                        x-kubernetes-validations:
                        - message: at least one of the fields in [httpRoute grpcRoute
                            tcpRoute tlsRoute httpRoutes grpcRoutes tcpRoutes tlsRoutes]
                            must be set
                          rule: has(self.httpRoute)||has(self.grpcRoute)||has(self.tcpRoute)||has(self.tlsRoute)||has(self.httpRoutes)||has(self.grpcRoutes)||has(self.tcpRoutes)||has(self.tlsRoutes)
                      ingressNginx:
                        description: IngressNginxRouting shifts the weight of the
                          canary Ingresses that lead to the canary's Service.
                        properties:
                          classes:
                            description: Classes are Ingress classes whose controller
                              follows ingress-nginx's annotations, where Gavel cannot
                              tell.
                            items:
                              maxLength: 253
                              type: string
                            maxItems: 16
                            type: array
                        type: object
                      istio:
                        description: IstioRouting shifts the weights of VirtualServices.
                        properties:
                          routes:
                            description: Routes names the HTTP routes to shift. The
                              default is every route that holds the versions.
                            items:
                              type: string
                            maxItems: 64
                            type: array
                          virtualService:
                            description: VirtualService holds the split, itself or
                              through its delegates. One in another namespace is NAMESPACE/NAME.
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          virtualServices:
                            description: VirtualServices are further ones, which shift
                              together.
                            items:
                              description: Reference is a Name, or NAMESPACE/NAME
                                for an object whose annotation gavel.dev/allow-namespaces
                                lists the Experiment's.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                        type: object
                        x-kubernetes-validations:
                        - message: at least one of the fields in [virtualService virtualServices]
                            must be set
                          rule: has(self.virtualService)||has(self.virtualServices)
                      knative:
                        description: KnativeRouting shifts the traffic of a Knative
                          Service.
                        properties:
                          service:
                            description: Service is the Knative Service. The default
                              is spec.service.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                      kserve:
                        description: KServeRouting shifts the canary traffic of an
                          InferenceService.
                        properties:
                          inferenceService:
                            description: InferenceService defaults to spec.service.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          mode:
                            description: Mode is the service's deployment mode. The
                              default is Knative. In Standard mode Gavel shifts spec.canary.
                            enum:
                            - Knative
                            - Standard
                            type: string
                        type: object
                      podLabel:
                        description: PodLabel is the pod label that holds a version's
                          name. The default is "version".
                        maxLength: 317
                        type: string
                      replicas:
                        description: ReplicasRouting puts a release's copy behind
                          the team's own Service, so that its share follows the count
                          of pods.
                        type: object
                      seldon:
                        description: SeldonRouting shifts the traffic between the
                          predictors of a SeldonDeployment.
                        properties:
                          seldonDeployment:
                            description: SeldonDeployment defaults to spec.service.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                      settle:
                        description: Settle is how long proxies may take to learn
                          of a change. The default is 5s.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 15s,
                            2m or 1h30m
                          rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                    type: object
                    x-kubernetes-validations:
                    - message: at most one of the fields in [istio gatewayAPI knative
                        kserve seldon emissary ingressNginx replicas] may be set
                      rule: (has(self.istio)?1:0)+(has(self.gatewayAPI)?1:0)+(has(self.knative)?1:0)+(has(self.kserve)?1:0)+(has(self.seldon)?1:0)+(has(self.emissary)?1:0)+(has(self.ingressNginx)?1:0)+(has(self.replicas)?1:0)
                        <= 1
                  service:
                    description: Service and Routing are kept so that the traffic
                      can be taken back after the spec has changed.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  shifts:
                    description: Shifts are the changes of traffic, oldest first.
                    items:
                      description: Shift is one change of the canary's traffic.
                      properties:
                        matched:
                          type: boolean
                        mirror:
                          format: int32
                          type: integer
                        step:
                          format: int32
                          type: integer
                        time:
                          format: date-time
                          type: string
                        weight:
                          type: number
                      required:
                      - step
                      - time
                      - weight
                      type: object
                    type: array
                  spec:
                    description: Spec is the one that led to the outcome, so that
                      a later edit does not change what is shown of the run.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  template:
                    description: Template is a digest of the canary's pod template,
                      which the evidence belongs to.
                    type: string
                required:
                - baseline
                - canary
                - delay
                - id
                - interval
                - routing
                type: object
                x-kubernetes-map-type: atomic
              shard:
                description: Shard is that of the controller which runs the Experiment.
                  It follows the shard label once that controller has taken over.
                type: string
              step:
                description: Step counts from 1, and is 0 before the first.
                format: int32
                type: integer
              timeline:
                description: Timeline holds the latest events, oldest first.
                items:
                  description: Event is one transition or stall.
                  properties:
                    message:
                      description: Message gives what happened, with the figures.
                      type: string
                    name:
                      description: Name is such as Started, Advanced, Waiting, Paused,
                        Promoted or RolledBack.
                      type: string
                    next:
                      description: Next says what happens next.
                      type: string
                    phase:
                      description: Phase and Weight are those after the event.
                      enum:
                      - Pending
                      - Progressing
                      - Paused
                      - Promoted
                      - RolledBack
                      - Failed
                      type: string
                    reason:
                      description: Reason is one word for its cause.
                      type: string
                    sequence:
                      description: Sequence rises by one with each event of this Experiment.
                      format: int64
                      type: integer
                    severity:
                      description: 'Severity ranks events: Info for progress, Warning
                        for a stall, Error for a rollback or a failure.'
                      enum:
                      - Info
                      - Warning
                      - Error
                      type: string
                    time:
                      format: date-time
                      type: string
                    weight:
                      type: number
                  required:
                  - message
                  - name
                  - phase
                  - sequence
                  - severity
                  - time
                  - weight
                  type: object
                type: array
              verdict:
                description: 'Verdict is the judge''s latest: Undecided, Pass, Suspect
                  or Fail.'
                type: string
              weight:
                description: Weight is the percentage of requests that Gavel wants
                  the canary to get.
                type: number
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
