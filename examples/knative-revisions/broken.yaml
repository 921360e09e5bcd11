# Traffic follows the latest revision, so the second model went live unjudged.
# The status is Knative's, as kubectl get shows it.
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: classifier}
spec:
  template:
    spec:
      containers: [{image: "registry.example.com/classifier:2"}]
  traffic:
    - {latestRevision: true, percent: 100}
status:
  latestCreatedRevisionName: classifier-00002
  latestReadyRevisionName: classifier-00002
  traffic:
    - {revisionName: classifier-00002, percent: 100}
  conditions:
    - {type: RoutesReady, status: "True"}
---
# Knative made this one, for a gateway that the cluster lacks.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: classifier-ingress
  ownerReferences:
    - apiVersion: networking.internal.knative.dev/v1alpha1
      kind: Ingress
      name: classifier
      uid: 6f1c1c0e-7a43-4d0b-9c55-2b8f3a1d9e10
      controller: true
spec:
  hosts: [classifier]
  gateways: [knative-serving/knative-local-gateway]
  http:
    - route:
        - destination: {host: classifier-00002}
          weight: 100
