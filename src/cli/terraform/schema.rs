//! The attributes of the provider and of its resource, made from the table of options.

use bowline::{Command, OptionId, Scope, ValueKind};

use super::protocol::{Attribute, Block, NESTING_SINGLE, NestedType, Schema};
use super::value::Value;

pub const RESOURCE: &str = "bowline_bootstrap";
/// Where and how to reach the Git host.
pub const PROVIDER_OPTIONS: [OptionId; 4] =
    [OptionId::Provider, OptionId::Hostname, OptionId::SshHostname, OptionId::CaFile];
/// These take text, as `file()` gives it. Other files are named by their path, which keeps keys out of the state.
pub const TEXT_OPTIONS: [OptionId; 2] = [OptionId::KustomizationOverride, OptionId::Patch];
/// Another name for `patch`, as in a config file.
pub const PATCHES: &str = "patches";
pub const DRIFT: &str = "drift";
pub const RESULTS: [(&str, &str); 3] = [
    ("revision", "The revision that the cluster ran after the last apply"),
    ("repository_url", "The URL that the cluster fetches from"),
    ("public_key", "The cluster's public SSH key after the last apply, if it has one"),
];

const TEXT: &str = r#""string""#;
const TEXTS: &str = r#"["list","string"]"#;
const SWITCH: &str = r#""bool""#;

pub fn name_of(option: OptionId) -> String {
    match option {
        // Terraform keeps the word `provider` for itself.
        OptionId::Provider => "git_host".to_owned(),
        OptionId::Context => "kubernetes.config_context".to_owned(),
        OptionId::Kubeconfig => "kubernetes.config_path".to_owned(),
        _ => option.spec().name.replace('-', "_"),
    }
}

/// Only a fleet has several names.
pub fn is_list(option: OptionId) -> bool {
    option.spec().is_list && option != OptionId::Name
}

pub fn resource_options() -> impl Iterator<Item = OptionId> {
    OptionId::all().filter(|option| {
        let spec = option.spec();
        spec.commands.iter().any(|command| matches!(command, Command::Bootstrap | Command::Uninstall))
            && spec.scope != Scope::Run
            && spec.group != OptionId::Kubeconfig.spec().group
            && !PROVIDER_OPTIONS.contains(option)
            && !matches!(option, OptionId::DryRun | OptionId::Only)
    })
}

pub fn provider() -> Schema {
    let token = secret("token", "The host's access token, or the password for `git`, in place of the usual variable");
    let attributes = PROVIDER_OPTIONS.into_iter().map(for_option).chain([token, kubernetes()]);
    Schema { block: Some(Block { attributes: attributes.collect(), description: "The Git host".to_owned() }) }
}

pub fn resource() -> Schema {
    let computed = |attribute| Attribute { optional: false, computed: true, ..attribute };
    let results = RESULTS.map(|(name, description)| computed(optional(name, TEXT, description)));
    let others = [
        optional(PATCHES, TEXTS, "Another name for `patch`"),
        kubernetes(),
        computed(optional(DRIFT, TEXTS, "What the next apply will repair on the host, in Git or in the cluster")),
    ];
    let attributes = resource_options().map(for_option).chain(results).chain(others).collect();
    Schema { block: Some(Block { attributes, description: "Flux on one cluster, and its folder in Git".to_owned() }) }
}

/// A resource with exactly today's attributes, so that a state from before an option was added still opens.
pub fn complete_resource(state: &Value) -> Value {
    complete(&resource().block.unwrap_or_default().attributes, state)
}

fn complete(attributes: &[Attribute], state: &Value) -> Value {
    let field = |attribute: &Attribute| match (&attribute.nested_type, state.get(&attribute.name)) {
        (Some(nested), value @ Value::Object(_)) => complete(&nested.attributes, value),
        (_, value) => value.clone(),
    };
    Value::Object(attributes.iter().map(|attribute| (attribute.name.clone(), field(attribute))).collect())
}

fn for_option(option: OptionId) -> Attribute {
    let json_type = match option.spec().kind {
        _ if is_list(option) => TEXTS,
        ValueKind::Switch => SWITCH,
        ValueKind::Number => r#""number""#,
        _ => TEXT,
    };
    Attribute {
        sensitive: option.spec().kind == ValueKind::Secret,
        ..optional(&name_of(option), json_type, option.spec().help)
    }
}

fn kubernetes() -> Attribute {
    let exec = vec![
        optional("api_version", TEXT, "The plugin's API version [default: client.authentication.k8s.io/v1beta1]"),
        optional("command", TEXT, "The program"),
        optional("args", TEXTS, "Its arguments"),
        Attribute { sensitive: true, ..optional("env", r#"["map","string"]"#, "More variables for it") },
    ];
    let attributes = vec![
        optional("config_path", TEXT, "The path of a kubeconfig"),
        optional("config_context", TEXT, "The context to use"),
        optional("host", TEXT, "The address of the API server, in place of a kubeconfig"),
        optional("cluster_ca_certificate", TEXT, "Its certificate authority, as PEM"),
        optional("tls_server_name", TEXT, "The name to expect in its certificate"),
        optional("insecure", SWITCH, "Do not check its certificate"),
        optional("proxy_url", TEXT, "A proxy to reach it through"),
        secret("token", "A bearer token"),
        optional("client_certificate", TEXT, "A client certificate, as PEM"),
        secret("client_key", "Its key, as PEM"),
        nested("exec", "A program that prints a credential", exec),
    ];
    nested("kubernetes", "How to reach the cluster; a resource's own wins over the provider's", attributes)
}

fn optional(name: &str, json_type: &str, description: &str) -> Attribute {
    Attribute {
        name: name.to_owned(),
        json_type: json_type.into(),
        description: description.to_owned(),
        optional: true,
        ..Attribute::default()
    }
}

fn secret(name: &str, description: &str) -> Attribute {
    Attribute { sensitive: true, ..optional(name, TEXT, description) }
}

fn nested(name: &str, description: &str, attributes: Vec<Attribute>) -> Attribute {
    Attribute {
        nested_type: Some(NestedType { attributes, nesting: NESTING_SINGLE }),
        ..optional(name, "", description)
    }
}
