# Asks `gavel serve` after each weight until it passes or fails the step. After
# 60 undecided answers the Rollout pauses. It needs Argo Rollouts 1.8 or later.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: gavel
spec:
  args:
    - {name: namespace, value: shop}
    - {name: service, value: reviews}
    - {name: steps, value: "10,30,70"}   # every setWeight of the Rollout
    - name: weight
    - name: baseline
    - name: canary
    - name: token
      valueFrom:
        secretKeyRef: {name: gavel-serve, key: token}
  metrics:
    - name: gavel
      interval: 30s
      count: 60
      inconclusiveLimit: 60
      failureLimit: 0
      consecutiveSuccessLimit: 1
      successCondition: result.outcome == "Pass"
      failureCondition: result.outcome == "Fail"
      provider:
        web:
          url: http://gavel-serve.gavel-system:8090/argo
          method: POST
          timeoutSeconds: 60
          headers:
            - {key: Authorization, value: "Bearer {{args.token}}"}
          jsonBody:
            namespace: "{{args.namespace}}"
            service: "{{args.service}}"
            steps: "{{args.steps}}"
            weight: "{{args.weight}}"
            baseline: "{{args.baseline}}"
            canary: "{{args.canary}}"
