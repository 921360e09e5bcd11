apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: classifier}
spec:
  service: classifier
  baseline:
    version: classifier-blue-predictor-00001
    destination:
      headers: {branch: blue}
  canary:
    version: classifier-green-predictor-00001
    destination:
      headers: {branch: green}
  routing:
    istio: {virtualService: classifier}
  telemetry: {preset: knative}   # Istio's metrics show only the gateway as the destination
