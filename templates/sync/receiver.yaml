# bowline/receiver.yaml, for --webhook-url: makes the cluster fetch as soon as the host reports a push.
apiVersion: notification.toolkit.fluxcd.io/v1
kind: Receiver
metadata:
  name: "{{name}}"
  namespace: "{{namespace}}"
spec:
  type: "{{type}}"
  events: "{{events}}"
  secretRef:
    name: "{{name}}"
  resources:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    name: "{{source}}"
