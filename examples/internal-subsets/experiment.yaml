apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: reviews}
spec:
  service: reviews
  baseline: {version: v1}
  canary: {version: v2}
  routing:
    istio: {virtualService: reviews}
