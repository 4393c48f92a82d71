# --size=medium
- only: [kustomize-controller, helm-controller]
  args:
  - --concurrent=10
  deployment:
    spec:
      template:
        spec:
          containers:
          - name: manager
            resources:
              limits:
                cpu: "2"
                memory: 2Gi
