# --controller-proxy and --controller-no-proxy
- deployment:
    spec:
      template:
        spec:
          containers:
          - name: manager
            env:
            - name: HTTPS_PROXY
              value: "{{url}}"
            - name: HTTP_PROXY
              value: "{{url}}"
            # The kubelet fills in the address of the API server.
            - name: NO_PROXY
              value: ".{{domain}}.,.{{domain}},.svc,localhost,127.0.0.1,$(KUBERNETES_SERVICE_HOST){{exceptions}}"
