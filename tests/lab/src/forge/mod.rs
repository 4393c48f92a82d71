//! Stand-ins for GitHub, GitLab and Bitbucket Server: their APIs, and real Git over HTTPS and SSH.

mod bitbucket;
mod git_http;
mod github;
mod github_app;
mod gitlab;
mod gitlab_access;
mod paging;
mod ssh;
mod state;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

pub use github_app::{APP_ID, APP_INSTALLATION_ID};
pub use state::{Brand, Exchange, Hook, Project, PullRequest, PullState, Role, State};

use crate::net::Listener;
use crate::process::{locked, write_private};
use crate::workspace::Workspace;
use crate::{DeployKey, Host, Relay, Repository, Server, SshKey};

const PRE_RECEIVE: &str = r#"#!/bin/sh
while read -r _ _ reference; do
  case " $LAB_PROTECTED " in *" ${reference#refs/heads/} "*) echo "$LAB_REFUSAL" >&2; exit 1 ;; esac
done
"#;

type Api = fn(&mut State, &crate::Request, &str) -> crate::Reply;

/// A running stand-in for a Git host.
pub struct Forge {
    /// The HTTPS server, for its hook and its log, which also holds pushes over SSH.
    pub server: Server,
    state: Arc<Mutex<State>>,
    _ssh: Listener,
    _relays: [Option<Relay>; 2],
    _workspace: Arc<Workspace>,
}

impl Forge {
    pub(crate) fn start(workspace: &Arc<Workspace>, brand: Brand, prefix: &str) -> Self {
        let folder = workspace.server_folder("forge");
        let hook = folder.join("hooks/pre-receive");
        write_private(&hook, PRE_RECEIVE);
        fs::set_permissions(hook, fs::Permissions::from_mode(0o700)).expect("the lab owns its folder");

        let state = Arc::new(Mutex::new(State::new(brand, folder)));
        let (served, root) = (Arc::clone(&state), prefix.to_owned());
        let server = Server::start(Some(workspace.pki.acceptor.clone()), move |request| {
            let Some(path) = request.call.path().strip_prefix(&root) else {
                return crate::Reply::new(404, "Not Found");
            };
            let (root, answer): (_, Api) = match brand {
                Brand::GitHub => ("/api/v3/", github::answer),
                Brand::GitLab => ("/api/v4/", gitlab::answer),
                Brand::Bitbucket => ("/rest/", bitbucket::answer),
            };
            let Some(route) = path.strip_prefix(root) else {
                let path = if brand == Brand::Bitbucket { path.trim_start_matches("/scm") } else { path };
                return git_http::answer(&served, request, path);
            };
            let mut state = locked(&served);
            let reply = answer(&mut state, request, route);
            if let Some(exchanges) = &mut state.exchanges {
                let body = serde_json::from_slice(reply.0.body().as_bytes().unwrap_or_default()).unwrap_or_default();
                exchanges.push(Exchange {
                    call: request.call.clone(),
                    request: request.json(),
                    status: reply.status(),
                    reply: body,
                });
            }
            reply
        });
        let ssh = ssh::listen(Arc::clone(&state), server.log());
        let relays = [server.port(), ssh.port].map(|port| Relay::if_distant(port, workspace.round_trip));
        let address = |relay: &Option<Relay>, port| format!("localhost:{}", relay.as_ref().map_or(port, Relay::port));
        locked(&state).hostname = address(&relays[0], server.port()) + prefix;
        locked(&state).ssh_hostname = address(&relays[1], ssh.port);
        let forge = Self { server, state, _ssh: ssh, _relays: relays, _workspace: Arc::clone(workspace) };
        forge.change_host_keys(&["ed25519", "ecdsa"]);
        forge
    }

    /// The host's settings and projects; the server waits while the result is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// The same for a hook of the server, which cannot borrow the host.
    pub fn handle(&self) -> Arc<Mutex<State>> {
        Arc::clone(&self.state)
    }

    /// Creates an empty private project whose default branch is `main`.
    pub fn create(&self, path: &str) -> Repository {
        self.create_on(path, "main")
    }

    /// Creates an empty private project with the given default branch.
    pub fn create_on(&self, path: &str, branch: &str) -> Repository {
        self.state().create(path, "private", branch).repository.clone()
    }

    /// A copy of the project at `path`, which must exist.
    #[track_caller]
    pub fn project(&self, path: &str) -> Project {
        self.edit(path, |project| project.clone())
    }

    /// Changes the project at `path`, which must exist.
    #[track_caller]
    pub fn edit<T>(&self, path: &str, change: impl FnOnce(&mut Project) -> T) -> T {
        let mut state = self.state();
        let Some(index) = state.find(path) else { panic!("the host has no project `{path}`") };
        change(&mut state.projects[index])
    }

    /// Lets only merges reach `branch`.
    pub fn protect(&self, path: &str, branch: &str) {
        self.edit(path, |project| project.protected.push(branch.to_owned()));
    }

    /// Squashes and merges the open pull request of the project at `path`.
    pub fn merge(&self, path: &str) {
        self.edit(path, Project::merge);
    }

    /// Replaces the SSH host keys with new ones of these `ssh-keygen` types, and returns them.
    pub fn change_host_keys(&self, algorithms: &[&str]) -> Vec<SshKey> {
        let keys: Vec<_> = algorithms.iter().map(|kind| SshKey::generate(self.new_file(kind), kind, "")).collect();
        self.use_host_keys(&keys);
        keys
    }

    /// Makes these the only SSH host keys.
    pub fn use_host_keys(&self, keys: &[SshKey]) {
        let load = |key: &SshKey| russh::keys::load_secret_key(&key.file, None).expect("ssh-keygen's key is valid");
        self.state().host_keys = keys.iter().map(load).collect();
    }

    /// Makes an SSH key that belongs to the user, and so reaches every project.
    pub fn add_user_key(&self, algorithm: &str, passphrase: &str) -> SshKey {
        let key = SshKey::generate(self.new_file("user"), algorithm, passphrase);
        self.state().user_keys.push(key.public.clone());
        key
    }

    /// Installs a GitHub App on every project, and returns the file of its private key.
    pub fn install_app(&self) -> PathBuf {
        let key = SshKey::generate(self.new_file("app"), "rsa", "");
        self.state().app_public_key = Some(key.public_pem());
        key.file
    }

    fn new_file(&self, name: &str) -> PathBuf {
        let mut state = self.state();
        let number = state.next_id();
        state.folder.join(format!("{name}-{number}"))
    }
}

impl Host for Forge {
    fn provider(&self) -> &'static str {
        match self.state().brand {
            Brand::GitHub => "github",
            Brand::GitLab => "gitlab",
            Brand::Bitbucket => "bitbucket-server",
        }
    }

    fn hostname(&self) -> String {
        self.state().hostname.clone()
    }

    fn ssh_hostname(&self) -> String {
        self.state().ssh_hostname.clone()
    }

    fn token(&self) -> String {
        self.state().token.clone()
    }

    #[track_caller]
    fn repository(&self, path: &str) -> Repository {
        self.project(path).repository
    }

    #[track_caller]
    fn keys(&self, path: &str) -> Vec<DeployKey> {
        self.project(path).keys
    }
}
