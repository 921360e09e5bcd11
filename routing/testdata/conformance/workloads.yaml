apiVersion: v1
kind: Service
metadata: {name: reviews}
spec: {clusterIP: None, selector: {app: reviews}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: reviews-stable}
spec: {clusterIP: None, selector: {app: reviews, version: v1}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: reviews-next}
spec: {clusterIP: None, selector: {app: reviews, version: v2}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews-v1}
spec:
  selector: {matchLabels: {app: reviews, version: v1}}
  template:
    metadata: {labels: {app: reviews, version: v1}}
    spec: {containers: [{name: server, image: "reviews:1"}]}
status: {replicas: 3, readyReplicas: 3}
