//! Turns the `kubernetes` attribute into the options that reach a cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use bowline::{Error, OptionId, Result, Settings};
use serde_json::json;

use super::schema::{KUBERNETES, KUBERNETES_LOGINS};
use super::value::Value;
use super::{options, secrets};

/// The attributes that say who logs in, as opposed to which cluster it is.
const LOGIN: [&str; 3] = ["token", "client_certificate", "client_key"];

const ONLY_WITH_HOST: [&str; 7] =
    ["cluster_ca_certificate", "tls_server_name", "insecure", "proxy_url", "client_certificate", "client_key", "exec"];

/// The `kubernetes` attribute that holds for a resource.
pub fn cluster_of<'a>(provider: &'a Value, resource: &'a Value) -> &'a Value {
    if resource.get(KUBERNETES).is_null() { provider.get(KUBERNETES) } else { resource.get(KUBERNETES) }
}

/// Whether the resource itself holds a login, which is then in the state.
pub fn has_own_login(resource: &Value) -> bool {
    LOGIN.iter().any(|name| !resource.get(KUBERNETES).get(name).is_null())
}

/// The planned resource with the values of the prior one's login, where both have the same kind of login.
pub fn with_login_of(prior: &Value, planned: &Value) -> Value {
    let (mut resource, mut cluster) = (planned.clone(), planned.get(KUBERNETES).clone());
    for name in LOGIN {
        if let (old @ Value::Text(_), Value::Text(_)) = (prior.get(KUBERNETES).get(name), cluster.get(name)) {
            cluster.set(name, old.clone());
        }
    }
    resource.set(KUBERNETES, cluster);
    resource
}

/// There is no default, since the current context could be any cluster.
pub fn add_to(settings: &mut Settings, provider: &Value, resource: &Value) -> Result<()> {
    let kubernetes = &with_current_login(provider, cluster_of(provider, resource))?;
    let text = |name| kubernetes.get(name).given_text();
    match (text("host"), text("config_path"), text("config_context")) {
        (Some(host), None, None) => {
            settings.set_content(OptionId::Kubeconfig, [kubeconfig(host, kubernetes)]).map(drop)
        }
        (None, None, None) => Err(Error::usage("no cluster is named")
            .hint("set `host`, `config_path` or `config_context` in `kubernetes`, in the resource or in the provider")),
        (None, path, context) => {
            // A module's variables often default to these.
            let is_set = |value: &Value| !matches!(value, Value::Null | Value::Bool(false)) && value.text() != Some("");
            if let Some(name) = ONLY_WITH_HOST.into_iter().find(|name| is_set(kubernetes.get(name))) {
                return Err(Error::usage(format!("`{name}` in `kubernetes` has no effect beside a kubeconfig"))
                    .hint("put it into the kubeconfig, or name the cluster with `host`"));
            }
            settings.set_list(OptionId::Kubeconfig, path)?.set_list(OptionId::Context, context)?;
            settings.set_list(OptionId::Token, text("token")).map(drop)
        }
        _ => Err(Error::usage("`kubernetes` has both a `host` and a kubeconfig").hint("keep one of the two")),
    }
}

/// The provider's login for this very server wins, since the one in a state may have expired.
fn with_current_login(provider: &Value, kubernetes: &Value) -> Result<Value> {
    let mut current = kubernetes.clone();
    let from_provider = provider.get(KUBERNETES_LOGINS).get(kubernetes.get("host").text().unwrap_or_default());
    if !from_provider.is_null() {
        LOGIN.iter().for_each(|name| current.set(name, from_provider.get(name).clone()));
        current.set("exec", Value::Null);
        return Ok(current);
    }
    for name in LOGIN {
        let write_only = secrets::write_only(name);
        match (kubernetes.get(name).given_text(), kubernetes.get(&write_only).given_text()) {
            (Some(_), Some(_)) => return Err(options::both_are_set(name, &write_only)),
            (None, Some(secret)) => current.set(name, Value::Text(secret.to_owned())),
            (_, None) => {}
        }
    }
    Ok(current)
}

fn kubeconfig(host: &str, kubernetes: &Value) -> String {
    let text = |name| kubernetes.get(name).given_text();
    let data = |name| text(name).map(|pem| BASE64_STANDARD.encode(pem));
    let exec = kubernetes.get("exec");
    let variables = match exec.get("env") {
        Value::Object(variables) => {
            variables.iter().map(|(name, value)| json!({"name": name, "value": value.text()})).collect()
        }
        _ => Vec::new(),
    };
    let api_version = exec.get("api_version").text().unwrap_or("client.authentication.k8s.io/v1beta1");
    let exec = exec.get("command").text().map(|command| json!({"apiVersion": api_version, "command": command, "args": exec.get("args").words(), "env": variables}));
    let name = host.rsplit("://").next();
    let config = json!({
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {
            "server": host,
            "certificate-authority-data": data("cluster_ca_certificate"),
            "tls-server-name": text("tls_server_name"),
            "insecure-skip-tls-verify": *kubernetes.get("insecure") == Value::Bool(true),
            "proxy-url": text("proxy_url"),
        }}],
        "users": [{"name": name, "user": {
            "token": text("token"),
            "client-certificate-data": data("client_certificate"),
            "client-key-data": data("client_key"),
            "exec": exec,
        }}],
    });
    config.to_string()
}
