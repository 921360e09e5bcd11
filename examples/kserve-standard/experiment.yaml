apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: classifier}
spec:
  service: classifier
  baseline:
    version: v1
    destination: {host: classifier-v1-predictor}
  canary:
    version: v2
    destination: {host: classifier-v2-predictor}
  routing:
    istio: {virtualService: classifier}
