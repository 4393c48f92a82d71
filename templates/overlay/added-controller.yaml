# bowline/NAME/kustomization.yaml for an added controller.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crds.yaml
- manifests.yaml
patches: "{{patches}}"
images: "{{images}}"
