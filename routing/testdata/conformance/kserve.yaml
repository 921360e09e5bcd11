apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: reviews}
spec:
  predictor:
    canaryTrafficPercent: 0
    minReplicas: 1
    model: {modelFormat: {name: sklearn}, storageUri: "s3://models/reviews/2"}
status:
  components:
    predictor: {latestCreatedRevision: v2, latestReadyRevision: v2, latestRolledoutRevision: v1}
