# Written by bowline. Change it with `bowline bootstrap`; edits here are overwritten.
apiVersion: v1
data:
  added: operator
  format: "1"
  options: |
    apiVersion: bowline/v1
    controller-arg:
    - kustomize-controller:--requeue-dependency=5s
    - operator:--verbose
    feature-gates:
    - controller: helm-controller
      enabled: true
      name: OOMWatch
    node-selector:
    - pool=infra
    size: medium
    multitenant: true
    sync-period-container:
    - operator:manager
  patches: |
    - patch: |
        kind: Deployment
        metadata:
          name: helm-controller
        spec:
          minReadySeconds: 7
      target:
        kind: Deployment
        name: helm-controller
    - patch: |
        - op: add
          path: /spec/revisionHistoryLimit
          value: 3
      target:
        kind: Deployment
        name: operator
  sops-age-key: "true"
kind: ConfigMap
metadata:
  name: bowline
  namespace: flux-system
