# --node-selector
- deployment:
    spec:
      template:
        spec:
          nodeSelector: "{{labels}}"
