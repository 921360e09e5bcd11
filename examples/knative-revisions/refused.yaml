# The wrong way: this VirtualService belongs to Knative.
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: classifier}
spec:
  service: classifier
  baseline: {version: classifier-00001}
  canary: {version: classifier-00002}
  routing:
    istio: {virtualService: classifier-ingress}
