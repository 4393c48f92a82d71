apiVersion: bowline/v1
provider: gitlab
hostname: WEB.example
ca-file: ../ca.crt
owner: acme
repository: fleet
name: edge
token-auth: true
components: [source-controller, kustomize-controller]
toleration-keys: [infra, example.com/spot]
watch-all-namespaces: false
recurse-submodules: true
sparse-checkout: [clusters/edge]
size: small
post-renderer: ./renderer
