# Standard mode ignores canaryTrafficPercent: the second model gets everything.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: classifier
  annotations: {serving.kserve.io/deploymentMode: Standard}
spec:
  predictor:
    canaryTrafficPercent: 10
    model:
      modelFormat: {name: sklearn}
      args: [--model_name=classifier]
      storageUri: s3://models/classifier/2
