# One InferenceService a model. KServe makes the Services classifier-v1-predictor and classifier-v2-predictor.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: classifier-v1
  annotations: {serving.kserve.io/deploymentMode: Standard}
spec:
  predictor:
    labels: {model: classifier, version: v1}
    model:
      modelFormat: {name: sklearn}
      args: [--model_name=classifier]
      storageUri: s3://models/classifier/1
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: classifier-v2
  annotations: {serving.kserve.io/deploymentMode: Standard}
spec:
  predictor:
    labels: {model: classifier, version: v2}
    model:
      modelFormat: {name: sklearn}
      args: [--model_name=classifier]
      storageUri: s3://models/classifier/2
---
# The name that callers address.
apiVersion: v1
kind: Service
metadata: {name: classifier}
spec:
  selector: {model: classifier}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: classifier}
spec:
  hosts: [classifier]
  http:
    - route:
        - destination: {host: classifier-v1-predictor}
          weight: 100
        - destination: {host: classifier-v2-predictor}
          weight: 0
