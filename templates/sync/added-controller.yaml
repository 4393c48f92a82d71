# An entry of bowline/added-controllers.yaml. Each added controller has a Kustomization of its own, so that a fault in
# it cannot stop Flux from updating itself.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: "{{name}}"
  namespace: "{{namespace}}"
spec:
  interval: "{{interval}}"
  # The controller may need something that the root Kustomization has yet to install.
  retryInterval: 1m0s
  path: "{{path}}"
  prune: true
  sourceRef:
    kind: "{{source_kind}}"
    name: "{{source}}"
