//! The fields that Bowline reads from GitLab's answers, and what they mean.

use jiff::Timestamp;
use serde::Deserialize;

use super::api::ssh_url;
use crate::error::Result;
use crate::state::{DeployKey, DeployToken, Hook, Project, PullRequest};
use crate::values::{ProjectPath, Visibility};

const MAINTAINER: u64 = 40;

#[derive(Deserialize)]
pub struct ProjectRecord {
    pub id: u64,
    path_with_namespace: String,
    visibility: Option<Visibility>,
    default_branch: Option<String>,
    ssh_url_to_repo: String,
    #[serde(default)]
    archived: bool,
    marked_for_deletion_on: Option<String>,
    permissions: Option<Permissions>,
    #[serde(default)]
    pub shared_with_groups: Vec<Share>,
}

#[derive(Deserialize)]
struct Permissions {
    project_access: Option<Level>,
    group_access: Option<Level>,
}

#[derive(Deserialize)]
struct Level {
    access_level: Option<u64>,
    deploy_key_id: Option<u64>,
}

#[derive(Deserialize)]
pub struct Share {
    pub group_full_path: String,
    pub group_access_level: u64,
}

impl ProjectRecord {
    /// GitLab renames a deleted project and redirects its old path, which is free for a new one.
    pub fn has_vacated(&self, asked: &ProjectPath) -> bool {
        self.is_being_deleted() && !self.path_with_namespace.eq_ignore_ascii_case(&asked.to_string())
    }

    fn is_being_deleted(&self) -> bool {
        self.marked_for_deletion_on.is_some()
            || self.path_with_namespace.ends_with(&format!("-deletion_scheduled-{}", self.id))
    }

    pub fn describe(self) -> Result<Project> {
        let grants = self.permissions.iter().flat_map(|all| [&all.project_access, &all.group_access]).flatten();
        Ok(Project {
            path: self.path_with_namespace.parse()?,
            // The field is left out only of what anyone may see.
            visibility: self.visibility.unwrap_or(Visibility::Public),
            ssh_url: ssh_url(&self.ssh_url_to_repo)?,
            is_archived: self.archived,
            is_being_deleted: self.is_being_deleted(),
            // An administrator, or a member through a shared group, is shown no level.
            may_administer: grants.filter_map(|grant| grant.access_level).max().is_none_or(|level| level >= MAINTAINER),
            default_branch: self.default_branch,
        })
    }
}

#[derive(Deserialize)]
pub struct NamespaceRecord {
    pub id: u64,
    pub kind: String,
}

#[derive(Deserialize)]
pub struct GroupRecord {
    pub id: u64,
    pub visibility: Option<Visibility>,
}

#[derive(Deserialize)]
pub struct KeyRecord {
    id: u64,
    title: String,
    key: String,
    #[serde(default)]
    pub can_push: bool,
    created_at: Option<Timestamp>,
    last_used_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
}

impl KeyRecord {
    pub fn describe(self) -> Option<DeployKey> {
        Some(DeployKey {
            id: self.id,
            title: self.title,
            key: self.key.parse().ok()?,
            is_writable: self.can_push,
            is_enabled: true,
            created: self.created_at,
            last_used: self.last_used_at,
            expires: self.expires_at,
        })
    }
}

#[derive(Deserialize)]
pub struct TokenRecord {
    id: u64,
    name: String,
    username: String,
    expires_at: Option<Timestamp>,
    #[serde(default)]
    pub revoked: bool,
}

/// The one answer that holds the token itself.
#[derive(Deserialize)]
pub struct NewToken {
    pub token: String,
    #[serde(flatten)]
    pub record: TokenRecord,
}

impl From<TokenRecord> for DeployToken {
    fn from(token: TokenRecord) -> Self {
        Self { id: token.id, name: token.name, username: token.username, expires: token.expires_at }
    }
}

#[derive(Deserialize)]
pub struct HookRecord {
    id: u64,
    url: String,
    push_events: bool,
    push_events_branch_filter: Option<String>,
    enable_ssl_verification: bool,
    /// GitLab pauses a hook whose deliveries fail, and in the end switches it off.
    alert_status: Option<String>,
}

impl From<HookRecord> for Hook {
    fn from(hook: HookRecord) -> Self {
        let status = hook.alert_status.as_deref();
        Self {
            id: hook.id,
            is_intact: hook.push_events
                && hook.enable_ssl_verification
                && hook.push_events_branch_filter.is_none_or(|filter| filter.is_empty())
                && status != Some("disabled"),
            failure: (status == Some("temporarily_disabled"))
                .then(|| "GitLab has paused the hook after several failures".to_owned()),
            url: hook.url.into(),
        }
    }
}

#[derive(Deserialize)]
pub struct MergeRequestRecord {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    source_project_id: Option<u64>,
    target_project_id: Option<u64>,
}

impl MergeRequestRecord {
    pub fn is_from_a_fork(&self) -> bool {
        self.source_project_id != self.target_project_id
    }
}

impl From<MergeRequestRecord> for PullRequest {
    fn from(request: MergeRequestRecord) -> Self {
        let body = request.description.unwrap_or_default();
        Self { number: request.iid, url: request.web_url, title: request.title, body }
    }
}

#[derive(Deserialize)]
pub struct Protection {
    name: String,
    push_access_levels: Vec<Level>,
}

/// A key pushes as the Maintainer who added it, or by its own entry. Of several rules the most generous counts.
pub fn blocks_key(rules: &[Protection], branch: &str, key_id: Option<u64>) -> bool {
    let mut rules = rules.iter().filter(|rule| wildmatch::WildMatch::new(&rule.name).matches(branch)).peekable();
    let admits = |entry: &Level| match entry.deploy_key_id {
        Some(_) => entry.deploy_key_id == key_id,
        None => entry.access_level.is_none_or(|level| (1..=MAINTAINER).contains(&level)),
    };
    rules.peek().is_some() && !rules.flat_map(|rule| &rule.push_access_levels).any(admits)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn protection_blocks_a_key_unless_its_user_or_the_key_is_admitted() {
        let rules: Vec<Protection> = from_value(json!([
            { "name": "main", "push_access_levels": [{ "access_level": 40 }] },
            { "name": "env/*", "push_access_levels": [{ "access_level": 0 }, { "access_level": 40, "deploy_key_id": 7 }] },
        ]))
        .unwrap();
        assert!(blocks_key(&rules, "env/prod", None) && blocks_key(&rules, "env/prod", Some(8)));
        assert!(!blocks_key(&rules, "env/prod", Some(7)));
        assert!(!blocks_key(&rules, "main", None) && !blocks_key(&rules, "other", None));
    }

    #[test]
    fn only_a_doomed_project_that_was_renamed_frees_its_path() {
        let has_vacated = |path: &str, marked: Option<&str>| {
            let record = json!({ "id": 5, "path_with_namespace": path, "ssh_url_to_repo": "", "marked_for_deletion_on": marked });
            from_value::<ProjectRecord>(record).unwrap().has_vacated(&"acme/fleet".parse().unwrap())
        };
        assert!(has_vacated("acme/fleet-deleted-5", Some("2026-01-01")));
        assert!(has_vacated("acme/fleet-deletion_scheduled-5", None));
        assert!(!has_vacated("acme/Fleet", Some("2026-01-01")) && !has_vacated("acme/renamed", None));
    }
}
