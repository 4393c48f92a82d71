apiVersion: bowline/v1
provider: gitlab
hostname: WEB.example
ca-file: ../ca.crt
owner: acme
repository: fleet
name: prod
read-write-key: true
interval: 2m
sync-period: 7m
secret-name: git-login
components-extra: [image-reflector-controller, operator=operator.yaml]
registry: registry.example.com/flux
image-pull-secret: pull
network-policy: false
cluster-domain: corp.internal
log-level: debug
controller-arg: ["kustomize-controller:--requeue-dependency=5s", "operator:--verbose"]
feature-gates:
- {controller: helm-controller, name: OOMWatch, enabled: true}
node-selector: [pool=infra]
size: medium
multitenant: true
patch: [patch.yaml]
kustomization-override: overlay.yaml
sops-age-key-file: age.txt
sync-period-container: ["operator:manager"]
