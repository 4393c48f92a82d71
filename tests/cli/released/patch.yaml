kind: Deployment
metadata: {name: helm-controller}
spec: {minReadySeconds: 7}
---
target: {kind: Deployment, name: operator}
patch: |
  - {op: add, path: /spec/revisionHistoryLimit, value: 3}
