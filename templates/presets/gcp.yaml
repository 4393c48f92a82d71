# --workload-identity=CONTROLLER:gcp:EMAIL
- only: ["{{controller}}"]
  serviceAccount:
    metadata:
      annotations:
        iam.gke.io/gcp-service-account: "{{account}}"
  # A pod keeps the token of its old identity, so the pod has to change too.
  deployment:
    spec:
      template:
        metadata:
          annotations:
            bowline/gcp-identity: "{{account}}"
