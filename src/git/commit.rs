//! Making one commit on top of a snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use git2::{FileMode, ObjectType, Oid, Repository, Signature, Tree};

use crate::credentials::Signer;
use crate::error::{Context, Result};
use crate::files::Edits;
use crate::memo::Memo;
use crate::shared_text::SharedText;
use crate::text::text;
use crate::values::CommitId;

#[derive(Debug, Clone)]
pub struct CommitSpec {
    pub author_name: String,
    pub author_email: String,
    pub message: String,
    pub signer: Option<Arc<Signer>>,
}

/// Writes the commit and returns it, or `base` itself if the edits change nothing.
pub fn write(repository: &Repository, base: Option<CommitId>, edits: &Edits, spec: &CommitSpec) -> Result<CommitId> {
    let attempt = "cannot make the commit";
    let parent = base.map(|id| repository.find_commit(id)).transpose().context(attempt)?;
    let old_tree = parent.as_ref().map(git2::Commit::tree).transpose().context(attempt)?;
    // The clusters of a fleet share their largest files, which are then hashed once.
    let blobs = Memo::<SharedText, Oid, 64>::new();
    let blob = |text: &SharedText| blobs.get_or_try(text, || repository.blob(text.whole().as_bytes()));
    let edits = edits.iter().map(|(path, content)| Ok((path.as_str(), content.as_ref().map(blob).transpose()?)));
    let edits = edits.collect::<Result<_, git2::Error>>().context(attempt)?;
    let tree = edited_tree(repository, old_tree, edits).context(attempt)?;
    if let Some(parent) = parent.as_ref().filter(|parent| parent.tree_id() == tree.id()) {
        return Ok(parent.id());
    }
    let author = Signature::now(&spec.author_name, &spec.author_email)
        .context(attempt)
        .hint(text!("{AuthorName} and {AuthorEmail} must not be empty or hold `<` or `>`"; AuthorName, AuthorEmail))?;
    let message = format!("{}\n", spec.message.trim_end());
    let content = repository.commit_create_buffer(&author, &author, &message, &tree, parent.as_ref().as_slice());
    let content = content.context(attempt)?;
    match &spec.signer {
        Some(signer) => {
            repository.commit_signed(&String::from_utf8_lossy(&content), signer.sign(&content)?.trim_end(), None)
        }
        None => repository.odb().and_then(|objects| objects.write(ObjectType::Commit, &content)),
    }
    .context(attempt)
}

/// Rewrites only the folders on the way to an edit; paths are relative to `old`.
fn edited_tree<'a>(
    repository: &'a Repository,
    old: Option<Tree<'a>>,
    edits: Vec<(&str, Option<Oid>)>,
) -> Result<Tree<'a>, git2::Error> {
    let mut builder = repository.treebuilder(old.as_ref())?;
    let old_entry = |name: &str| old.as_ref()?.get_name(name).map(|entry| (entry.id(), entry.filemode()));
    let mut set = |name: &str, entry: Option<(Oid, i32)>| match entry {
        Some((id, mode)) => builder.insert(name, id, mode).map(drop),
        None if old_entry(name).is_some() => builder.remove(name),
        None => Ok(()),
    };
    let mut folders = BTreeMap::<&str, Vec<_>>::new();
    for (path, content) in edits {
        if let Some((folder, rest)) = path.split_once('/') {
            folders.entry(folder).or_default().push((rest, content));
        } else {
            let mode = old_entry(path).map_or(FileMode::Blob.into(), |(_, mode)| mode);
            set(path, content.map(|id| (id, mode)))?;
        }
    }
    for (folder, edits) in folders {
        let old_folder = old_entry(folder).map(|(id, _)| repository.find_tree(id)).transpose()?;
        let tree = edited_tree(repository, old_folder, edits)?;
        set(folder, (!tree.is_empty()).then(|| (tree.id(), FileMode::Tree.into())))?;
    }
    repository.find_tree(builder.write()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Files;
    use crate::git::Snapshot;
    use crate::git::snapshot::Store;

    fn edits(pairs: &[(&str, Option<&str>)]) -> Edits {
        pairs.iter().map(|(path, text)| (path.to_string(), text.map(Into::into))).collect()
    }

    /// A commit with a script, a link, a submodule and `old/only`.
    fn varied(repository: &Repository) -> CommitId {
        let blob = repository.blob(b"x").unwrap();
        let mut tree = git2::build::TreeUpdateBuilder::new();
        tree.upsert("run.sh", blob, FileMode::BlobExecutable).upsert("link", blob, FileMode::Link);
        tree.upsert("module", "a".repeat(40).parse().unwrap(), FileMode::Commit).upsert(
            "old/only",
            blob,
            FileMode::Blob,
        );
        let empty = edited_tree(repository, None, Vec::new()).unwrap();
        let tree = repository.find_tree(tree.create_updated(repository, &empty).unwrap()).unwrap();
        let author = Signature::now("Test", "test@example.com").unwrap();
        repository.commit(None, &author, &author, "start", &tree, &[]).unwrap()
    }

    #[test]
    fn only_what_is_edited_changes() {
        let store = Store::new().unwrap();
        let (author_name, author_email) = ("Test".to_owned(), "test@example.com".to_owned());
        let spec = CommitSpec { author_name, author_email, message: "edit".to_owned(), signer: None };
        let edits = edits(&[("run.sh", Some("y")), ("a/b/c", Some("z")), ("old/only", None), ("never/was", None)]);
        let repository = store.open().unwrap();
        let base = varied(&repository);
        let commit = write(&repository, Some(base), &edits, &spec).unwrap();
        assert_eq!(write(&repository, Some(commit), &edits, &spec), Ok(commit));

        let tree = repository.find_commit(commit).unwrap().tree().unwrap();
        let modes: Vec<_> =
            tree.iter().map(|entry| format!("{} {:o}", entry.name().unwrap(), entry.filemode())).collect();
        assert_eq!(modes, ["a 40000", "link 120000", "module 160000", "run.sh 100755"]);
        let snapshot = Snapshot::new(store.clone(), "main", commit);
        assert_eq!(store.with(|repository| repository.find_commit(commit).unwrap().parent_id(0).unwrap()), base);
        assert_eq!(snapshot.walk("").unwrap(), ["a/b/c", "run.sh"]);
        assert_eq!(snapshot.walk("a").unwrap(), ["a/b/c"]);
        assert_eq!(snapshot.read("a/b/c"), Ok(Some(b"z".to_vec())));
        for absent in ["", "../a", "a", "link", "module", "module/x", "run.sh/x"] {
            assert_eq!(snapshot.read(absent), Ok(None), "{absent}");
        }
    }

    #[test]
    fn an_edit_never_replaces_another_kind_of_entry() {
        let store = Store::new().unwrap();
        let snapshot = Snapshot::new(store.clone(), "main", store.with(varied));
        let check = |path| snapshot.check_edits(&edits(&[(path, Some("new"))]));
        for (path, kind) in [("run.sh/a", "a file"), ("link", "link"), ("module/a/b", "submodule"), ("old", "a folder")]
        {
            assert!(check(path).unwrap_err().message.contains(kind), "{path}");
        }
        assert_eq!(check("old/only").and(check("old/new/file")), Ok(()));
    }
}
