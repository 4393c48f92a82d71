# --size=small
- only: [kustomize-controller, helm-controller]
  args:
  - --concurrent=5
  deployment:
    spec:
      template:
        spec:
          containers:
          - name: manager
            resources:
              limits:
                cpu: "1"
                memory: 1Gi
