# --sops-age-key-file
- kustomization:
    decryption:
      provider: sops
      secretRef:
        name: "{{secret}}"
