//! A real Gitea on SQLite, with its built-in SSH server.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

use crate::host::{USER, without_comment};
use crate::process::{Daemon, text, unused_port, write_private};
use crate::workspace::Workspace;
use crate::{DeployKey, Host, Repository, SshKey, net, tools};

/// A running Gitea.
pub struct Gitea {
    _daemon: Daemon,
    api: Api,
    ssh_port: u16,
    folder: PathBuf,
    _workspace: Arc<Workspace>,
}

struct Api {
    client: reqwest::Client,
    port: u16,
    token: String,
}

impl Api {
    fn send(&self, method: Method, path: &str, body: &Value) -> reqwest::Result<(u16, Value)> {
        let request = self.client.request(method, format!("https://localhost:{}/api/v1{path}", self.port));
        net::exchange(if body.is_null() { request } else { request.json(body) }.bearer_auth(&self.token))
    }
}

impl Gitea {
    pub(crate) fn start(workspace: &Arc<Workspace>) -> Self {
        let folder = workspace.server_folder("gitea");
        let (port, ssh_port) = (unused_port(), unused_port());
        let host_key = SshKey::generate(folder.join("host-key"), "ed25519", "");
        let settings = format!(
            include_str!("gitea.ini"),
            account = text(Command::new("id").arg("-un")).trim(),
            folder = folder.display(),
            port = port,
            ssh_port = ssh_port,
            certificate = workspace.pki.certificate_file.display(),
            key = workspace.pki.key_file.display(),
            host_key = host_key.file.display(),
        );
        write_private(&folder.join("app.ini"), settings);
        let config = format!("--config={}", folder.join("app.ini").display());
        let run = |line: &str| text(tools::command("gitea").env("HOME", &folder).arg(&config).args(line.split(' ')));
        run("migrate");
        let created = run(&format!(
            "admin user create --username={USER} --email={USER}@example.com --random-password \
             --must-change-password=false --access-token --access-token-scopes=all"
        ));
        let is_token = |word: &&str| word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let token = created.split_whitespace().find(is_token).expect("Gitea prints the new token").to_owned();

        let api = Api { client: net::client(&workspace.pki.ca_pem).expect("the lab's CA is valid"), port, token };
        let mut daemon = Daemon::start("gitea", &folder, &[config, "web".to_owned()]);
        daemon.wait_until_ready(|| matches!(api.send(Method::GET, "/version", &Value::Null), Ok((200, _))));
        let gitea = Self { _daemon: daemon, api, ssh_port, folder, _workspace: Arc::clone(workspace) };
        gitea.post("/orgs", json!({"username": "acme"}));
        gitea
    }

    /// Reads from the API, below `/api/v1`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, &Value::Null)
    }

    /// Posts to the API, below `/api/v1`.
    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call(Method::POST, path, &body)
    }

    /// Squashes and merges a pull request, once Gitea has checked it for conflicts.
    pub fn merge(&self, project: &str, number: u64) {
        let path = format!("/repos/{project}/pulls/{number}/merge");
        let is_merged = || matches!(self.api.send(Method::POST, &path, &json!({"Do": "squash"})), Ok((200, _)));
        crate::wait_until("Gitea to merge the pull request", is_merged);
    }

    #[track_caller]
    fn call(&self, method: Method, path: &str, body: &Value) -> Value {
        let (status, answer) = self.api.send(method, path, body).expect("Gitea answers");
        assert!(status < 300, "Gitea answered {status} for {path}: {answer}");
        answer
    }
}

impl Host for Gitea {
    fn provider(&self) -> &'static str {
        "gitea"
    }

    fn hostname(&self) -> String {
        format!("localhost:{}", self.api.port)
    }

    fn ssh_hostname(&self) -> String {
        format!("localhost:{}", self.ssh_port)
    }

    fn token(&self) -> String {
        self.api.token.clone()
    }

    fn repository(&self, path: &str) -> Repository {
        let project = self.get(&format!("/repos/{path}"));
        let branch = project["default_branch"].as_str().expect("a project has a default branch");
        Repository::open(self.folder.join(format!("repositories/{path}.git")), branch)
    }

    fn keys(&self, path: &str) -> Vec<DeployKey> {
        let read = |key: &Value| DeployKey {
            id: key["id"].as_u64().unwrap_or_default(),
            title: key["title"].as_str().unwrap_or_default().to_owned(),
            key: without_comment(key["key"].as_str().unwrap_or_default()),
            writable: key["read_only"] == false,
            ..DeployKey::default()
        };
        self.get(&format!("/repos/{path}/keys")).as_array().into_iter().flatten().map(read).collect()
    }
}
