apiVersion: getambassador.io/v3alpha1
kind: Mapping
metadata: {name: reviews}
spec: {hostname: "*", prefix: /reviews/, service: reviews-stable, weight: 100, timeout_ms: 4000}
---
apiVersion: getambassador.io/v3alpha1
kind: Mapping
metadata: {name: reviews-canary}
spec: {hostname: "*", prefix: /reviews/, service: "reviews-next:80", weight: 0}
