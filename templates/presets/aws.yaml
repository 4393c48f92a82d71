# --workload-identity=CONTROLLER:aws:ROLE_ARN
- only: ["{{controller}}"]
  serviceAccount:
    metadata:
      annotations:
        eks.amazonaws.com/role-arn: "{{role}}"
  # A pod gets its identity when it starts, so the pod has to change too.
  deployment:
    spec:
      template:
        metadata:
          annotations:
            bowline/aws-identity: "{{role}}"
