# `gavel serve`, at the address that the Argo Rollouts and Flagger examples call.
# Set the image and the address of Prometheus. It needs no access to the cluster.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gavel-serve, namespace: gavel-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: gavel-serve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gavel-serve}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: gavel
          image: registry.example.com/gavel:0.1.0
          args: [serve, "--listen=:8090", --output=json]
          env:
            - {name: GAVEL_PROMETHEUS_URL, value: "http://prometheus.example:9090"}
            - name: GAVEL_SERVE_TOKEN
              valueFrom:
                secretKeyRef: {name: gavel-serve, key: token}
          ports: [{name: http, containerPort: 8090}]
          readinessProbe: {httpGet: {path: /healthz, port: http}}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata: {name: gavel-serve, namespace: gavel-system}
spec:
  selector: {app.kubernetes.io/name: gavel-serve}
  ports: [{name: http, port: 8090, targetPort: http}]
