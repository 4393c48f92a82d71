# --openshift
# The restricted policy assigns the user, the group and the seccomp profile, and refuses a pod that picks its own.
- deployment:
    spec:
      template:
        spec:
          securityContext: null
          containers:
          - name: manager
            securityContext:
              runAsUser: null
              seccompProfile: null
# OpenShift keeps these labels in step with its own policy.
- patches:
  - target:
      kind: Namespace
      name: "{{namespace}}"
    patch:
    - op: remove
      path: /metadata/labels/pod-security.kubernetes.io~1warn
    - op: remove
      path: /metadata/labels/pod-security.kubernetes.io~1warn-version
