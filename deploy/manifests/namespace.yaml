apiVersion: v1
kind: Namespace
metadata:
  name: gavel-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
