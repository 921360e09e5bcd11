apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: reviews}
spec:
  parentRefs: [{group: "", kind: Service, name: reviews}]
  rules:
    - backendRefs:
        - {name: reviews-stable, port: 80}
        - {name: reviews-next, port: 80, weight: 0}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: partners}
spec:
  parentRefs: [{group: "", kind: Service, name: partners}]
  rules:
    - backendRefs:
        - {name: reviews-stable, port: 80, weight: 3}
        - {name: reviews-next, port: 80, weight: 0}
        - {name: legacy, port: 80}
