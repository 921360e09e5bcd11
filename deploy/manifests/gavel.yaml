# Rendered from the chart by `make generate`. DO NOT EDIT.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "gavel"
  namespace: "gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gavel
      app.kubernetes.io/instance: "gavel"
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "gavel"
  namespace: "gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gavel-controller
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
rules:
  # AutoPromotions create Experiments, and delete old ones.
  - {apiGroups: [gavel.dev], resources: [experiments], verbs: [get, list, watch, patch, create, delete]}
  - {apiGroups: [gavel.dev], resources: [autopromotions], verbs: [get, list, watch, patch]}
  - {apiGroups: [gavel.dev], resources: [experiments/status, autopromotions/status], verbs: [update]}
  - {apiGroups: [gavel.dev], resources: [rolloutpolicies], verbs: [get, list, watch]}
  - {apiGroups: [gavel.dev], resources: [rolloutpolicies/status], verbs: [patch]}
  # A RolloutPolicy selects namespaces by their labels. A Role can grant only a get, of its own namespace.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [pods, services], verbs: [get, list, watch]}
  # A gate or a webhook may call a Service whose endpoints are its own namespace's pods.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
  # A release holds a Deployment and copies it. An admission policy narrows each of these writes.
  - {apiGroups: [apps], resources: [deployments], verbs: [patch, create, delete]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch, delete]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [patch]}
  - {apiGroups: [""], resources: [services], verbs: [create]}
  - {apiGroups: [networking.istio.io], resources: [destinationrules], verbs: [create]}
  - {apiGroups: [getambassador.io], resources: [mappings], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create]}
  # The checks look at what the pods need, and at what selects them.
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
  - apiGroups: [security.istio.io]
    resources: [authorizationpolicies, peerauthentications, requestauthentications]
    verbs: [get, list, watch]
  - {apiGroups: [networking.istio.io], resources: [sidecars], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [backendtlspolicies], verbs: [list]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [list]}
  # Pods stay while a route of any kind leads to them, and a release finds its own route.
  - {apiGroups: [networking.istio.io], resources: [virtualservices, destinationrules], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes, grpcroutes, tlsroutes, tcproutes], verbs: [list, watch]}
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
  - {apiGroups: [getambassador.io], resources: [mappings], verbs: [list, watch]}
  - {apiGroups: [traefik.io], resources: [ingressroutes, ingressroutetcps, traefikservices], verbs: [list, watch]}
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [list, watch]}
  - {apiGroups: [projectcontour.io], resources: [httpproxies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [networking.istio.io], resources: [virtualservices, destinationrules], verbs: [get, list, watch, patch]}
  - {apiGroups: [networking.istio.io], resources: [gateways], verbs: [get, list, watch]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes, tcproutes, tlsroutes]
    verbs: [get, list, watch, patch]
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [get, list, watch]}
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [get, list, watch]}
  # An admission policy keeps the writes to canary Ingresses.
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, patch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [get, list, watch]}
  - {apiGroups: [serving.knative.dev], resources: [services], verbs: [get, list, watch, patch]}
  - {apiGroups: [serving.knative.dev], resources: [revisions], verbs: [get, list, watch]}
  - {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [get, list, watch, patch]}
  # KServe keeps the revision that serves in the status alone.
  - {apiGroups: [serving.kserve.io], resources: [inferenceservices/status], verbs: [patch]}
  # In Standard mode, KServe's own route shows whether a percentage takes effect.
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, list, watch]}
  # `gavel rollback` returns only to a revision that is ready.
  - {apiGroups: [serving.knative.dev], resources: [revisions], verbs: [get, list, watch]}
  - {apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [get, list, watch, patch]}
  - {apiGroups: [getambassador.io], resources: [mappings], verbs: [get, list, watch, patch]}
  # These decide which Mappings form a group, and the names of their clusters.
  - {apiGroups: [getambassador.io], resources: [hosts, modules, consulresolvers], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gavel-view
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [gavel.dev], resources: [experiments, autopromotions, rolloutpolicies], verbs: [get, list, watch]}
  # `gavel wait` reads which template a Deployment has now.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gavel-steer
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
rules:
  - {apiGroups: [gavel.dev], resources: [experiments, autopromotions, rolloutpolicies], verbs: [get, list, watch]}
  # `gavel wait` reads which template a Deployment has now.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [gavel.dev], resources: [experiments, autopromotions], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gavel-edit
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
rules:
  - {apiGroups: [gavel.dev], resources: [experiments, autopromotions, rolloutpolicies], verbs: [get, list, watch]}
  # `gavel wait` reads which template a Deployment has now.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [gavel.dev], resources: [experiments, autopromotions], verbs: [create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gavel-controller
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gavel-controller}
subjects:
  - {kind: ServiceAccount, name: "gavel", namespace: "gavel-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "gavel"
  namespace: "gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
rules:
  # The policies beside the controller cover the namespaces that it watches.
  - {apiGroups: [gavel.dev], resources: [rolloutpolicies], verbs: [get, list, watch]}
  - {apiGroups: [gavel.dev], resources: [rolloutpolicies/status], verbs: [patch]}
  # Kubernetes cannot limit a create to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update]
    resourceNames:
      - "gavel"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "gavel"
  namespace: "gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "gavel"}
subjects:
  - {kind: ServiceAccount, name: "gavel", namespace: "gavel-system"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "gavel"
  namespace: "gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gavel
      app.kubernetes.io/instance: "gavel"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: gavel
        app.kubernetes.io/name: gavel
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: "gavel"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gavel
          image: "registry.example.com/gavel:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --output=json
            - --log-level=info
            - --metrics-address=:8080
            - --probe-address=:8081
            - --leader-elect
            - --lease-name=gavel
            - --lease-duration=15s
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: GAVEL_PROMETHEUS_URL, value: "http://prometheus.example:9090"}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          startupProbe: {httpGet: {path: /healthz, port: probes}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: probes}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, timeoutSeconds: 5, periodSeconds: 5}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: gavel
                    app.kubernetes.io/instance: "gavel"
                    app.kubernetes.io/component: controller
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "gavel-steering.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  failurePolicy: Fail
  matchConstraints:
    # A restore creates Experiments with other people's commands. The controller trusts no name that came that way.
    resourceRules:
      - {apiGroups: [gavel.dev], apiVersions: ["*"], resources: [experiments, autopromotions], operations: [UPDATE]}
  variables:
    - name: verbs
      expression: >-
        (request.kind.kind == 'Experiment' ? ['abort', 'approve', 'pause', 'promote', 'resume', 'retry', 'rollback'] :
        ['promote', 'retry-version', 'rollback', 'run-now']).map(verb, 'gavel.dev/' + verb)
    - name: now
      expression: dyn(object.metadata)
    - name: was
      expression: dyn(oldObject.metadata)
    - name: annotations
      expression: variables.now.?annotations.orValue({})
    - name: oldAnnotations
      expression: variables.was.?annotations.orValue({})
    - name: newCommands
      expression: >-
        variables.verbs.filter(key, key in variables.annotations && variables.annotations[?key] != variables.oldAnnotations[?key])
        .map(key, string(variables.annotations[key]))
    - name: senderAsJSON
      expression: >-
        '"' + request.userInfo.username.replace('\\', '\\\\').replace('"', '\\"') + '"'
    - name: onlySteers
      expression: >-
        object.spec == oldObject.spec &&
        variables.now.?labels == variables.was.?labels &&
        variables.now.?finalizers == variables.was.?finalizers &&
        variables.now.?ownerReferences == variables.was.?ownerReferences &&
        variables.now.?generateName == variables.was.?generateName &&
        variables.annotations.all(key, key in variables.verbs || variables.annotations[?key] == variables.oldAnnotations[?key]) &&
        variables.oldAnnotations.all(key, key in variables.verbs || key in variables.annotations)
    - name: mayEdit
      expression: >-
        authorizer.requestResource.check('update').allowed() || authorizer.requestResource.check('create').allowed()
    # A controller keeps a finalizer and notes on the object.
    - name: isController
      expression: authorizer.requestResource.subresource('status').check('update').allowed()
  validations:
    # An object's annotations share 256 KiB, and the controller needs room for its own.
    - expression: variables.newCommands.all(command, size(command) <= 4096)
      message: a command may have at most 4096 characters
    # CEL reads no JSON. The controller takes a name only from where this same pattern finds one.
    - expression: >-
        variables.newCommands.all(command, command.findAll(r'"by"\s*:\s*"(?:[^"\\]|\\.)*"')
        .all(field, field.substring(field.indexOf(':') + 1).trim() == variables.senderAsJSON))
      reason: Forbidden
      messageExpression: >-
        'a command may name only its sender: leave out "by", or make it ' + variables.senderAsJSON
    - expression: variables.onlySteers || variables.mayEdit || object.spec == oldObject.spec && variables.isController
      reason: Forbidden
      messageExpression: >-
        'the right to patch an ' + request.kind.kind + ' allows only commands; ' +
        'any other change needs the right to update or create ' + request.kind.kind + 's'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "gavel-ingresses.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-gavel
      expression: request.userInfo.username == 'system:serviceaccount:gavel-system:gavel'
  variables:
    - name: now
      expression: dyn(object)
    - name: was
      expression: "dyn(request.operation == 'CREATE' ? object : oldObject)"
    - name: isCopy
      expression: >-
        variables.was.metadata.?labels[?'gavel.dev/copy-of'].hasValue() && variables.was.metadata.name.contains('-canary-')
    - name: annotations
      expression: variables.now.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: "request.operation == 'CREATE' ? {} : variables.was.metadata.?annotations.orValue({})"
    - name: ownKeys
      expression: >-
        '^(gavel[.]dev/.*|nginx[.]ingress[.]kubernetes[.]io/(canary(-.*)?|affinity-canary-behavior' + (variables.isCopy ?
        '|load-balance|service-upstream|upstream-hash-by.*)|kubernetes[.]io/ingress[.]class)$' : '))$')
  validations:
    - expression: >-
        [variables.now, variables.was].all(side,
          side.metadata.?annotations[?'nginx.ingress.kubernetes.io/canary'].orValue('') in ['true', 'True', 'TRUE', 't', 'T', '1'])
      reason: Forbidden
      message: Gavel may write only a canary Ingress
    - expression: request.operation == 'UPDATE' || variables.isCopy
      reason: Forbidden
      message: Gavel may create only an Ingress with the label gavel.dev/copy-of, and -canary- in its name
    - expression: >-
        [variables.annotations, variables.oldAnnotations].all(side, side.all(key,
          key.matches(variables.ownKeys) || variables.annotations[?key] == variables.oldAnnotations[?key])) &&
        (variables.isCopy || variables.now.spec == variables.was.spec &&
          ['labels', 'ownerReferences', 'finalizers'].all(part, variables.now.metadata[?part] == variables.was.metadata[?part]))
      reason: Forbidden
      message: in a canary Ingress, Gavel may change only the canary annotations, and the paths of its own
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "gavel-hold.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector: {matchExpressions: [{key: gavel.dev/hold, operator: Exists}]}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]
  variables:
    - name: byGavel
      expression: request.userInfo.username == 'system:serviceaccount:gavel-system:gavel'
    - name: holder
      expression: >-
        oldObject.metadata.?labels[?'gavel.dev/hold'].or(object.metadata.?labels[?'gavel.dev/hold']).orValue('')
    - name: wasHeld
      expression: oldObject.metadata.?labels[?'gavel.dev/hold'].hasValue()
    - name: isHeld
      expression: object.metadata.?labels[?'gavel.dev/hold'].hasValue()
    - name: dropsNote
      expression: >-
        oldObject.metadata.?annotations[?'gavel.dev/held-by'].hasValue() &&
        !object.metadata.?annotations[?'gavel.dev/held-by'].hasValue()
    - name: newTemplate
      expression: object.spec.template != oldObject.spec.template
    - name: wasPaused
      expression: oldObject.spec.?paused.orValue(false)
    - name: isPaused
      expression: object.spec.?paused.orValue(false)
    - name: wasMarked
      expression: variables.wasPaused && oldObject.metadata.?annotations[?'gavel.dev/paused'].hasValue()
    - name: isMarked
      expression: object.metadata.?annotations[?'gavel.dev/paused'].hasValue()
    # A person removes the label alone. A write that also drops the note, or changes the template, is a tool's.
    - name: overrules
      expression: >-
        !variables.byGavel && variables.wasHeld && !variables.isHeld && !variables.dropsNote && !variables.newTemplate
    - name: guarded
      expression: "!variables.byGavel && variables.wasHeld && !variables.overrules"
    - name: deployment
      expression: "'deployment/' + request.name + ' -n ' + request.namespace"
    - name: overrule
      expression: >-
        ' If Gavel is gone, run `kubectl label ' + variables.deployment + ' gavel.dev/hold-` first.'
  validations:
    - expression: "!variables.guarded || variables.isHeld"
      reason: Forbidden
      messageExpression: >-
        'Gavel holds this Deployment, and this write would drop the label gavel.dev/hold. ' +
        'Apply or patch the Deployment instead of replacing it.' + variables.overrule
    - expression: "!variables.guarded || !variables.wasMarked || variables.isPaused && variables.isMarked"
      reason: Forbidden
      messageExpression: >-
        'Gavel has paused this Deployment, and resumes it for a template that has passed. Leave spec.paused out of ' +
        'your manifest, and keep the annotation gavel.dev/paused. To roll a held template unjudged, run ' +
        '`gavel promote ' + variables.holder + ' -n ' + request.namespace + '`.' + variables.overrule
    - expression: "!variables.guarded || !variables.wasPaused || variables.isPaused"
      reason: Forbidden
      messageExpression: >-
        'Gavel holds this Deployment, so only Gavel may resume it. To hand your pause over, run ' +
        '`kubectl annotate ' + variables.deployment + ' gavel.dev/paused=true`.' + variables.overrule
    - expression: variables.byGavel || !variables.newTemplate || variables.isPaused
      reason: Forbidden
      messageExpression: >-
        'Gavel holds this Deployment, and a new pod template would roll unjudged, as it is not paused just now. Try ' +
        'again after `gavel wait ' + variables.holder + ' -n ' + request.namespace + '`.' + variables.overrule
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "gavel-adoption.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [gavel.dev], apiVersions: ["*"], resources: [autopromotions], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: names-a-new-deployment
      expression: >-
        has(object.spec.workload) &&
        (oldObject == null || oldObject.spec.?workload.?deployment != object.spec.?workload.?deployment)
  validations:
    - expression: >-
        authorizer.group('apps').resource('deployments').namespace(request.namespace)
        .name(object.spec.workload.deployment).check('patch').allowed()
      reason: Forbidden
      messageExpression: >-
        'to have Gavel hold Deployment ' + object.spec.workload.deployment + ', you need the right to patch it'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "gavel-reach.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [replicasets], operations: [DELETE]}
      - {apiGroups: [autoscaling], apiVersions: [v2], resources: [horizontalpodautoscalers], operations: [UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}
      - {apiGroups: [networking.istio.io], apiVersions: ["*"], resources: [destinationrules], operations: [CREATE]}
      - {apiGroups: [getambassador.io], apiVersions: ["*"], resources: [mappings], operations: [CREATE]}
  matchConditions:
    - name: by-gavel
      expression: request.userInfo.username == 'system:serviceaccount:gavel-system:gavel'
  variables:
    - name: now
      expression: dyn(object)
    - name: was
      expression: "dyn(request.operation == 'CREATE' ? object : oldObject)"
    - name: isCopy
      expression: >-
        variables.was.metadata.?labels[?'gavel.dev/copy-of'].hasValue() && variables.was.metadata.name.contains('-canary-')
    # A person may have removed the label, and left the note.
    - name: isHeld
      expression: >-
        variables.was.metadata.?labels[?'gavel.dev/hold'].hasValue() ||
        variables.was.metadata.?annotations[?'gavel.dev/held-by'].hasValue()
    - name: endsOwnersPause
      expression: >-
        variables.was.spec.?paused.orValue(false) && !variables.now.spec.?paused.orValue(false) &&
        !variables.was.metadata.?annotations[?'gavel.dev/paused'].hasValue()
    - name: ownFields
      expression: >-
        request.kind.kind == 'HorizontalPodAutoscaler' ? ['minReplicas'] :
        variables.isHeld ? ['paused', 'template'] : ['paused']
  validations:
    - expression: request.operation == 'UPDATE' || request.kind.kind == 'ReplicaSet' || variables.isCopy
      reason: Forbidden
      message: Gavel may create and delete only objects with the label gavel.dev/copy-of, and -canary- in their names
    - expression: request.kind.kind != 'ReplicaSet' || variables.was.spec.replicas == 0
      reason: Forbidden
      message: Gavel may delete only a ReplicaSet that has no replicas
    - expression: >-
        request.operation != 'UPDATE' || variables.isCopy ||
        [variables.now.spec, variables.was.spec].all(spec, spec.all(field,
          field in variables.ownFields || variables.now.spec[?field] == variables.was.spec[?field]))
      reason: Forbidden
      messageExpression: "'in this spec, Gavel may change only ' + variables.ownFields.join(' and ')"
    - expression: >-
        request.operation != 'UPDATE' || variables.isCopy ||
        variables.now.metadata.?ownerReferences == variables.was.metadata.?ownerReferences &&
        variables.now.metadata.?finalizers == variables.was.metadata.?finalizers &&
        ['labels', 'annotations'].all(part, [variables.now, variables.was].all(side,
          side.metadata[?part].orValue({}).all(key, key.startsWith('gavel.dev/') && key != 'gavel.dev/copy-of' ||
            variables.now.metadata[?part][?key] == variables.was.metadata[?part][?key])))
      reason: Forbidden
      message: in the metadata of what is not a copy, Gavel may change only its own labels and annotations
    - expression: request.operation != 'UPDATE' || !variables.endsOwnersPause
      reason: Forbidden
      message: Gavel may end only a pause that has the annotation gavel.dev/paused
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "gavel-steering.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  policyName: "gavel-steering.gavel-system"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "gavel-ingresses.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  policyName: "gavel-ingresses.gavel-system"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "gavel-hold.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  policyName: "gavel-hold.gavel-system"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "gavel-adoption.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  policyName: "gavel-adoption.gavel-system"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "gavel-reach.gavel-system"
  labels:
    app.kubernetes.io/name: gavel
    app.kubernetes.io/instance: "gavel"
spec:
  policyName: "gavel-reach.gavel-system"
  validationActions: [Deny]
