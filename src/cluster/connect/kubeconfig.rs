//! Picks a cluster and a user from the kubeconfig files and kubectl's flags.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use kube::Config;
use kube::config::{self, AuthInfo, ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::ExposeSecret;
use url::Url;

use super::credential::Source;
use super::exec_plugin::ExecPlugin;
use super::oidc::Oidc;
use super::{Credentials, KubeLogin};
use crate::cluster::transport::Route;
use crate::error::{Context, Error, Result};
use crate::net::{Proxies, parse_proxy};
use crate::settings::{FileInput, KubeOptions, chosen};
use crate::text::text;

/// What the environment says about reaching a cluster.
#[derive(Debug, Clone, Default)]
pub struct KubeEnvironment {
    /// The files of `KUBECONFIG`, else the default one.
    pub files: Vec<PathBuf>,
    pub is_in_pod: bool,
    /// Whether an exec plugin may use the terminal.
    pub is_interactive: bool,
    pub proxies: Proxies,
}

/// The kubeconfigs of one run. Each file is read once, and clusters that have the same user share one login.
#[derive(Clone)]
pub struct Kubeconfigs(Arc<Shared>);

struct Shared {
    environment: KubeEnvironment,
    files: Mutex<BTreeMap<PathBuf, Arc<File>>>,
}

struct File {
    /// `None` if the caller supplied the text.
    path: Option<PathBuf>,
    content: Kubeconfig,
    /// By the user's name, and by what an exec plugin is told about the cluster.
    logins: Mutex<BTreeMap<(String, String), Arc<Credentials>>>,
}

/// The files in kubectl's order, in which the first to have a name wins.
struct Files(Vec<Arc<File>>);

impl Kubeconfigs {
    pub fn new(environment: KubeEnvironment) -> Self {
        Self(Arc::new(Shared { environment, files: Mutex::default() }))
    }

    /// Reads files, and so blocks.
    pub(super) fn login(&self, flags: &KubeOptions) -> Result<KubeLogin> {
        let (environment, files) = (&self.0.environment, self.files(flags)?);
        if files.0.is_empty() && chosen(&flags.server).is_none() {
            if environment.is_in_pod {
                return in_pod(flags);
            }
            let looked_at = environment.files.iter().map(|file| format!("no file at {}", file.display()));
            return Err(Error::new("there is no kubeconfig").details(looked_at));
        }
        let (name, context) = files.context(flags)?;
        let cluster = files.cluster(&context.cluster, flags)?;
        let server = server_of(&cluster)?;
        // Without a context, the cluster goes by its server's address.
        let name = name.unwrap_or_else(|| server.authority().to_owned());
        let attempt = format!("cannot use kube context `{name}` of the kubeconfig");

        let user_name = context.user.unwrap_or_default();
        let (file, mut user) = files.user(&user_name, flags)?;
        override_user(&mut user, flags)?;
        let described = ExecAuthCluster::try_from(&cluster).context(&attempt)?;
        let proxy = match cluster.proxy_url.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => Some(parse_proxy(url, "proxy-url")?),
            None => environment.proxies.for_api_server(&server)?,
        };
        let credentials = match (Source::stated_by(&user), &user.auth_provider, &user.exec, file) {
            // kubectl shows no credential to a server that does not speak TLS.
            _ if server.scheme() != "https" => Credentials::new(Source::Anonymous),
            (None, Some(provider), _, Some(file)) => {
                let oidc =
                    Oidc::new(provider, file.path.clone(), &user_name, &environment.proxies).context(&attempt)?;
                file.shared_login((user_name, String::new()), Source::Oidc(oidc))
            }
            (None, None, Some(exec), Some(file)) if !has_certificate(&user) => {
                let plugin = ExecPlugin::new(exec, &described, environment.is_interactive).context(&attempt)?;
                file.shared_login((user_name, plugin.request().to_owned()), Source::Plugin(Box::new(plugin)))
            }
            (stated, ..) => Credentials::new(stated.unwrap_or(Source::Anonymous)),
        };

        let mut config = Config::new(server.as_str().parse().context(&attempt)?);
        config.root_cert = described.certificate_authority_data.as_deref().map(roots).transpose()?.flatten();
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
        config.tls_server_name = cluster.tls_server_name.filter(|name| !name.is_empty());
        config.auth_info = user;
        Ok(KubeLogin { context: name, route: Arc::new(Route { server, proxy, config }), credentials })
    }

    fn files(&self, flags: &KubeOptions) -> Result<Files> {
        let files = match chosen(&flags.kubeconfig) {
            Some(FileInput::Content(text)) => vec![File::new(None, Kubeconfig::from_yaml(text))?],
            Some(FileInput::Path(path)) => vec![self.file(path)?],
            None => {
                // kubectl skips the files of KUBECONFIG that do not exist.
                let present = self.0.environment.files.iter().filter(|path| path.exists());
                present.map(|path| self.file(path)).collect::<Result<_>>()?
            }
        };
        Ok(Files(files))
    }

    fn file(&self, path: &PathBuf) -> Result<Arc<File>> {
        let mut known = self.0.files.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(path) {
            known.insert(path.clone(), File::new(Some(path.clone()), Kubeconfig::read_from(path))?);
        }
        Ok(known[path].clone())
    }
}

