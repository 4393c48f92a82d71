# The first object of gotk-sync.yaml with --sync-from, in the place of the GitRepository.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: "{{name}}"
  namespace: "{{namespace}}"
spec:
  interval: "{{interval}}"
  ref:
    tag: "{{tag}}"
  url: "{{url}}"
