//! Installs a chart with the real `helm`, under the name by which helm-controller will find the release.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{ProcessGroup, Programs};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::flux::{Access, Chart, ChartInstall};

/// The variables with which the user's environment would send helm elsewhere, or make it print the values.
const OVERRIDING_VARIABLES: [&str; 4] = ["HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER", "HELM_DEBUG"];
/// A shorter value is more likely a word of helm's message than a secret.
const SHORTEST_HIDDEN_VALUE: usize = 4;
const STDERR_LINES_SHOWN: usize = 12;

/// A folder that only this user can read, with the files that hold credentials, and the arguments that name them.
struct Workspace {
    folder: tempfile::TempDir,
    /// The arguments of every command.
    common: Vec<OsString>,
    /// How to get the chart, ending with its name.
    chart: Vec<OsString>,
    has_index: bool,
}

impl Programs {
    pub fn helm_for(&self, install: &ChartInstall) -> Result<&Path> {
        self.helm.as_deref().ok_or_else(|| {
            Error::refused(format!("installing {} first needs `helm`, which is not on PATH", install.release.id()))
                .hint("install Helm 3.17 or later")
        })
    }

    /// Installs the release, or upgrades what an interrupted run left. It does not wait for the pods.
    ///
    /// Helm records the release in the namespace of its objects.
    pub async fn install_chart(&self, install: &ChartInstall, kubeconfig: SecretString) -> Result<()> {
        let (helm, chart) = (self.helm_for(install)?, install.chart.clone());
        let workspace = tokio::task::spawn_blocking(move || Workspace::new(&chart, &kubeconfig));
        let workspace = workspace.await.context("cannot prepare helm's files")?.context("cannot write helm's files")?;
        if workspace.has_index {
            self.run_helm(helm, &workspace, ["repo", "update"].map(OsString::from).into(), install, "").await?;
        }
        let (release, options) = (&install.release, &install.release.spec.install);
        let switches = [
            ("--take-ownership", !options.disable_take_ownership),
            ("--no-hooks", options.disable_hooks),
            ("--disable-openapi-validation", options.disable_open_api_validation),
            ("--skip-schema-validation", options.disable_schema_validation),
            ("--skip-crds", options.skip_crds || options.crds.as_deref() == Some("Skip")),
        ];
        let mut arguments: Vec<OsString> = ["upgrade", "--install", "--values=-"].map(OsString::from).into();
        arguments.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(switch, _)| switch.into()));
        arguments.push(format!("--namespace={}", release.target_namespace()).into());
        let (chart, how) = workspace.chart.split_last().expect("the chart has a name");
        arguments.extend(how.iter().cloned().chain(["--".into(), release.release_name().into(), chart.clone()]));
        let values = if install.values.is_null() { "{}".to_owned() } else { install.values.to_string() };
        self.run_helm(helm, &workspace, arguments, install, &values).await
    }

    /// What helm prints on success is dropped, since a chart's notes may quote its values.
    async fn run_helm(
        &self,
        helm: &Path,
        workspace: &Workspace,
        arguments: Vec<OsString>,
        install: &ChartInstall,
        input: &str,
    ) -> Result<()> {
        let mut command = tokio::process::Command::from(self.command(helm));
        for (name, _) in &self.environment {
            if OVERRIDING_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                command.env_remove(name);
            }
        }
        command.args(&workspace.common).args(arguments).current_dir(workspace.folder.path());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().context(format!("cannot run `{}`", helm.display()))?;
        let (group, mut stdin) = (ProcessGroup(child.id()), child.stdin.take().expect("stdin is piped"));
        // helm may stop reading; its exit status tells whether that is a failure.
        let feed = async move { drop(stdin.write_all(input.as_bytes()).await) };
        let output = tokio::join!(feed, child.wait_with_output()).1.context("cannot wait for helm")?;
        group.has_exited();
        if output.status.success() { Ok(()) } else { Err(failure(install, &String::from_utf8_lossy(&output.stderr))) }
    }
}

