apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: reviews}
spec:
  parentRefs: [{group: "", kind: Service, name: reviews}]
  rules:
    - name: all
      backendRefs:
        - {name: reviews-stable, port: 80}
        - {name: reviews-next, port: 80, weight: 0}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: partners}
spec:
  parentRefs: [{group: "", kind: Service, name: partners}]
  rules:
    - name: partners
      backendRefs:
        - {name: reviews-stable, port: 80, weight: 3}
        - {name: reviews-next, port: 80, weight: 0}
        - {name: legacy, port: 80}
