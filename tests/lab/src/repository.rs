//! A host's bare repository, read and changed directly with Git.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{text, try_output};
use crate::tools;

/// One branch of a bare repository.
#[derive(Clone, Debug)]
pub struct Repository {
    folder: PathBuf,
    branch: String,
}

impl Repository {
    pub(crate) fn open(folder: PathBuf, branch: &str) -> Self {
        Self { folder, branch: branch.to_owned() }
    }

    pub(crate) fn create(folder: PathBuf, branch: &str) -> Self {
        text(tools::command("git").args(["init", "--bare", "--template=", "--initial-branch", branch]).arg(&folder));
        Self::open(folder, branch)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The name of the branch.
    pub fn branch(&self) -> &str {
        &self.branch
    }

    /// Another branch of the same repository.
    pub fn on(&self, branch: &str) -> Self {
        Self::open(self.folder.clone(), branch)
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = tools::command("git");
        command.arg("--git-dir").arg(&self.folder);
        command
    }

    /// Runs Git, which must succeed, and returns what it printed.
    pub fn git(&self, arguments: &[&str]) -> String {
        text(self.command().args(arguments))
    }

    /// The branch's newest commit, if the branch exists.
    pub fn tip(&self) -> Option<String> {
        let listed = self.git(&["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{}", self.branch)]);
        listed.lines().next().map(str::to_owned)
    }

    /// The tip in Flux's form, `BRANCH@sha1:COMMIT`.
    pub fn revision(&self) -> String {
        format!("{}@sha1:{}", self.branch, self.tip().expect("the branch exists"))
    }

    /// The number of commits on the branch.
    pub fn commit_count(&self) -> usize {
        self.tip().map_or(0, |tip| self.git(&["rev-list", &tip]).lines().count())
    }

    /// The tip's commit in a `git log` format such as `%s`.
    pub fn describe(&self, format: &str) -> String {
        self.git(&["log", "-1", &format!("--format={format}"), &self.branch]).trim().to_owned()
    }

    /// The paths of all files at the tip.
    pub fn files(&self) -> Vec<String> {
        let listed = self.git(&["ls-tree", "-r", "-z", "--name-only", &self.branch]);
        listed.split_terminator('\0').map(str::to_owned).collect()
    }

    /// The text of a file at the tip.
    pub fn read(&self, path: &str) -> String {
        self.git(&["show", &format!("{}:{path}", self.branch)])
    }

    /// Every commit of every branch, with its changes.
    pub fn history(&self) -> String {
        self.git(&["log", "--all", "--patch"])
    }

    /// Commits files, as someone else's push would.
    pub fn commit(&self, files: &[(&str, &str)]) {
        let edit = |(path, content): &(&str, &str)| format!("M 644 inline {path}\ndata {}\n{content}\n", content.len());
        self.commit_edits(&files.iter().map(edit).collect::<String>());
    }

    /// Commits the removal of a file or folder.
    pub fn remove(&self, path: &str) {
        self.commit_edits(&format!("D {path}\n"));
    }

    /// Commits edits written in the form of `git fast-import`.
    pub fn commit_edits(&self, edits: &str) {
        let parent = self.tip().map(|tip| format!("from {tip}\n")).unwrap_or_default();
        let head = format!("commit refs/heads/{}\ncommitter Lab <lab@example.com> now\ndata 4\nEdit\n", self.branch);
        self.import(format!("{head}{parent}{edits}").as_bytes());
    }

    /// Feeds a stream to `git fast-import`.
    pub fn import(&self, stream: &[u8]) {
        try_output(self.command().args(["fast-import", "--quiet", "--date-format=now"]), stream)
            .unwrap_or_else(|reason| panic!("git fast-import failed: {reason}"));
    }
}
