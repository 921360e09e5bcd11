apiVersion: getambassador.io/v3alpha1
kind: Mapping
metadata: {name: reviews}
spec:
  hostname: "*"
  prefix: /reviews/
  service: reviews-v1
---
# Gavel sets this weight. The Mapping without one takes the rest.
apiVersion: getambassador.io/v3alpha1
kind: Mapping
metadata: {name: reviews-canary}
spec:
  hostname: "*"
  prefix: /reviews/
  service: reviews-v2
  weight: 0
---
apiVersion: v1
kind: Service
metadata: {name: reviews-v1}
spec:
  selector: {app: reviews, version: v1}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: reviews-v2}
spec:
  selector: {app: reviews, version: v2}
  ports: [{name: http, port: 80, targetPort: 8080}]
