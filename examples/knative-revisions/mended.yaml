# Traffic is pinned by name, so the second model waits at 0.
# The status is Knative's, as kubectl get shows it.
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: classifier}
spec:
  template:
    spec:
      containers: [{image: "registry.example.com/classifier:2"}]
  traffic:
    - {revisionName: classifier-00001, percent: 100}
status:
  latestCreatedRevisionName: classifier-00002
  latestReadyRevisionName: classifier-00002
  traffic:
    - {revisionName: classifier-00001, percent: 100}
  conditions:
    - {type: RoutesReady, status: "True"}
