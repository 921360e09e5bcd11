# The new image went into the main predictor, which restarts it and leaves nothing to compare.
apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata: {name: classifier}
spec:
  predictors:
    - name: main
      traffic: 100
      replicas: 3
      graph: {name: model, type: MODEL}
      componentSpecs:
        - spec:
            containers: [{name: model, image: "registry.example.com/classifier:2"}]
