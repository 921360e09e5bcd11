# The least that works. It walks 10, 30, 70, 100 and compares the error rate,
# p50, p99 and the share of 4xx answers.
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata:
  name: reviews
spec:
  service: reviews          # the Service that callers address
  baseline: {version: v1}   # values of destination_version
  canary: {version: v2}
  routing:
    istio: {virtualService: reviews}
