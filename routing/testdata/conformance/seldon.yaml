apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata: {name: reviews}
spec:
  predictors:
    - name: v1
      traffic: 100
      replicas: 3
      graph: {name: model, type: MODEL}
      explainer: {type: AnchorTabular}
      componentSpecs:
        - spec: {containers: [{name: model, image: "reviews:1"}]}
    - name: v2
      traffic: 0
      graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "s3://models/reviews/2"}
