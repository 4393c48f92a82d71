//! What a stand-in host knows, and who may do what with Git.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use crate::{DeployKey, Repository, tools};

pub(super) const TIMESTAMP: &str = "2026-01-01T00:00:00Z";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Brand {
    GitHub,
    GitLab,
    Bitbucket,
}

/// The user's role in every project, in GitLab's terms; on GitHub these are read, write and admin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Reporter = 20,
    Developer = 30,
    Maintainer = 40,
}

/// Where a pull request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

/// A pull or merge request.
#[derive(Clone, Debug)]
pub struct PullRequest {
    pub number: u64,
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub state: PullState,
}

/// A GitLab deploy token, which can only read.
#[derive(Clone, Debug)]
pub struct DeployToken {
    pub id: u64,
    pub name: String,
    pub username: String,
    pub secret: String,
}

/// A webhook. No stand-in delivers anything to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hook {
    pub id: u64,
    pub url: String,
    pub secret: String,
    pub active: bool,
    pub has_failed: bool,
    /// Whether deliveries accept any certificate.
    pub is_insecure: bool,
}

/// A project on a stand-in host.
#[derive(Clone, Debug)]
pub struct Project {
    pub id: u64,
    pub path: String,
    pub repository: Repository,
    pub visibility: String,
    pub archived: bool,
    pub marked_for_deletion: bool,
    /// Branches to which nobody may push.
    pub protected: Vec<String>,
    pub keys: Vec<DeployKey>,
    pub deploy_tokens: Vec<DeployToken>,
    /// GitHub's teams with their permission, or GitLab's groups with their access level.
    pub teams: BTreeMap<String, String>,
    pub pull_requests: Vec<PullRequest>,
    pub hooks: Vec<Hook>,
    /// The path before a deletion on GitLab, at which Git still serves the project.
    pub former_path: Option<String>,
}

impl Project {
    pub(super) fn open_request(&self, head: &str) -> Option<&PullRequest> {
        self.pull_requests.iter().find(|request| request.state == PullState::Open && request.head == head)
    }

    pub(super) fn add_request(&mut self, head: String, base: String, title: String, body: String) -> PullRequest {
        let number = self.pull_requests.len() as u64 + 1;
        let request = PullRequest { number, head, base, title, body, state: PullState::Open };
        self.pull_requests.push(request.clone());
        request
    }

    pub(super) fn merge(&mut self) {
        let open = self.pull_requests.iter_mut().find(|request| request.state == PullState::Open);
        let request = open.expect("a pull request is open");
        let tree = self.repository.git(&["merge-tree", "--write-tree", &request.base, &request.head]);
        self.repository.on(&request.base).commit_edits(&format!("M 040000 {} \"\"\n", tree.trim()));
        request.state = PullState::Merged;
    }
}

/// Who has logged in.
pub(super) enum Caller {
    User,
    /// The user, with an SSH key, which has no scopes.
    UserKey,
    App,
    DeployKey(String),
    DeployToken {
        username: String,
        secret: String,
    },
}

/// Why Git access is refused.
pub(super) enum Refusal {
    Hidden,
    Forbidden(&'static str),
}

/// A request to the API with its reply.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub call: crate::Call,
    /// Null unless the body is JSON, as is `reply`.
    pub request: serde_json::Value,
    pub status: u16,
    pub reply: serde_json::Value,
}

/// A stand-in host's settings and projects.
pub struct State {
    pub projects: Vec<Project>,
    pub role: Role,
    /// Gives the user's token scopes that only read.
    pub token_is_read_only: bool,
    /// Gives the user a custom role that manages deploy keys, whatever `role` says.
    pub may_manage_keys: bool,
    /// How many more times GitLab says that a branch which was just pushed does not exist.
    pub branch_lag: u8,
    /// Sends a sign-in page to a client whose name does not start with `git/`, as Azure DevOps does.
    pub wants_git_agent: bool,
    /// Offers one SSH key exchange, with a group of 2048 bits whatever size the client asks for.
    pub has_small_ssh_group: bool,
    /// GitHub's organisation policy.
    pub deploy_keys_are_disabled: bool,
    /// The user's own SSH keys, as `TYPE BASE64`.
    pub user_keys: Vec<String>,
    /// The user's access token.
    pub token: String,
    /// The App's tokens that have not expired.
    pub installation_tokens: Vec<String>,
    /// Every request to the API is added, once this is set.
    pub exchanges: Option<Vec<Exchange>>,
    pub(super) brand: Brand,
    pub(super) folder: PathBuf,
    pub(super) hostname: String,
    pub(super) ssh_hostname: String,
    pub(super) host_keys: Vec<russh::keys::PrivateKey>,
    pub(super) app_public_key: Option<String>,
    last_id: u64,
}

pub(super) fn new_secret(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 16]>()))
}

