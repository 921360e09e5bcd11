# With the versions left out, Gavel takes the serving and the latest ready revision.
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: classifier}
spec:
  service: classifier
  routing:
    knative: {}
