//! The attributes of the provider and of its resource, made from the table of options.

use bowline::{Command, OptionId, Scope, ValueKind};

use super::protocol::{Attribute, Block, NESTING_MAP, NESTING_SINGLE, NestedType, Schema};
use super::secrets;
use super::value::Value;

pub const RESOURCE: &str = "bowline_bootstrap";
/// Where and how to reach the Git host.
pub const PROVIDER_OPTIONS: [OptionId; 4] =
    [OptionId::Provider, OptionId::Hostname, OptionId::SshHostname, OptionId::CaFile];
/// These take text, as `file()` gives it. Other files are named by their path, which keeps keys out of the state.
pub const TEXT_OPTIONS: [OptionId; 2] = [OptionId::KustomizationOverride, OptionId::Patch];
/// Another name for `patch`, as in a config file.
pub const PATCHES: &str = "patches";
pub const KUBERNETES: &str = "kubernetes";
pub const KUBERNETES_LOGINS: &str = "kubernetes_logins";
pub const DRIFT: &str = "drift";
pub const RESULTS: [(&str, &str); 3] = [
    ("revision", "The revision that the cluster ran after the last apply"),
    ("repository_url", "The URL that the cluster fetches from"),
    ("public_key", "The cluster's public SSH key after the last apply, if it has one"),
];

const TEXT: &str = r#""string""#;
const TEXTS: &str = r#"["list","string"]"#;
const TEXTS_BY_NAME: &str = r#"["map","string"]"#;
const SWITCH: &str = r#""bool""#;

/// The attribute that sets an option, if there is one.
pub fn attribute_of(option: OptionId) -> Option<String> {
    let in_kubernetes = match option {
        OptionId::Kubeconfig => "config_path",
        OptionId::Context => "config_context",
        OptionId::Server => "host",
        OptionId::Token => "token",
        OptionId::CertificateAuthority => "cluster_ca_certificate",
        OptionId::ClientCertificate => "client_certificate",
        OptionId::ClientKey => "client_key",
        OptionId::TlsServerName => "tls_server_name",
        OptionId::InsecureSkipTlsVerify => "insecure",
        _ if PROVIDER_OPTIONS.contains(&option) || is_resource_option(option) => return Some(name_of(option)),
        _ => return None,
    };
    Some(format!("{KUBERNETES}.{in_kubernetes}"))
}

/// The name of an option of the provider or of the resource.
pub fn name_of(option: OptionId) -> String {
    match option {
        // Terraform keeps the word `provider` for itself.
        OptionId::Provider => "git_host".to_owned(),
        _ => option.spec().name.replace('-', "_"),
    }
}

/// Only a fleet has several names.
pub fn is_list(option: OptionId) -> bool {
    option.spec().is_list && option != OptionId::Name
}

pub fn resource_options() -> impl Iterator<Item = OptionId> {
    OptionId::all().filter(|option| is_resource_option(*option))
}

fn is_resource_option(option: OptionId) -> bool {
    let spec = option.spec();
    spec.commands.iter().any(|command| matches!(command, Command::Bootstrap | Command::Uninstall))
        && (spec.scope != Scope::Run || option == OptionId::Exact)
        && spec.group != OptionId::Kubeconfig.spec().group
        && !PROVIDER_OPTIONS.contains(&option)
        && !matches!(option, OptionId::DryRun | OptionId::Only)
}

pub fn provider() -> Schema {
    let logins = Attribute {
        nested_type: Some(NestedType { attributes: login(), nesting: NESTING_MAP }),
        ..optional(KUBERNETES_LOGINS, "", "Logins by the `host` of each cluster, in place of those in the resources")
    };
    let others = [
        secret("token", "The host's access token, or the password for `git`, in place of the usual variable"),
        kubernetes(Vec::new()),
        logins,
    ];
    let secrets = secrets::of_provider().map(|option| secret(&secrets::name_of(option), &secrets::help(option)));
    let attributes = PROVIDER_OPTIONS.into_iter().map(for_option).chain(secrets).chain(others).collect();
    Schema { block: Some(Block { attributes, description: "The Git host, and logins".to_owned() }) }
}

