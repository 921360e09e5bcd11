apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: reviews}
spec:
  template:
    spec: {containers: [{image: "reviews:2"}]}
  traffic:
    - {revisionName: v1, percent: 100, tag: current}
    - {revisionName: v2, percent: 0, tag: candidate}
    - {latestRevision: true, percent: 0, tag: latest}
status: {latestReadyRevisionName: v2}