impl File {
    fn new(path: Option<PathBuf>, read: Result<Kubeconfig, config::KubeconfigError>) -> Result<Arc<Self>> {
        let content = read.map_err(|error| {
            let origin = path.as_ref().map(|path| format!(" `{}`", path.display())).unwrap_or_default();
            // A YAML error goes on to quote the file, which holds credentials.
            let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
            Error::new(format!("cannot read the kubeconfig{origin}: {cause}"))
        })?;
        Ok(Arc::new(Self { path, content, logins: Mutex::default() }))
    }

    fn shared_login(&self, key: (String, String), source: Source) -> Arc<Credentials> {
        let mut logins = self.logins.lock().unwrap_or_else(PoisonError::into_inner);
        logins.entry(key).or_insert_with(|| Credentials::new(source)).clone()
    }
}

impl Files {
    fn context(&self, flags: &KubeOptions) -> Result<(Option<String>, config::Context)> {
        let all = || self.0.iter().flat_map(|file| &file.content.contexts);
        let mut current = self.0.iter().filter_map(|file| file.content.current_context.as_ref());
        let name = chosen(&flags.context).or(current.find(|name| !name.is_empty()));
        let mut context = match name {
            Some(name) => match all().find(|context| context.name == *name) {
                Some(found) => found.context.clone().unwrap_or_default(),
                None => return Err(missing("context", name, all().map(|context| &context.name))),
            },
            None if chosen(&flags.server).or(chosen(&flags.cluster)).is_some() => config::Context::default(),
            None => return Err(Error::new("the kubeconfig has no current context")),
        };
        context.cluster = chosen(&flags.cluster).cloned().unwrap_or(context.cluster);
        context.user = chosen(&flags.user).cloned().or(context.user);
        Ok((name.cloned(), context))
    }

    fn cluster(&self, name: &str, flags: &KubeOptions) -> Result<config::Cluster> {
        let all = || self.0.iter().flat_map(|file| &file.content.clusters);
        let found = all().find(|cluster| cluster.name == name);
        if found.is_none() && chosen(&flags.server).is_none() {
            return Err(missing("cluster", name, all().map(|cluster| &cluster.name)));
        }
        let mut cluster = found.and_then(|named| named.cluster.clone()).unwrap_or_default();
        cluster.certificate_authority_data.take_if(|data| data.is_empty());
        if let Some(server) = chosen(&flags.server) {
            // The name in the file belongs to the server in the file.
            (cluster.server, cluster.tls_server_name) = (Some(server.clone()), None);
        }
        cluster.tls_server_name = chosen(&flags.tls_server_name).cloned().or(cluster.tls_server_name);
        if let Some(file) = chosen(&flags.certificate_authority) {
            cluster.certificate_authority = Some(file.display().to_string());
            (cluster.certificate_authority_data, cluster.insecure_skip_tls_verify) = (None, None);
        }
        if let Some(switch) = flags.insecure_skip_tls_verify {
            cluster.insecure_skip_tls_verify = Some(switch.0);
        }
        Ok(cluster)
    }

    /// A context may name a user that no file has, who is then anonymous.
    fn user(&self, name: &str, flags: &KubeOptions) -> Result<(Option<&File>, AuthInfo)> {
        let all = || self.0.iter().flat_map(|file| file.content.auth_infos.iter().map(move |user| (&**file, user)));
        match all().find(|(_, user)| user.name == name) {
            Some((file, user)) => Ok((Some(file), user.auth_info.clone().unwrap_or_default())),
            None if chosen(&flags.user).is_some() => Err(missing("user", name, all().map(|(_, user)| &user.name))),
            None => Ok((None, AuthInfo::default())),
        }
    }
}

fn missing<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Error {
    let known: Vec<&str> = known.map(String::as_str).collect();
    Error::new(format!("the kubeconfig has no {what} `{name}`")).details([format!("it has: {}", known.join(", "))])
}

fn in_pod(flags: &KubeOptions) -> Result<KubeLogin> {
    let mut config = Config::incluster().context("cannot use the pod's service account")?;
    override_user(&mut config.auth_info, flags)?;
    let credentials = Credentials::new(Source::stated_by(&config.auth_info).unwrap_or(Source::Anonymous));
    let server = config.cluster_url.to_string().parse().context("cannot read the address of the pod's cluster")?;
    Ok(KubeLogin {
        context: "in-cluster".to_owned(),
        route: Arc::new(Route { server, proxy: None, config }),
        credentials,
    })
}

/// The server's address without a login, which kubectl does not send either.
fn server_of(cluster: &config::Cluster) -> Result<Url> {
    let text = cluster.server.as_deref().unwrap_or_default();
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") });
    let mut url = url.context("the kubeconfig's cluster has no valid `server`")?;
    // These fail only for a URL without a host, which has no login.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    Ok(url)
}

fn roots(pem: &[u8]) -> Result<Option<Vec<Vec<u8>>>> {
    let roots: Vec<Vec<u8>> = CertificateDer::pem_slice_iter(pem).flatten().map(|root| root.to_vec()).collect();
    match (pem.is_empty(), roots.is_empty()) {
        (true, _) => Ok(None),
        (false, true) => Err(Error::new("the kubeconfig's certificate authority holds no PEM certificate")),
        (false, false) => Ok(Some(roots)),
    }
}

fn has_certificate(user: &AuthInfo) -> bool {
    [&user.client_certificate, &user.client_certificate_data].into_iter().flatten().any(|text| !text.is_empty())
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
