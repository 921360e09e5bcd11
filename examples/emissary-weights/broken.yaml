apiVersion: getambassador.io/v3alpha1
kind: Mapping
metadata: {name: reviews}
spec:
  hostname: "*"
  prefix: /reviews/
  service: reviews-v1
---
# The prefix lacks its last slash, so this Mapping is alone in a group of its own.
apiVersion: getambassador.io/v3alpha1
kind: Mapping
metadata: {name: reviews-canary}
spec:
  hostname: "*"
  prefix: /reviews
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
