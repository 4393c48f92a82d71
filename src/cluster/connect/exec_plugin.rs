//! Runs a kubeconfig's exec plugin, such as `aws eks get-token`.

use std::process::Stdio;

use jiff::Timestamp;
use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::json;

use super::Credential;
use crate::cluster::transport::identity;
use crate::error::{Context, Error, Result};
use crate::net::readable_lines;
use crate::yaml;

pub struct ExecPlugin {
    command: String,
    config: ExecConfig,
    is_interactive: bool,
    /// The `ExecCredential` that tells the plugin what is wanted.
    request: String,
}

impl ExecPlugin {
    pub fn new(config: &ExecConfig, cluster: &ExecAuthCluster, has_terminal: bool) -> Result<Self> {
        let command = config.command.clone().ok_or_else(|| Error::new("its exec plugin has no `command`"))?;
        if config.interactive_mode == Some(ExecInteractiveMode::Always) && !has_terminal {
            return Err(Error::new("its exec plugin has `interactiveMode: Always`, and there is no terminal"));
        }
        let is_interactive = has_terminal && config.interactive_mode != Some(ExecInteractiveMode::Never);
        let mut request = json!({"apiVersion": config.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
        if config.provide_cluster_info {
            request["spec"]["cluster"] = json!(cluster);
        }
        Ok(Self { command, config: config.clone(), is_interactive, request: request.to_string() })
    }

    pub fn request(&self) -> &str {
        &self.request
    }

    /// The plugin is killed if this is dropped. Its output is a credential, so no error quotes it.
    pub async fn run(&self) -> Result<Credential> {
        let mut command = tokio::process::Command::new(&self.command);
        let variables = self.config.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
        command.args(self.config.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", &self.request);
        if !self.is_interactive {
            command.stdin(Stdio::null()).stderr(Stdio::piped());
        }
        tracing::debug!(command = self.command, "running the exec plugin");
        let child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().map_err(|cause| {
            Error::caused_by(cause)
                .within(format!("cannot start its exec plugin `{}`", self.command))
                .details(readable_lines(self.config.install_hint.as_deref().unwrap_or_default()))
        })?;
        let output = child.wait_with_output().await.context("cannot read from its exec plugin")?;
        let complaints = readable_lines(&String::from_utf8_lossy(&output.stderr));
        if !output.status.success() {
            return Err(Error::new(format!("its exec plugin failed ({})", output.status)).details(complaints));
        }
        read_answer(&String::from_utf8_lossy(&output.stdout)).map_err(|error| error.details(complaints))
    }
}

/// kubectl takes the answer as JSON or as YAML.
fn read_answer(output: &str) -> Result<Credential> {
    let answer = yaml::documents_as_text(output, "the output").ok().and_then(|mut all| all.pop()).unwrap_or_default();
    let field = |name: &str| answer["status"][name].as_str().filter(|text| !text.is_empty());
    let expires = field("expirationTimestamp").map(str::parse::<Timestamp>).transpose();
    let expires = expires.context("its exec plugin gave an invalid `expirationTimestamp`")?;
    let certificate = field("clientCertificateData").zip(field("clientKeyData"));
    let certificate =
        certificate.map(|(certificate, key)| identity(certificate.as_bytes(), key.as_bytes())).transpose()?;
    match field("token") {
        Some(token) => Ok(Credential { certificate, ..Credential::bearer(&token.into(), expires)? }),
        None if certificate.is_some() => Ok(Credential { header: None, certificate, expires }),
        None => Err(Error::new(
            "its exec plugin printed no `ExecCredential` with a token, or with a certificate and its key",
        )),
    }
}
