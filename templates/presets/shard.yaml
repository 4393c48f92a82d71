# --shards: what sets each shard's copy of a controller apart.
- args:
  - "--watch-label-selector=sharding.fluxcd.io/key={{shard}}"
