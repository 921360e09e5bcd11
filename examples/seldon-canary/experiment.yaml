apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: classifier}
spec:
  service: classifier
  baseline: {version: main}      # predictors' names
  canary: {version: candidate}
  routing:
    seldon: {}
  metrics:
    - name: errors
      type: ErrorRate
      tolerance: {absolute: 0.5%}
    - name: p50
      type: Latency
      quantile: 0.5
      tolerance: {relative: 20%}
    # Seldon's own feedback counter skips rewards of 0, so the executor's count is the total.
    - name: accuracy
      type: Ratio
      better: Higher
      events: seldon_api_model_feedback_reward_total{deployment_name="{{ .Service }}", predictor_name="{{ .Version }}"}
      total: seldon_api_executor_server_requests_seconds_count{deployment_name="{{ .Service }}", predictor_name="{{ .Version }}", service="feedback"}
      tolerance: {absolute: 3%}
