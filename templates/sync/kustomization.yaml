# The second object of gotk-sync.yaml: the folder that the cluster applies.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: "{{name}}"
  namespace: "{{namespace}}"
spec:
  interval: "{{interval}}"
  path: "{{path}}"
  prune: true
  sourceRef:
    kind: "{{source_kind}}"
    name: "{{source}}"
