//! What a registry holds under an artifact's tag, and whether a commit may take its place.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::error::Error;
use crate::settings::ArtifactUrl;
use crate::values::CommitId;

/// The manifest behind a tag.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Published {
    pub digest: String,
    /// Where it was made from, such as `main@sha1:COMMIT`.
    pub revision: Option<String>,
    pub created: Option<Timestamp>,
}

impl Published {
    pub fn commit(&self) -> Option<CommitId> {
        let hash = self.revision.as_deref()?.rsplit([':', '/']).next()?;
        // libgit2 would fill a shorter hash up with zeros.
        if hash.len() == 40 { hash.parse().ok() } else { None }
    }
}

/// A commit that is to be published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub commit: CommitId,
    /// Absent for a checkout that is on no branch.
    pub branch: Option<String>,
    pub time: Timestamp,
    /// The commits before it, as far as the repository at hand has them.
    pub ancestors: BTreeSet<CommitId>,
    pub history: History,
}

/// How much is known about the commits that are not among an [`Origin`]'s ancestors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum History {
    /// The clone is whole, so a commit that is not listed is no ancestor.
    Whole,
    /// The clone is shallow, so it may be one.
    Shallow,
    /// The clone is shallow, and the host has just named this commit as the newest of its branch.
    BranchTip,
}

impl Origin {
    /// The revision as Flux writes it.
    pub fn revision(&self) -> String {
        let branch = self.branch.as_ref().map(|name| format!("{name}@")).unwrap_or_default();
        format!("{branch}sha1:{}", self.commit)
    }

    /// Why publishing this commit would lose what the tag has, if it would.
    pub fn objection(&self, url: &ArtifactUrl, published: &Published) -> Option<Error> {
        let Some(commit) = published.commit() else {
            return Some(Error::refused(format!("{url} holds something that names no Git commit")));
        };
        let is_earlier = match self.history {
            _ if commit == self.commit || self.ancestors.contains(&commit) => true,
            History::Whole => false,
            History::Shallow => published.created.is_some_and(|created| created < self.time),
            History::BranchTip => published.created.is_some_and(|created| created <= self.time),
        };
        if is_earlier {
            return None;
        }
        let created = published.created.map(|time| format!(", from {time}")).unwrap_or_default();
        Some(
            Error::refused(format!("{url} holds a commit that is newer than this one, or of another history")).details(
                [
                    format!("published: {}{created}", published.revision.as_deref().unwrap_or_default().escape_debug()),
                    format!("this one:  {}, from {}", self.revision(), self.time),
                ],
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_commit_that_is_known_to_be_earlier_is_overwritten() {
        let id = |digit: &str| digit.repeat(40).parse::<CommitId>().unwrap();
        let at = |second| Timestamp::from_second(second).unwrap();
        let overwrites = |history, revision: Option<String>, created| {
            let origin = Origin { commit: id("2"), branch: None, time: at(100), ancestors: [id("1")].into(), history };
            let published = Published { digest: String::new(), revision, created: Some(at(created)) };
            origin.objection(&"oci://r.test/a:b".parse().unwrap(), &published).is_none()
        };
        let (parent, unknown) = (Some(format!("main@sha1:{}", id("1"))), Some(format!("main/{}", id("3"))));
        for (history, by_age) in [
            (History::Whole, [false, false, false]),
            (History::Shallow, [true, false, false]),
            (History::BranchTip, [true, true, false]),
        ] {
            assert_eq!([99, 100, 101].map(|created| overwrites(history, unknown.clone(), created)), by_age);
            assert!(overwrites(history, parent.clone(), 101), "a clock that ran ahead changes no ancestry");
            assert!(!overwrites(history, None, 0) && !overwrites(history, Some("v1@sha1:1".to_owned()), 0));
        }
    }
}
