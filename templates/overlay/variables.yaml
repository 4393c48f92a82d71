# bowline/cluster-vars.yaml, for --var and --var-file.
apiVersion: v1
kind: ConfigMap
metadata:
  name: "{{name}}"
  namespace: "{{namespace}}"
  annotations:
    # A value that holds a reference to a variable stays as it was given.
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    reconcile.fluxcd.io/watch: "{{watch}}"
data: "{{variables}}"
