# flux-system/kustomization.yaml in a new folder. After that it is the user's, and Bowline only adds missing entries.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- gotk-components.yaml
- gotk-sync.yaml
