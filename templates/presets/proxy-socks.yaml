# --controller-proxy=socks5://HOST:PORT. Only a SOCKS proxy can also carry SSH.
- only: [source-controller, image-automation-controller]
  deployment:
    spec:
      template:
        spec:
          containers:
          - name: manager
            env:
            - name: ALL_PROXY
              value: "{{url}}"
