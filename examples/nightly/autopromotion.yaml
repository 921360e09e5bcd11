apiVersion: gavel.dev/v1alpha1
kind: AutoPromotion
metadata: {name: classifier}
spec:
  schedule: "0 2 * * *"
  timeZone: Europe/Berlin
  startingDeadline: 2h
  candidates:
    deployments: {matchLabels: {app: classifier}}
  scaleDown: {after: 12h}   # the old version stays ready through the morning
  template:
    spec:
      service: classifier
      routing:
        istio: {virtualService: classifier}
      analysis:
        onInconclusive: Rollback   # nobody is awake to decide
      metrics:
        - name: errors
          type: ErrorRate
          tolerance: {absolute: 0.25%}
        - name: p50
          type: Latency
          quantile: 0.5
          tolerance: {relative: 10%}
        - name: accuracy
          type: Ratio
          better: Higher
          events: model_feedback_total{namespace="{{ .Namespace }}",destination_version="{{ .Version }}",correct="true"}
          total: model_feedback_total{namespace="{{ .Namespace }}",destination_version="{{ .Version }}"}
          tolerance: {absolute: 2%}
      notifications:
        - slack: {secretRef: {name: slack}}
