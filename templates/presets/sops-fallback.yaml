# --sops-age-key-file: the key for each Kustomization that asks for SOPS and names no Secret of its own.
- only: [kustomize-controller]
  args:
  - "--sops-age-secret={{secret}}"
