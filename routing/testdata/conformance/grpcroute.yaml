apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: reviews}
spec:
  parentRefs: [{group: "", kind: Service, name: reviews}]
  rules:
    - matches: [{method: {service: shop.Reviews}}]
      backendRefs:
        - {name: reviews-stable, port: 80}
        - {name: reviews-next, port: 80, weight: 0}
    - backendRefs:
        - {name: reviews-stable, port: 80}
        - {name: reviews-next, port: 80, weight: 0}
