# --size=large
- only: [kustomize-controller, helm-controller]
  args:
  - --concurrent=20
  deployment:
    spec:
      template:
        spec:
          containers:
          - name: manager
            resources:
              limits:
                cpu: "3"
                memory: 3Gi
