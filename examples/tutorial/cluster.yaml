# What the tutorial's practice cluster holds at the start: an ordinary service behind an Istio route.
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews}
spec:
  replicas: 4
  selector: {matchLabels: {app: reviews}}
  template:
    metadata: {labels: {app: reviews}}
    spec:
      containers: [{name: web, image: "registry.example.com/reviews:1.0"}]
---
apiVersion: v1
kind: Service
metadata: {name: reviews}
spec:
  selector: {app: reviews}
  ports: [{name: http, port: 80}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: reviews}
spec:
  hosts: [reviews]
  http: [{route: [{destination: {host: reviews}}]}]
---
# Steps of seconds, and tolerances so wide that seconds can decide them. Do not use these for a real service.
apiVersion: gavel.dev/v1alpha1
kind: RolloutPolicy
metadata: {name: practice}
spec:
  defaults:
    analysis: {interval: 2s, delay: 2s, warmup: 1s, minStepDuration: 3s}
    metrics:
      - {name: errors, type: ErrorRate, tolerance: {absolute: 10%}}
      - {name: 4xx, type: ErrorRate, codes: [4xx], tolerance: {absolute: 10%}}
      - {name: p50, type: Latency, quantile: 0.5, tolerance: {relative: 40%}}
      - {name: p99, type: Latency, quantile: 0.99, tolerance: {relative: 200%}}
