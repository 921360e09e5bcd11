# A recommender judged on its mean reward. The server adds each reward, which may be
# negative, to model_reward_sum, and counts every one, zeros too, in model_reward_count.
apiVersion: gavel.dev/v1alpha1
kind: Experiment
metadata:
  name: recommender
spec:
  service: recommender
  baseline: {version: v1}
  canary: {version: v2}
  routing:
    istio: {virtualService: recommender}
  metrics:
    - name: errors
      type: ErrorRate
      tolerance: {absolute: 0.25%}
    - name: reward
      type: Mean
      better: Higher
      sum: model_reward_sum{namespace="{{ .Namespace }}",app="{{ .Service }}",version="{{ .Version }}"}
      count: model_reward_count{namespace="{{ .Namespace }}",app="{{ .Service }}",version="{{ .Version }}"}
      tolerance: {relative: 5%}
