# --multitenant
# A tenant cannot refer to another namespace's sources, and gets no rights unless it names a ServiceAccount.
- except: [source-controller]
  args:
  - --no-cross-namespace-refs=true
- only: [kustomize-controller]
  args:
  - --no-remote-bases=true
- only: [kustomize-controller, helm-controller]
  args:
  - --default-service-account=default
# Flux's own Kustomizations still need the controller's rights.
- kustomization:
    serviceAccountName: kustomize-controller
