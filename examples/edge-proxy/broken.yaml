# Emissary has no sidecar. It calls the Service directly, and never sees the weights below.
apiVersion: getambassador.io/v3alpha1
kind: Mapping
metadata: {name: reviews}
spec:
  hostname: "*"
  prefix: /reviews/
  service: reviews
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: reviews}
spec:
  hosts: [reviews]
  http:
    - route:
        - destination: {host: reviews, subset: v1}
          weight: 100
        - destination: {host: reviews, subset: v2}
          weight: 0
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: reviews}
spec:
  host: reviews
  subsets:
    - {name: v1, labels: {version: v1}}
    - {name: v2, labels: {version: v2}}
---
apiVersion: v1
kind: Service
metadata: {name: reviews}
spec:
  selector: {app: reviews}
  ports: [{name: http, port: 80, targetPort: 8080}]
