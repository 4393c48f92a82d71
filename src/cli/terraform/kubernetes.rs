//! Turns the `kubernetes` attribute into the options that reach a cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use bowline::{Error, OptionId, Result, Settings};
use serde_json::json;

use super::value::Value;

/// The attributes that say who logs in, as opposed to which cluster it is.
pub const LOGIN: [&str; 3] = ["token", "client_certificate", "client_key"];

const ONLY_WITH_HOST: [&str; 7] =
    ["cluster_ca_certificate", "tls_server_name", "insecure", "proxy_url", "client_certificate", "client_key", "exec"];

/// There is no default, since the current context could be any cluster.
pub fn add_to(settings: &mut Settings, kubernetes: &Value) -> Result<()> {
    let text = |name| kubernetes.get(name).text().filter(|text| !text.is_empty());
    match (text("host"), text("config_path"), text("config_context")) {
        (Some(host), None, None) => {
            settings.set_content(OptionId::Kubeconfig, [kubeconfig(host, kubernetes)]).map(drop)
        }
        (None, None, None) => Err(Error::usage("no cluster is named")
            .hint("set `host`, `config_path` or `config_context` in `kubernetes`, in the resource or in the provider")),
        (None, path, context) => {
            if let Some(name) = ONLY_WITH_HOST.into_iter().find(|name| !kubernetes.get(name).is_null()) {
                return Err(Error::usage(format!("`{name}` in `kubernetes` has no effect beside a kubeconfig"))
                    .hint("put it into the kubeconfig, or name the cluster with `host`"));
            }
            settings.set_list(OptionId::Kubeconfig, path)?.set_list(OptionId::Context, context)?;
            settings.set_list(OptionId::Token, text("token")).map(drop)
        }
        _ => Err(Error::usage("`kubernetes` has both a `host` and a kubeconfig").hint("keep one of the two")),
    }
}

fn kubeconfig(host: &str, kubernetes: &Value) -> String {
    let text = |name| kubernetes.get(name).text().filter(|text| !text.is_empty());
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
