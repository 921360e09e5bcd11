apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: reviews}
spec:
  parentRefs: [{group: "", kind: Service, name: reviews}]
  hostnames: [reviews.example.com]
  rules:
    - backendRefs:
        - {name: reviews-stable, port: 80}
        - {name: reviews-next, port: 80, weight: 0}
