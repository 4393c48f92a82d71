# Ours
resources:
- gotk-components.yaml
- gotk-sync.yaml
commonAnnotations: {team: platform}
