apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: reviews
  annotations: {serving.kserve.io/deploymentMode: Standard}
spec:
  predictor:
    name: v1
    minReplicas: 2
    model: {name: kserve-container, modelFormat: {name: sklearn}, storageUri: "s3://models/reviews/1"}
  canary:
    - trafficPercent: 0
      predictor:
        name: v2
        minReplicas: 2
        model: {name: kserve-container, modelFormat: {name: sklearn}, storageUri: "s3://models/reviews/2"}
