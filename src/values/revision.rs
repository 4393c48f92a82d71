//! Revisions as Flux writes them: `main@sha1:COMMIT`, `refs/heads/main@sha1:COMMIT` or `TAG@sha1:COMMIT`.

/// Whether two revisions name one commit, however each spells the branch.
pub fn is_same_commit(one: &str, other: &str) -> bool {
    one.rsplit(':').next() == other.rsplit(':').next()
}

/// The branch that a revision names. A tag that was followed by `ref.tag` looks just like a branch.
pub fn branch_in(revision: &str) -> Option<&str> {
    let (name, _) = revision.rsplit_once("@sha")?;
    name.strip_prefix("refs/heads/").or(Some(name).filter(|name| !name.starts_with("refs/")))
}

/// The revision as people read it, such as `main@1a2b3c4`.
pub fn short(revision: &str) -> String {
    match revision.rsplit_once("@sha1:") {
        Some((branch, commit)) => format!("{branch}@{}", commit.get(..7).unwrap_or(commit)),
        None => revision.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_reference_names_the_same_branch_and_commit() {
        assert!(is_same_commit("refs/heads/env/a@sha1:12", "env/a@sha1:12") && !is_same_commit("a@sha1:1", "a@sha1:2"));
        let branches = ["refs/heads/env/a@sha1:12", "env/a@sha1:12", "refs/tags/v1@sha1:12", "sha1:12"].map(branch_in);
        assert_eq!(branches, [Some("env/a"), Some("env/a"), None, None]);
    }
}
