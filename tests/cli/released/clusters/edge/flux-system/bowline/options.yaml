# Written by bowline. Change it with `bowline bootstrap`; edits here are overwritten.
apiVersion: v1
data:
  format: "1"
  options: |
    apiVersion: bowline/v1
    components-extra: []
    components:
    - source-controller
    - kustomize-controller
    registry: ghcr.io/fluxcd
    image-pull-secret: ""
    toleration-keys:
    - infra
    - example.com/spot
    watch-all-namespaces: false
    network-policy: true
    cluster-domain: cluster.local
    log-level: info
    size: small
  post-renderer: renderer
kind: ConfigMap
metadata:
  name: bowline
  namespace: flux-system
