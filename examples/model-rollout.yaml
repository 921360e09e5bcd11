# A model that is also judged on accuracy, with the defaults written out.
# The model server counts each label that it gets in model_feedback_total.
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata:
  name: classifier
spec:
  service: classifier
  baseline: {version: v1}
  canary: {version: v2}
  routing:
    istio: {virtualService: classifier}
  steps:
    - weight: 10
    - weight: 30
    - weight: 70
    - weight: 100
  analysis:
    warmup: 1m
    minStepDuration: 2m
    maxStepDuration: 30m
    falseRollbackRate: 1%
    falsePromotionRate: 5%
    onInconclusive: Pause
  metrics:
    - name: errors
      type: ErrorRate
      tolerance: {absolute: 0.25%}   # percentage points
    - name: p50
      type: Latency
      quantile: 0.5
      tolerance: {relative: 10%}
    - name: p99
      type: Latency
      quantile: 0.99
      tolerance: {relative: 25%}
    - name: accuracy
      type: Ratio
      better: Higher
      events: model_feedback_total{destination_version="{{ .Version }}",correct="true"}
      total: model_feedback_total{destination_version="{{ .Version }}"}
      tolerance: {absolute: 2%}