impl Workspace {
    fn new(chart: &Chart, kubeconfig: &SecretString) -> std::io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("bowline-helm-").tempdir()?;
        let mut workspace = Self { folder, common: Vec::new(), chart: Vec::new(), has_index: false };
        workspace.common.push(workspace.file_flag("--kubeconfig", kubeconfig.expose_secret())?);
        match chart {
            Chart::Files(files) => {
                for (path, content) in files {
                    workspace.write(&format!("chart/{path}"), content)?;
                }
                workspace.chart.push("./chart".into());
            }
            Chart::Remote { url, name, version, access } => {
                if !version.is_empty() {
                    workspace.chart.push(format!("--version={version}").into());
                }
                match url.strip_prefix("oci://") {
                    Some(address) => workspace.add_registry(address.trim_end_matches('/'), name, access)?,
                    None => workspace.add_repository(url, name, access)?,
                }
            }
        }
        Ok(workspace)
    }

    /// The login goes into a list of repositories of our own, since arguments are there for every user to see.
    fn add_repository(&mut self, url: &str, name: &str, access: &Access) -> std::io::Result<()> {
        let mut repository = json!({
            "name": "source", "url": url, "pass_credentials_all": access.passes_credentials,
            "username": access.entry("username"), "password": access.entry("password"),
        });
        for (field, entry) in [("caFile", "ca.crt"), ("certFile", "tls.crt"), ("keyFile", "tls.key")] {
            if let Some(pem) = access.entry(entry).or(access.entry(field)) {
                repository[field] = json!(self.write(entry, pem)?.display().to_string());
            }
        }
        let list = self.file_flag("--repository-config", json!({"repositories": [repository]}).to_string())?;
        self.common.extend([list, "--repository-cache=cache".into()]);
        self.chart.push(format!("source/{name}").into());
        self.has_index = true;
        Ok(())
    }

    /// Without a Secret, the user's own `helm registry login` serves, as it must for a registry that wants a cloud's identity.
    fn add_registry(&mut self, address: &str, name: &str, access: &Access) -> std::io::Result<()> {
        let host = address.split('/').next().unwrap_or_default();
        let login = access.entry("username").zip(access.entry("password"));
        let login = login.map(|(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}")));
        let logins = login.map(|login| json!({"auths": {host: {"auth": login}}}).to_string());
        if let Some(logins) = access.entry(".dockerconfigjson").or(logins.as_deref()) {
            self.common.push(self.file_flag("--registry-config", logins)?);
        }
        for (flag, entry) in [("--ca-file", "ca.crt"), ("--cert-file", "tls.crt"), ("--key-file", "tls.key")] {
            if let Some(pem) = access.entry(entry) {
                self.chart.push(self.file_flag(flag, pem)?);
            }
        }
        self.chart.extend(access.is_plain_http.then(|| "--plain-http".into()));
        self.chart.push(format!("oci://{address}/{name}").into());
        Ok(())
    }

    fn file_flag(&self, flag: &str, content: impl AsRef<[u8]>) -> std::io::Result<OsString> {
        let mut argument = OsString::from(format!("{flag}="));
        argument.push(self.write(flag.trim_start_matches('-'), content)?);
        Ok(argument)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> std::io::Result<std::path::PathBuf> {
        let path = self.folder.path().join(name);
        fs_err::create_dir_all(path.parent().expect("a file is in a folder"))?;
        fs_err::write(&path, content)?;
        Ok(path)
    }
}

fn failure(install: &ChartInstall, said: &str) -> Error {
    let (name, namespace) = (install.release.release_name(), install.release.target_namespace());
    let hint = match said {
        _ if said.contains("unknown flag") => "use Helm 3.17 or later".to_owned(),
        _ if said.contains("is in progress") => {
            format!(
                "an earlier install was cut short; run `helm uninstall {name} -n {namespace}`, then this command again"
            )
        }
        _ => {
            "correct the HelmRelease or its source in Git, and check that the chart can be fetched from here".to_owned()
        }
    };
    let mut hidden = Vec::new();
    collect_texts(&install.values, &mut hidden);
    if let Chart::Remote { access, .. } = &install.chart {
        hidden.extend(access.entry("password").map(str::to_owned));
    }
    hidden.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let hide = |said: String, text: &String| said.replace(&BASE64_STANDARD.encode(text), "***").replace(text, "***");
    let said = hidden.iter().filter(|text| text.len() >= SHORTEST_HIDDEN_VALUE).fold(said.to_owned(), hide);
    let lines = said.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("WARNING"));
    Error::new(format!("helm cannot install {}", install.release.id()))
        .with_kind(ErrorKind::Refused)
        .details(lines.take(STDERR_LINES_SHOWN))
        .hint(hint)
}

/// Each number, and each line of each text, among the values. Any of them may have come from a Secret.
fn collect_texts(values: &Value, texts: &mut Vec<String>) {
    match values {
        Value::String(text) => texts.extend(text.lines().map(|line| line.trim().to_owned())),
        Value::Number(number) => texts.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => fields.values().for_each(|value| collect_texts(value, texts)),
        _ => {}
    }
}
