# Written by bowline. Change it with `bowline bootstrap`; edits here are overwritten.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: source-controller
    spec:
      template:
        spec:
          nodeSelector:
            pool: infra
  target:
    kind: Deployment
    name: source-controller
- patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --concurrent=10
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --no-cross-namespace-refs=true
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --no-remote-bases=true
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --default-service-account=default
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --requeue-dependency=5s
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
                cpu: "2"
                memory: 2Gi
          nodeSelector:
            pool: infra
  target:
    kind: Deployment
    name: kustomize-controller
- patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --concurrent=10
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --no-cross-namespace-refs=true
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --default-service-account=default
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --feature-gates=OOMWatch=true
  target:
    kind: Deployment
    name: helm-controller
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: helm-controller
    spec:
      template:
        spec:
          containers:
          - name: manager
            resources:
              limits:
                cpu: "2"
                memory: 2Gi
          nodeSelector:
            pool: infra
  target:
    kind: Deployment
    name: helm-controller
- patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --no-cross-namespace-refs=true
  target:
    kind: Deployment
    name: notification-controller
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: notification-controller
    spec:
      template:
        spec:
          nodeSelector:
            pool: infra
  target:
    kind: Deployment
    name: notification-controller
- patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --no-cross-namespace-refs=true
  target:
    kind: Deployment
    name: image-reflector-controller
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: image-reflector-controller
    spec:
      template:
        spec:
          nodeSelector:
            pool: infra
  target:
    kind: Deployment
    name: image-reflector-controller
- patch: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: flux-system
    spec:
      decryption:
        provider: sops
        secretRef:
          name: sops-age
      serviceAccountName: kustomize-controller
  target:
    kind: Kustomization
    name: flux-system
- patch: |
    kind: Deployment
    metadata:
      name: helm-controller
    spec:
      minReadySeconds: 7
  target:
    kind: Deployment
    name: helm-controller
resources:
- options.yaml
- added-controllers.yaml
