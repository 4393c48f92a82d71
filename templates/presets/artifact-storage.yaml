# --artifact-storage. Each shard's source-controller gets a claim of its own.
- only: [source-controller]
  objects:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: "{{deployment}}-artifacts"
      namespace: "{{namespace}}"
      labels:
        app.kubernetes.io/instance: "{{namespace}}"
        app.kubernetes.io/part-of: flux
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: "{{class}}"
      resources:
        requests:
          storage: "{{size}}"
  deployment:
    spec:
      template:
        spec:
          volumes:
          - name: data
            emptyDir: null
            persistentVolumeClaim:
              claimName: "{{deployment}}-artifacts"
