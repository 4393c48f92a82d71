# The first object of gotk-sync.yaml: where the cluster fetches from.
# Once the file exists, Bowline changes only the fields that an option changes.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: "{{name}}"
  namespace: "{{namespace}}"
spec:
  interval: "{{interval}}"
  ref:
    branch: "{{branch}}"
  secretRef:
    name: "{{secret}}"
  url: "{{url}}"