impl State {
    pub(super) fn new(brand: Brand, folder: PathBuf) -> Self {
        Self {
            projects: Vec::new(),
            role: Role::Maintainer,
            token_is_read_only: false,
            may_manage_keys: false,
            branch_lag: 0,
            wants_git_agent: false,
            has_small_ssh_group: false,
            deploy_keys_are_disabled: false,
            user_keys: Vec::new(),
            token: new_secret("lab-token-"),
            brand,
            folder,
            hostname: String::new(),
            ssh_hostname: String::new(),
            host_keys: Vec::new(),
            app_public_key: None,
            installation_tokens: Vec::new(),
            exchanges: None,
            last_id: 1000,
        }
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// The index of the project with this path or id.
    pub(super) fn find(&self, name: &str) -> Option<usize> {
        let name = name.trim_matches('/').trim_end_matches(".git");
        self.projects
            .iter()
            .position(|project| project.path.eq_ignore_ascii_case(name) || project.id.to_string() == name)
    }

    pub(super) fn create(&mut self, path: &str, visibility: &str, branch: &str) -> &Project {
        let id = self.next_id();
        self.projects.push(Project {
            id,
            path: path.to_owned(),
            repository: Repository::create(self.folder.join(format!("{id}.git")), branch),
            visibility: visibility.to_owned(),
            archived: false,
            marked_for_deletion: false,
            protected: Vec::new(),
            keys: Vec::new(),
            deploy_tokens: Vec::new(),
            teams: BTreeMap::new(),
            pull_requests: Vec::new(),
            hooks: Vec::new(),
            former_path: None,
        });
        self.projects.last().expect("one was just added")
    }

    pub(super) fn add_hook(&mut self, index: usize, url: &str, secret: &str) -> Hook {
        let hook = Hook {
            id: self.next_id(),
            url: url.to_owned(),
            secret: secret.to_owned(),
            active: true,
            ..Hook::default()
        };
        self.projects[index].hooks.push(hook.clone());
        hook
    }

    pub(super) fn delete_hook(&mut self, index: usize, id: &str) -> crate::Reply {
        self.projects[index].hooks.retain(|hook| hook.id.to_string() != id);
        crate::Reply::new(204, "")
    }

    pub(super) fn knows_key(&self, key: &str) -> bool {
        let deploy_keys = self.projects.iter().flat_map(|project| &project.keys).map(|known| &known.key);
        self.user_keys.iter().chain(deploy_keys).any(|known| known == key)
    }

    pub(super) fn web_url(&self, project: &Project) -> String {
        format!("https://{}/{}", self.hostname, project.path)
    }

    pub(super) fn ssh_url(&self, project: &Project) -> String {
        format!("ssh://git@{}/{}.git", self.ssh_hostname, project.path)
    }

    /// The command that serves `upload-pack` or `receive-pack` for the project at `path`, if `caller` may use it.
    pub(super) fn git_service(&mut self, caller: &Caller, path: &str, service: &str) -> Result<Command, Refusal> {
        let plain = path.trim_matches('/').trim_end_matches(".git");
        let deleted = self.projects.iter().position(|project| project.former_path.as_deref() == Some(plain));
        // GitLab makes a missing project as soon as it is asked whether a push would be accepted.
        let may_create = self.brand == Brand::GitLab
            && service == "receive-pack"
            && matches!(caller, Caller::User | Caller::UserKey)
            && !self.token_is_read_only;
        if may_create && self.find(path).or(deleted).is_none() {
            self.create(plain, "private", "main");
        }
        let project = &self.projects[self.find(path).or(deleted).ok_or(Refusal::Hidden)?];
        let may_push = self.may_push(caller, project)?;
        if service == "receive-pack" {
            may_push.map_err(Refusal::Forbidden)?;
            if project.archived {
                return Err(Refusal::Forbidden(self.by_brand(
                    "This repository was archived so it is read-only.",
                    "You can't push code to an archived project.",
                )));
            }
        }
        let mut protected = project.protected.clone();
        if self.brand == Brand::GitLab && self.role < Role::Maintainer {
            protected.push(project.repository.branch().to_owned());
        }
        let refusal = self.by_brand(
            "error: GH006: Protected branch update failed.\n- Changes must be made through a pull request.",
            "GitLab: You are not allowed to push code to protected branches on this project.",
        );
        let mut command = tools::command("git");
        command.env("LAB_PROTECTED", protected.join(" ")).env("LAB_REFUSAL", refusal);
        command.arg("-c").arg(format!("core.hooksPath={}", self.folder.join("hooks").display()));
        command.args(["-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true"]);
        command.args(["-c", "receive.autogc=false", service]).arg(project.repository.folder());
        Ok(command)
    }

    /// The outer error refuses reading too; the inner one only pushing.
    fn may_push(&self, caller: &Caller, project: &Project) -> Result<Result<(), &'static str>, Refusal> {
        let denied = |github, gitlab| Ok(Err(self.by_brand(github, gitlab)));
        let no_access = "Write access to repository not granted.";
        match caller {
            Caller::User if self.token_is_read_only => denied(no_access, "You are not allowed to upload code."),
            Caller::User | Caller::UserKey if self.role < Role::Developer => {
                denied(no_access, "You are not allowed to push code to this project.")
            }
            Caller::User | Caller::UserKey | Caller::App => Ok(Ok(())),
            Caller::DeployToken { username, secret } => {
                let mut tokens = project.deploy_tokens.iter();
                tokens.find(|token| token.username == *username && token.secret == *secret).ok_or(Refusal::Hidden)?;
                denied(no_access, "You are not allowed to upload code.")
            }
            Caller::DeployKey(_) if self.deploy_keys_are_disabled => Err(Refusal::Hidden),
            Caller::DeployKey(offered) => match project.keys.iter().find(|key| key.key == *offered) {
                None => Err(Refusal::Hidden),
                Some(key) if key.expired => Err(Refusal::Forbidden("Your SSH key has expired.")),
                Some(key) if key.writable => Ok(Ok(())),
                Some(_) => denied(
                    "The key you are authenticating with has been marked as read only.",
                    "This deploy key does not have write access to this project.",
                ),
            },
        }
    }

    pub(super) fn explain(&self, refusal: &Refusal) -> &'static str {
        match refusal {
            Refusal::Forbidden(reason) => reason,
            Refusal::Hidden => self.by_brand(
                "Repository not found.",
                "The project you were looking for could not be found or you don't have permission to view it.",
            ),
        }
    }

    fn by_brand(&self, github: &'static str, gitlab: &'static str) -> &'static str {
        if self.brand == Brand::GitHub { github } else { gitlab }
    }
}
