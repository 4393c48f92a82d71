//! From a kubeconfig and kubectl's flags to a client.

use std::path::PathBuf;

use kube::Config;
use kube::config::{AuthInfo, ExecInteractiveMode, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use secrecy::ExposeSecret;

use super::Cluster;
use super::transport;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::net::DirectPorts;
use crate::settings::{FileInput, KubeOptions, chosen, is_on};
use crate::text::{Text, text};

fn connection_hint() -> Text {
    text!("check that `kubectl get namespaces` works, or pass {Kubeconfig} and {Context}"; Kubeconfig, Context)
}

/// What the environment says about reaching a cluster.
#[derive(Debug, Clone, Default)]
pub struct KubeEnvironment {
    /// The files of `KUBECONFIG`, else the default one.
    pub files: Vec<PathBuf>,
    pub is_in_pod: bool,
    /// Whether an exec plugin may use the terminal.
    pub is_interactive: bool,
    pub direct_ports: DirectPorts,
}

impl Cluster {
    /// Sends nothing to the cluster, but may run an exec plugin, so it blocks.
    pub fn connect(flags: &KubeOptions, environment: &KubeEnvironment) -> Result<Self> {
        let (context, mut config) = configure(flags, environment).hint(connection_hint())?;
        override_user(&mut config.auth_info, flags)?;
        if let Some(exec) = config.auth_info.exec.as_mut().filter(|_| !environment.is_interactive) {
            exec.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        config.default_retry = false;
        config.disable_compression |= is_on(flags.disable_compression);
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = transport::client(config)
            .context(format_args!("cannot use kube context `{context}`"))
            .hint(connection_hint())?;
        Ok(Self::new(client, context, server))
    }
}

fn configure(flags: &KubeOptions, environment: &KubeEnvironment) -> Result<(String, Config)> {
    let files: Vec<FileInput> = match chosen(&flags.kubeconfig) {
        Some(file) => vec![file.clone()],
        // kubectl skips the files of KUBECONFIG that do not exist.
        None => environment.files.iter().filter(|file| file.exists()).cloned().map(FileInput::Path).collect(),
    };
    if files.is_empty() && chosen(&flags.server).is_none() {
        if environment.is_in_pod {
            return Ok(("in-cluster".to_owned(), Config::incluster().context("cannot use the pod's service account")?));
        }
        let looked_at = environment.files.iter().map(|file| format!("no file at {}", file.display()));
        return Err(Error::new("there is no kubeconfig").details(looked_at));
    }
    let mut merged = Kubeconfig::default();
    for file in files {
        let (read, origin) = match &file {
            FileInput::Path(path) => (Kubeconfig::read_from(path), format!(" `{}`", path.display())),
            FileInput::Content(text) => (Kubeconfig::from_yaml(text), String::new()),
        };
        let read = read.and_then(|mut next| {
            // kubectl writes an empty name, and takes the first that is not.
            next.current_context.take_if(|name| name.is_empty());
            merged.merge(next)
        });
        // A YAML error goes on to quote the file, which holds credentials.
        merged = read.map_err(|error| {
            let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
            Error::new(format!("cannot read the kubeconfig{origin}: {cause}"))
        })?;
    }
    let (context, selected) = select(merged, flags)?;
    let names_proxy =
        selected.clusters.iter().filter_map(|named| named.cluster.as_ref()).any(|cluster| cluster.proxy_url.is_some());
    let mut config =
        Config::try_from(selected).context(format_args!("cannot use kube context `{context}` of the kubeconfig"))?;
    if !names_proxy && config.cluster_url.to_string().parse().is_ok_and(|url| environment.direct_ports.covers(&url)) {
        config.proxy_url = None;
    }
    Ok((context, config))
}

/// Narrows a kubeconfig to one context, with the flags that override its cluster.
fn select(all: Kubeconfig, flags: &KubeOptions) -> Result<(String, Kubeconfig)> {
    let missing = |what: &str, name: &str, known: Vec<&str>| {
        Error::new(format!("the kubeconfig has no {what} `{name}`")).details([format!("it has: {}", known.join(", "))])
    };
    let name = chosen(&flags.context).or(all.current_context.as_ref()).filter(|name| !name.is_empty());
    let mut context = match name {
        Some(name) => {
            let found = all.contexts.iter().find(|context| context.name == *name);
            let known = || all.contexts.iter().map(|context| &*context.name).collect();
            found.ok_or_else(|| missing("context", name, known()))?.context.clone().unwrap_or_default()
        }
        None if chosen(&flags.server).or(chosen(&flags.cluster)).is_some() => Default::default(),
        None => return Err(Error::new("the kubeconfig has no current context")),
    };
    context.cluster = chosen(&flags.cluster).cloned().unwrap_or(context.cluster);
    context.user = chosen(&flags.user).cloned().or(context.user).filter(|user| !user.is_empty());

    let found = all.clusters.iter().find(|cluster| cluster.name == context.cluster);
    if found.is_none() && chosen(&flags.server).is_none() {
        return Err(missing("cluster", &context.cluster, all.clusters.iter().map(|cluster| &*cluster.name).collect()));
    }
    let mut cluster = found.and_then(|named| named.cluster.clone()).unwrap_or_default();
    let with_scheme =
        |server: &String| if server.contains("://") { server.clone() } else { format!("https://{server}") };
    cluster.server = chosen(&flags.server).or(cluster.server.as_ref()).map(with_scheme);
    cluster.tls_server_name = chosen(&flags.tls_server_name).cloned().or(cluster.tls_server_name);
    if let Some(file) = chosen(&flags.certificate_authority) {
        (cluster.certificate_authority, cluster.certificate_authority_data) = (Some(file.display().to_string()), None);
        cluster.insecure_skip_tls_verify = None;
    }
    if let Some(switch) = flags.insecure_skip_tls_verify {
        cluster.insecure_skip_tls_verify = Some(switch.0);
    }
    let users: Vec<NamedAuthInfo> =
        all.auth_infos.iter().filter(|user| Some(&user.name) == context.user.as_ref()).cloned().collect();
    if let (Some(user), []) = (chosen(&flags.user), &users[..]) {
        return Err(missing("user", user, all.auth_infos.iter().map(|user| &*user.name).collect()));
    }

    // Without a context, the cluster goes by its server's address.
    let address = cluster
        .server
        .as_deref()
        .unwrap_or_default()
        .split('/')
        .nth(2)
        .and_then(|authority| authority.rsplit('@').next());
    let name = name.cloned().unwrap_or(address.unwrap_or_default().to_owned());
    let selected = Kubeconfig {
        clusters: vec![NamedCluster { name: context.cluster.clone(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: users,
        contexts: vec![NamedContext { name: name.clone(), context: Some(context), ..Default::default() }],
        current_context: Some(name.clone()),
        ..Kubeconfig::default()
    };
    Ok((name, selected))
}

fn override_user(user: &mut AuthInfo, flags: &KubeOptions) -> Result<()> {
    if let Some(token) = flags.token.as_ref().filter(|token| !token.0.expose_secret().is_empty()) {
        (user.token, user.token_file, user.exec, user.auth_provider) = (Some(token.0.clone()), None, None, None);
        (user.username, user.password) = (None, None);
    }
    if let Some(file) = chosen(&flags.client_certificate) {
        (user.client_certificate, user.client_certificate_data) = (Some(file.display().to_string()), None);
    }
    if let Some(file) = chosen(&flags.client_key) {
        (user.client_key, user.client_key_data) = (Some(file.display().to_string()), None);
    }
    user.impersonate = chosen(&flags.as_user).cloned().or(user.impersonate.take());
    user.impersonate_uid = chosen(&flags.as_uid).cloned().or(user.impersonate_uid.take());
    user.impersonate_groups = flags.as_group.clone().or(user.impersonate_groups.take());
    for extra in flags.as_user_extra.iter().flatten() {
        let (key, value) =
            extra.split_once('=').ok_or_else(|| Error::usage(text!("{AsUserExtra} takes `KEY=VALUE`"; AsUserExtra)))?;
        user.impersonate_user_extra.get_or_insert_default().entry(key.to_owned()).or_default().push(value.to_owned());
    }
    Ok(())
}

/// Words a failure to log in. kube's own text for a failed plugin holds its stdout, which may be a credential.
pub(super) fn login_failure(error: &kube::Error) -> Error {
    match error {
        kube::Error::Auth(kube::client::AuthError::AuthExecRun { out, .. }) => {
            Error::new(format!("its exec plugin failed ({})", out.status))
                .with_kind(ErrorKind::Auth)
                .details(String::from_utf8_lossy(&out.stderr).lines())
        }
        // Each layer of the client wraps the cause in its own name.
        kube::Error::Service(outer) => {
            let causes = std::iter::successors(outer.source(), |cause| cause.source());
            Error::from_cause(causes.last().unwrap_or(&**outer)).with_kind(ErrorKind::Unreachable)
        }
        other => Error::from_cause(other),
    }
    .hint(connection_hint())
}
