apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: reviews}
spec:
  parentRefs: [{group: "", kind: Service, name: reviews}]
  rules:
    - backendRefs:
        - {group: inference.networking.k8s.io, kind: InferencePool, name: stable-pool}
        - {group: inference.networking.k8s.io, kind: InferencePool, name: next-pool, weight: 0}
---
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata: {name: stable-pool}
spec:
  selector: {matchLabels: {app: reviews, version: v1}}
  targetPorts: [{number: 8000}]
  endpointPickerRef: {name: picker, port: {number: 9002}}
---
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata: {name: next-pool}
spec:
  selector: {matchLabels: {app: reviews, version: v2}}
  targetPorts: [{number: 8000}]
  endpointPickerRef: {name: picker, port: {number: 9002}}
