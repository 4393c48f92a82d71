# --shards: the main controllers leave the objects of every shard alone.
- only: [source-controller, kustomize-controller, helm-controller]
  args:
  - "--watch-label-selector=!sharding.fluxcd.io/key"
