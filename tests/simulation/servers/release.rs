//! A release of Flux in miniature, with just the kinds that the simulated controllers act on.

use std::path::Path;

const POLICIES: &str = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: allow-egress}}\n";
const RBAC: &str = "\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-reconciler}
roleRef: {name: cluster-admin}
subjects: [{kind: ServiceAccount, name: kustomize-controller, namespace: flux-system}]
";
const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: PLURAL.GROUP.toolkit.fluxcd.io
spec:
  group: GROUP.toolkit.fluxcd.io
  names: {kind: KIND, plural: PLURAL}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true}]
---
";
const CONTROLLER: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    spec:
      containers:
      - name: manager
        image: fluxcd/NAME:simulated
        args: [--log-level=info, --storage-adv-addr=x, --watch-all-namespaces, --events-addr=x]
";

/// Writes the folder that `--manifests` takes.
pub fn write_release(folder: &Path) {
    fs_err::create_dir(folder).unwrap();
    let write = |name: &str, text: &str| fs_err::write(folder.join(format!("{name}.yaml")), text).unwrap();
    write("policies", POLICIES);
    write("rbac", RBAC);
    for (group, kind) in [
        ("source", Some(("GitRepository", "gitrepositories"))),
        ("kustomize", Some(("Kustomization", "kustomizations"))),
        ("notification", Some(("Receiver", "receivers"))),
        ("helm", None),
        ("image-reflector", None),
    ] {
        let name = format!("{group}-controller");
        let crd =
            kind.map(|(kind, plural)| CRD.replace("GROUP", group).replace("KIND", kind).replace("PLURAL", plural));
        write(&name, &(crd.unwrap_or_default() + &CONTROLLER.replace("NAME", &name)));
    }
}
