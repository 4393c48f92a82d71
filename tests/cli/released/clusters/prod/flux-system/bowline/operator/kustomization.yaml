# Written by bowline. Change it with `bowline bootstrap`; edits here are overwritten.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
patches:
- patch: |
    - op: test
      path: /spec/template/spec/containers/0/name
      value: manager
    - op: add
      path: /spec/template/spec/containers/0/args
      value: []
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --sync-period=7m0s
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --verbose
  target:
    kind: Deployment
    name: operator
    namespace: default
- patch: |
    - op: add
      path: /spec/revisionHistoryLimit
      value: 3
  target:
    kind: Deployment
    name: operator
resources:
- crds.yaml
- manifests.yaml
