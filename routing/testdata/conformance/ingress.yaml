apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: reviews
  annotations: {nginx.ingress.kubernetes.io/proxy-read-timeout: "5"}
spec:
  ingressClassName: nginx
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /reviews, pathType: Prefix, backend: {service: {name: reviews-stable, port: {number: 80}}}}
          - {path: /, pathType: Prefix, backend: {service: {name: legacy, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: reviews-next
  annotations: {nginx.ingress.kubernetes.io/canary: "true", nginx.ingress.kubernetes.io/canary-weight: "0"}
spec:
  ingressClassName: nginx
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /reviews, pathType: Prefix, backend: {service: {name: reviews-next, port: {number: 80}}}}
