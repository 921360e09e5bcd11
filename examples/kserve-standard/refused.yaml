# The wrong way: in Standard mode KServe has no revisions to split between.
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata: {name: classifier}
spec:
  service: classifier
  routing:
    kserve: {}
