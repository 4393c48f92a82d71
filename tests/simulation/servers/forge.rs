//! What the Git host stores, and whom it lets in.

use std::collections::BTreeMap;

use secrecy::ExposeSecret;

use crate::credentials::{KeyPair, KeySpec, PublicKey};
use crate::files::Edits;
use crate::git::{Auth, CommitSpec, Snapshot};
use crate::state::{DeployKey, DeployToken, Hook, PullRequest};
use crate::values::{RepositoryUrl, Visibility};

pub const HOSTNAME: &str = "git.test";
pub const USERS_TOKEN: &str = "the-users-token";

#[derive(Clone)]
pub struct Forge {
    pub host_key: PublicKey,
    /// By path, such as `acme/fleet`.
    pub projects: BTreeMap<String, Hosted>,
    /// Every commit that a branch has ever had at its tip.
    commits: BTreeMap<String, Snapshot>,
    last_id: u64,
}

#[derive(Clone)]
pub struct Hosted {
    pub visibility: Visibility,
    pub default_branch: Option<String>,
    pub branches: BTreeMap<String, Snapshot>,
    pub keys: Vec<DeployKey>,
    pub tokens: Vec<DeployToken>,
    pub hooks: Vec<Hook>,
    /// The open requests, by their head and their base.
    pub requests: BTreeMap<(String, String), PullRequest>,
}

/// A deploy key or a deploy token.
#[derive(Debug)]
pub struct Credential {
    pub project: String,
    /// A key's fingerprint, or a token's user name.
    pub name: String,
    pub title: String,
}

/// What a client presents to Git.
#[derive(Clone)]
pub enum Login {
    Anonymous,
    Key(PublicKey),
    Password { username: String, password: String },
}

impl Login {
    pub fn of(auth: &Auth) -> Self {
        match auth {
            Auth::Key(key) => Self::Key(key.public()),
            Auth::Basic { username, password } => {
                Self::Password { username: username.clone(), password: password.expose_secret().to_owned() }
            }
            _ => Self::Anonymous,
        }
    }

    /// As in [`Credential::name`].
    pub fn name(&self) -> String {
        match self {
            Self::Anonymous => String::new(),
            Self::Key(key) => key.fingerprint(),
            Self::Password { username, .. } => username.clone(),
        }
    }
}

pub fn new_key() -> PublicKey {
    KeyPair::generate(KeySpec::Ed25519).unwrap().public()
}

pub fn project_at(url: &RepositoryUrl) -> String {
    url.project().to_owned()
}

pub fn password_of(token: &DeployToken) -> String {
    format!("password-{}", token.id)
}

impl Forge {
    pub fn new() -> Self {
        Self { host_key: new_key(), projects: BTreeMap::new(), commits: BTreeMap::new(), last_id: 0 }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// The project, which is created if it is missing.
    pub fn project(&mut self, path: &str) -> &mut Hosted {
        self.projects.entry(path.to_owned()).or_insert_with(|| Hosted {
            visibility: Visibility::Private,
            default_branch: None,
            branches: BTreeMap::new(),
            keys: Vec::new(),
            tokens: Vec::new(),
            hooks: Vec::new(),
            requests: BTreeMap::new(),
        })
    }

    pub fn add_key(&mut self, path: &str, title: &str, key: PublicKey, is_writable: bool) -> u64 {
        let (id, title) = (self.next_id(), title.to_owned());
        let key =
            DeployKey { id, title, key, is_writable, is_enabled: true, created: None, last_used: None, expires: None };
        self.project(path).keys.push(key);
        id
    }

    pub fn add_token(&mut self, path: &str, name: &str) -> DeployToken {
        let id = self.next_id();
        let token =
            DeployToken { id, name: name.to_owned(), username: format!("gitlab+deploy-token-{id}"), expires: None };
        self.project(path).tokens.push(token.clone());
        token
    }

    pub fn add_hook(&mut self, path: &str, url: &str) -> u64 {
        let id = self.next_id();
        self.project(path).hooks.push(Hook { id, url: url.into(), is_intact: true, failure: None });
        id
    }

    /// Whether any project has a key, a token or a hook with this ID.
    pub fn has(&self, id: u64) -> bool {
        self.projects.values().any(|project| {
            project.keys.iter().any(|key| key.id == id)
                || project.tokens.iter().any(|token| token.id == id)
                || project.hooks.iter().any(|hook| hook.id == id)
        })
    }

    pub fn made_by_bowline(&self) -> Vec<Credential> {
        let mut found = Vec::new();
        for (path, project) in &self.projects {
            let keys = project.keys.iter().map(|key| (key.key.fingerprint(), key.title.clone()));
            let tokens = project.tokens.iter().map(|token| (token.username.clone(), token.name.clone()));
            let own = keys.chain(tokens).filter(|(_, title)| title.starts_with("bowline:"));
            found.extend(own.map(|(name, title)| Credential { project: path.clone(), name, title }));
        }
        found
    }

    pub fn lets_in(&self, path: &str, login: &Login) -> bool {
        let lasts = |expiry: Option<jiff::Timestamp>| expiry.is_none_or(|expiry| expiry > jiff::Timestamp::now());
        self.projects.get(path).is_some_and(|project| match login {
            Login::Anonymous => project.visibility == Visibility::Public,
            Login::Key(key) => project.keys.iter().any(|known| known.key == *key && lasts(known.expires)),
            Login::Password { password, .. } if password == USERS_TOKEN => true,
            Login::Password { username, password } => {
                project.tokens.iter().any(|token| token.username == *username && password_of(token) == *password)
            }
        })
    }

    pub fn tip(&self, path: &str, branch: &str) -> Option<&Snapshot> {
        self.projects.get(path)?.branches.get(branch)
    }

    /// The files of a revision such as `main@sha1:0123…`.
    pub fn files_at(&self, revision: &str) -> Option<&Snapshot> {
        self.commits.get(revision.rsplit(':').next()?)
    }

    pub fn set_tip(&mut self, path: &str, branch: &str, files: Snapshot) {
        self.commits.insert(files.commit().unwrap().to_string(), files.clone());
        let project = self.project(path);
        project.default_branch.get_or_insert(branch.to_owned());
        project.branches.insert(branch.to_owned(), files);
    }

    /// Commits as a colleague would. A text of `None` deletes the file.
    pub fn commit(&mut self, path: &str, branch: &str, files: &[(&str, Option<&str>)]) {
        let edits = files.iter().map(|(file, text)| (file.to_string(), text.map(Into::into))).collect();
        self.commit_edits(path, branch, &edits);
    }

    fn commit_edits(&mut self, path: &str, branch: &str, edits: &Edits) {
        let (author_name, author_email) = ("Test".to_owned(), "test@example.com".to_owned());
        let spec = CommitSpec { author_name, author_email, message: format!("Edit {path}"), signer: None };
        let base = self.tip(path, branch).cloned().unwrap_or(Snapshot::empty());
        self.set_tip(path, branch, base.with_commit(branch, edits, &spec).unwrap());
    }

    /// Squashes each open request into its base and deletes its branch. Returns how many there were.
    pub fn merge_all(&mut self) -> usize {
        let mut open = Vec::new();
        for (path, project) in &mut self.projects {
            for (head, base) in std::mem::take(&mut project.requests).into_keys() {
                open.push((path.clone(), base, project.branches.remove(&head).unwrap()));
            }
        }
        open.iter().for_each(|(path, base, proposed)| self.commit_edits(path, base, &proposed.edits_of_commit()));
        open.len()
    }
}
