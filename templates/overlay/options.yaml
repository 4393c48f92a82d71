# bowline/options.yaml: the options that cannot be read back from Flux's own files.
apiVersion: v1
kind: ConfigMap
metadata:
  name: bowline
  namespace: "{{namespace}}"
data:
  format: "1"
  options: "{{options}}"
  added: "{{added}}"
  patches: "{{patches}}"
  post-renderer: "{{post_renderer}}"
  sops-age-key: "{{has_age_key}}"
  sops-age-fallback: "{{shares_age_key}}"
  digests: "{{digests}}"