pub fn resource() -> Schema {
    let computed = |attribute| Attribute { optional: false, computed: true, ..attribute };
    let results = RESULTS.map(|(name, description)| computed(optional(name, TEXT, description)));
    let others = [
        optional(PATCHES, TEXTS, "Another name for `patch`"),
        Attribute {
            json_type: TEXTS_BY_NAME.into(),
            ..write_only(secrets::ENTRIES, "Values for Secrets in the cluster, by [NAMESPACE/]NAME:KEY")
        },
        kubernetes(vec![
            write_only("token", "A bearer token"),
            write_only("client_key", "The certificate's key, as PEM"),
        ]),
        computed(optional(DRIFT, TEXTS, "What the next apply will repair on the host, in Git or in the cluster")),
    ];
    let secrets = secrets::all().map(|option| write_only(&secrets::name_of(option), &secrets::help(option)));
    let attributes = resource_options().map(for_option).chain(secrets).chain(results).chain(others).collect();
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

/// The resource with the write-only values of `config`, which are in no plan and in no state.
pub fn with_write_only(state: &Value, config: &Value) -> Value {
    copy_write_only(&resource().block.unwrap_or_default().attributes, state, config)
}

pub fn without_write_only(config: &Value) -> Value {
    with_write_only(config, &Value::Null)
}

pub fn has_write_only(config: &Value) -> bool {
    without_write_only(config) != *config
}

fn copy_write_only(attributes: &[Attribute], state: &Value, config: &Value) -> Value {
    let mut merged = state.clone();
    for Attribute { name, nested_type, write_only, .. } in attributes {
        if *write_only {
            merged.set(name, config.get(name).clone());
        } else if let Some(nested) = nested_type {
            merged.set(name, copy_write_only(&nested.attributes, state.get(name), config.get(name)));
        }
    }
    merged
}

fn for_option(option: OptionId) -> Attribute {
    let json_type = match option.spec().kind {
        _ if is_list(option) => TEXTS,
        ValueKind::Switch => SWITCH,
        ValueKind::Number => r#""number""#,
        _ => TEXT,
    };
    let description = match option {
        OptionId::Exact => "Also reset the options that were installed before this resource, and that it leaves out",
        _ => option.spec().help,
    };
    Attribute {
        sensitive: option.spec().kind == ValueKind::Secret,
        ..optional(&name_of(option), json_type, description)
    }
}

fn kubernetes(more: Vec<Attribute>) -> Attribute {
    let exec = vec![
        optional("api_version", TEXT, "The plugin's API version [default: client.authentication.k8s.io/v1beta1]"),
        optional("command", TEXT, "The program"),
        optional("args", TEXTS, "Its arguments"),
        Attribute { sensitive: true, ..optional("env", TEXTS_BY_NAME, "More variables for it") },
    ];
    let cluster = vec![
        optional("config_path", TEXT, "The path of a kubeconfig"),
        optional("config_context", TEXT, "The context to use"),
        optional("host", TEXT, "The address of the API server, in place of a kubeconfig"),
        optional("cluster_ca_certificate", TEXT, "Its certificate authority, as PEM"),
        optional("tls_server_name", TEXT, "The name to expect in its certificate"),
        optional("insecure", SWITCH, "Do not check its certificate"),
        optional("proxy_url", TEXT, "A proxy to reach it through"),
        nested("exec", "A program that prints a credential", exec),
    ];
    let description = "How to reach the cluster; a resource's own wins over the provider's";
    nested(KUBERNETES, description, [cluster, login(), more].concat())
}

fn login() -> Vec<Attribute> {
    vec![
        secret("token", "A bearer token"),
        optional("client_certificate", TEXT, "A client certificate, as PEM"),
        secret("client_key", "The certificate's key, as PEM"),
    ]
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

fn write_only(name: &str, description: &str) -> Attribute {
    Attribute { write_only: true, ..secret(&secrets::write_only(name), description) }
}

fn nested(name: &str, description: &str, attributes: Vec<Attribute>) -> Attribute {
    Attribute {
        nested_type: Some(NestedType { attributes, nesting: NESTING_SINGLE }),
        ..optional(name, "", description)
    }
}
