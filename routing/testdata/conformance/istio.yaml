apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: reviews}
spec:
  hosts: [reviews]
  http:
    - match: [{uri: {prefix: /api}}]
      delegate: {name: reviews-api}
    - name: main
      retries: {attempts: 3, perTryTimeout: 2s}
      corsPolicy: {allowOrigins: [{exact: "https://shop.example.com"}]}
      route:
        - {destination: {host: reviews, subset: stable}, weight: 80}
        - {destination: {host: reviews, subset: next}, weight: 0}
        - {destination: {host: legacy}, weight: 20}
  tcp:
    - route:
        - {destination: {host: reviews-stable}, weight: 1}
        - {destination: {host: reviews-next}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: reviews-api}
spec:
  http:
    - timeout: 1.5s
      route:
        - {destination: {host: reviews, subset: stable}, weight: 100}
        - {destination: {host: reviews, subset: next}, weight: 0}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: reviews}
spec:
  host: reviews
  subsets:
    - {name: stable, labels: {version: v1}}
    - {name: next, labels: {version: v2}}
