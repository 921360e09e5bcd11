apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: reviews}
spec:
  parentRefs: [{group: "", kind: Service, name: reviews}]
  rules:
    - timeouts: {request: 5s}
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: x-team, value: shop}]}}
      backendRefs:
        - {name: reviews-stable, port: 80}
        - {name: reviews-next, port: 80, weight: 0}
        - {name: legacy, port: 80}
