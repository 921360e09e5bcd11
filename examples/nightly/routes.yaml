apiVersion: v1
kind: Service
metadata: {name: classifier}
spec:
  selector: {app: classifier}   # every version
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: classifier}
spec:
  host: classifier
  subsets:
    - {name: v1, labels: {version: v1}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: classifier}
spec:
  hosts: [classifier]
  http:
    - route:
        - destination: {host: classifier, subset: v1}
