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
            # The kubelet fills in the address of the API server. The ranges and the name after it are where a node
            # hands out its cloud credentials, over plain HTTP.
            - name: NO_PROXY
              value: ".{{domain}}.,.{{domain}},.svc,localhost,127.0.0.1,$(KUBERNETES_SERVICE_HOST),169.254.0.0/16,fd00:ec2::/32,metadata.google.internal{{exceptions}}"
