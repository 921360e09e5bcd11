apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: reviews}
spec:
  hosts: [reviews, reviews.example.com]
  gateways: [reviews, mesh]
  http:
    - route:
        - destination: {host: reviews, subset: v1}
          weight: 100
        - destination: {host: reviews, subset: v2}
          weight: 0
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: reviews}
spec:
  selector: {istio: ingressgateway}
  servers:
    - port: {name: http, number: 80, protocol: HTTP}
      hosts: [reviews.example.com]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: reviews}
spec:
  host: reviews
  subsets:
    - {name: v1, labels: {track: stable}}
    - {name: v2, labels: {track: next}}
---
apiVersion: v1
kind: Service
metadata: {name: reviews}
spec:
  selector: {app: reviews}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews-stable}
spec:
  selector:
    matchLabels: {app: reviews, track: stable}
  template:
    metadata:
      labels: {app: reviews, track: stable, version: v1}
    spec:
      containers: [{name: server, image: "registry.example.com/reviews:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews-next}
spec:
  selector:
    matchLabels: {app: reviews, track: next}
  template:
    metadata:
      labels: {app: reviews, track: next, version: v2}
    spec:
      containers: [{name: server, image: "registry.example.com/reviews:2"}]
