//! Files for a repository in Flux's usual layout: a cluster's folder holds Kustomizations, which name the folders to apply.

/// A Kustomization for the folder of the same name. `more` holds further lines of its spec.
pub fn kustomization(name: &str, more: &str) -> String {
    let more: String = more.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n  name: {name}\n  namespace: flux-system\n\
         spec:\n  interval: 10m\n  path: ./{name}\n  prune: true\n  sourceRef: {{kind: GitRepository, name: flux-system}}\n{more}"
    )
}

/// A ConfigMap whose `data` is this YAML mapping.
pub fn config_map(namespace: &str, name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  namespace: {namespace}\ndata: {data}\n")
}

/// Kustomizations of `clusters/prod` that each depend on the one before, and each apply a ConfigMap of their own name.
pub fn chain(names: &[&str]) -> Vec<(String, String)> {
    let files = |(at, name): (usize, &&str)| {
        let depends_on = at.checked_sub(1).map(|before| format!("dependsOn: [{{name: {}}}]", names[before]));
        [
            (format!("clusters/prod/{name}.yaml"), kustomization(name, &depends_on.unwrap_or_default())),
            (format!("{name}/settings.yaml"), config_map("default", name, "{}")),
        ]
    };
    names.iter().enumerate().flat_map(files).collect()
}
