# Written by bowline. Change it with `bowline bootstrap`; edits here are overwritten.
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: bowline-operator
  namespace: flux-system
spec:
  interval: 7m0s
  path: ./clusters/prod/flux-system/bowline/operator
  prune: true
  retryInterval: 1m0s
  serviceAccountName: kustomize-controller
  sourceRef:
    kind: GitRepository
    name: flux-system
