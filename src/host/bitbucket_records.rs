//! The fields that Bowline reads from Bitbucket Server's answers, and what they mean.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::error::Result;
use crate::state::{DeployKey, Hook, Project, PullRequest};
use crate::values::{Hostname, ProjectPath, RepositoryUrl, Scheme, Visibility};

pub const PUSH_EVENT: &str = "repo:refs_changed";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageRecord {
    pub values: Vec<Value>,
    pub is_last_page: bool,
    pub next_page_start: Option<usize>,
}

/// What Bitbucket calls a project holds repositories, like an organisation elsewhere.
#[derive(Deserialize)]
pub struct Container {
    pub id: u64,
    pub key: String,
    #[serde(default)]
    pub name: String,
}

#[derive(Deserialize)]
pub struct RepositoryRecord {
    slug: String,
    project: Container,
    public: bool,
    #[serde(default)]
    archived: bool,
    links: Links,
}

#[derive(Deserialize)]
struct Links {
    #[serde(default)]
    clone: Vec<Link>,
    #[serde(default, rename = "self")]
    page: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
    name: Option<String>,
}

impl RepositoryRecord {
    pub fn describe(self, asked: &ProjectPath, hostname: &Hostname, default_branch: Option<String>) -> Result<Project> {
        let path = ProjectPath { owner: self.project.key, name: self.slug };
        // A personal project's key is in capitals, and flux writes the login as it was given.
        let path = if path.is_same(asked) { asked.clone() } else { path };
        // The link is absent if SSH is switched off. Otherwise it has the key in small letters, which flux does not.
        let link = self.links.clone.into_iter().find(|link| link.name.as_deref() == Some("ssh"));
        let offered = link.map_or(Ok(hostname.clone_url(&path).by(Scheme::Ssh, Some("git"))), |link| {
            super::api::ssh_url(&link.href)
        })?;
        Ok(Project {
            ssh_url: RepositoryUrl { path: path.to_string(), ..offered },
            path,
            visibility: if self.public { Visibility::Public } else { Visibility::Private },
            default_branch,
            is_archived: self.archived,
            is_being_deleted: false,
            may_administer: true,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BranchRecord {
    pub display_id: String,
}

#[derive(Deserialize)]
pub struct AccessKey {
    key: KeyText,
    permission: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KeyText {
    id: u64,
    text: String,
    label: Option<String>,
    #[serde(default)]
    created_date: Value,
    #[serde(default)]
    last_authenticated: Value,
    expiry_days: Option<i64>,
}

impl AccessKey {
    pub fn is_writable(&self) -> bool {
        self.permission != "REPO_READ"
    }

    pub fn describe(self) -> Option<DeployKey> {
        let created = moment(&self.key.created_date);
        let lifetime = self.key.expiry_days.map(|days| SignedDuration::from_hours(days.clamp(0, 100_000) * 24));
        Some(DeployKey {
            id: self.key.id,
            key: self.key.text.parse().ok()?,
            is_writable: self.is_writable(),
            title: self.key.label.unwrap_or_default(),
            is_enabled: true,
            created,
            last_used: moment(&self.key.last_authenticated),
            expires: created.zip(lifetime).and_then(|(created, lifetime)| created.checked_add(lifetime).ok()),
        })
    }
}

/// Servers give milliseconds since 1970. Atlassian's description of the API has them as text, or has a date.
fn moment(value: &Value) -> Option<Timestamp> {
    match value.as_i64().or_else(|| value.as_str()?.parse().ok()) {
        Some(millis) => Timestamp::from_millisecond(millis).ok(),
        None => value.as_str()?.parse().ok(),
    }
}

#[derive(Deserialize)]
pub struct Grant {
    pub group: Group,
    pub permission: String,
}

#[derive(Deserialize)]
pub struct Group {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    id: u64,
    url: String,
    active: bool,
    events: Vec<String>,
    ssl_verification_required: Option<bool>,
}

impl From<Webhook> for Hook {
    fn from(hook: Webhook) -> Self {
        Self {
            id: hook.id,
            url: hook.url.into(),
            is_intact: hook.active
                && hook.events.iter().any(|event| event == PUSH_EVENT)
                && hook.ssl_verification_required != Some(false),
            failure: None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pull {
    id: u64,
    pub version: u64,
    title: String,
    description: Option<String>,
    pub from_ref: BranchRecord,
    pub to_ref: BranchRecord,
    /// An edit that leaves them out removes them.
    #[serde(default)]
    pub reviewers: Vec<Value>,
    links: Links,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let url = pull.links.page.into_iter().next().map(|link| link.href).unwrap_or_default();
        Self { number: pull.id, url, title: pull.title, body: pull.description.unwrap_or_default() }
    }
}
