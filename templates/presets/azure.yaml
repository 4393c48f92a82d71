# --workload-identity=CONTROLLER:azure:TENANT_ID/CLIENT_ID
- only: ["{{controller}}"]
  serviceAccount:
    metadata:
      annotations:
        azure.workload.identity/tenant-id: "{{tenant}}"
        azure.workload.identity/client-id: "{{client}}"
  deployment:
    metadata:
      labels:
        azure.workload.identity/use: "true"
    spec:
      template:
        metadata:
          labels:
            azure.workload.identity/use: "true"
          # A pod gets its identity when it starts, so the pod has to change too.
          annotations:
            bowline/azure-identity: "{{tenant}}/{{client}}"
