# Written by bowline. Change it with `bowline bootstrap`; edits here are overwritten.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --concurrent=5
  target:
    kind: Deployment
    name: kustomize-controller
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: kustomize-controller
    spec:
      template:
        spec:
          containers:
          - name: manager
            resources:
              limits:
                cpu: "1"
                memory: 1Gi
  target:
    kind: Deployment
    name: kustomize-controller
resources:
- options.yaml
