apiVersion: kustomize.config.k8s.io/v1beta1
components:
- bowline
kind: Kustomization
resources:
- gotk-components.yaml
- gotk-sync.yaml
