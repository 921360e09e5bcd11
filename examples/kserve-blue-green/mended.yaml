# Both destinations are one gateway. The headers that they set tell them apart.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: classifier}
spec:
  hosts: [classifier]
  http:
    - name: blue
      match:
        - headers: {branch: {exact: blue}}
      rewrite: {uri: /v2/models/classifier/infer}
      route:
        - destination: {host: knative-local-gateway.istio-system.svc.cluster.local}
          headers:
            request:
              set: {Host: classifier-blue-predictor.models.svc.cluster.local}
    - name: green
      match:
        - headers: {branch: {exact: green}}
      rewrite: {uri: /v2/models/classifier/infer}
      route:
        - destination: {host: knative-local-gateway.istio-system.svc.cluster.local}
          headers:
            request:
              set: {Host: classifier-green-predictor.models.svc.cluster.local}
    - name: split
      rewrite: {uri: /v2/models/classifier/infer}
      route:
        - destination: {host: knative-local-gateway.istio-system.svc.cluster.local}
          headers:
            request:
              set: {branch: blue, Host: classifier-blue-predictor.models.svc.cluster.local}
          weight: 100
        - destination: {host: knative-local-gateway.istio-system.svc.cluster.local}
          headers:
            request:
              set: {branch: green, Host: classifier-green-predictor.models.svc.cluster.local}
          weight: 0
