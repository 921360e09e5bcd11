# The strategy of a Rollout that Gavel judges. Its selector and pod template stay as they are.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: reviews
spec:
  strategy:
    canary:
      trafficRouting:
        istio:
          virtualService: {name: reviews}
          destinationRule: {name: reviews, stableSubsetName: stable, canarySubsetName: canary}
      steps:
        - setWeight: 10
        - analysis:
            templates: [{templateName: gavel}]
            args:
              - {name: weight, value: "10"}
              - {name: baseline, valueFrom: {podTemplateHashValue: Stable}}
              - {name: canary, valueFrom: {podTemplateHashValue: Latest}}
        - setWeight: 30
        - analysis:
            templates: [{templateName: gavel}]
            args:
              - {name: weight, value: "30"}
              - {name: baseline, valueFrom: {podTemplateHashValue: Stable}}
              - {name: canary, valueFrom: {podTemplateHashValue: Latest}}
        - setWeight: 70
        - analysis:
            templates: [{templateName: gavel}]
            args:
              - {name: weight, value: "70"}
              - {name: baseline, valueFrom: {podTemplateHashValue: Stable}}
              - {name: canary, valueFrom: {podTemplateHashValue: Latest}}
