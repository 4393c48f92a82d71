# bowline/kustomization.yaml: the presets, followed by the user's --patch files.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: "{{resources}}"
patches: "{{patches}}"
images: "{{images}}"
