//! Builds a kustomization with the real kustomize or kubectl, on a temporary copy of the files that it needs.

use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::{ProcessGroup, Programs};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::overlay::{Cache, CopyFiles, Kustomize};
use crate::text::text;

impl Kustomize for Programs {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn check_time(&self) -> Result<()> {
        match &self.deadline {
            Some(deadline) if deadline.is_over() => {
                Err(Error::new(text!("{Timeout} ran out while building the manifests"; Timeout))
                    .with_kind(ErrorKind::Timeout)
                    .hint(
                        text!("check that any remote resources can be reached from here, or raise {Timeout}"; Timeout),
                    ))
            }
            _ => Ok(()),
        }
    }

    fn run(&self, copy_files: &CopyFiles<'_>, folder: &str, feature: &str) -> Result<String> {
        let (program, verb) = match (&self.kustomize, &self.kubectl) {
            (Some(kustomize), _) => (kustomize, "build"),
            (None, Some(kubectl)) => (kubectl, "kustomize"),
            (None, None) => {
                return Err(Error::new(format!("{feature} needs `kustomize` or `kubectl`, and neither is on PATH"))
                    .hint("install one of them, or do without it"));
            }
        };
        let copy = tempfile::tempdir().context("cannot make a temporary folder")?;
        let root = copy_files(copy.path())?;
        let mut command = self.command(program);
        command.args([verb, "--load-restrictor=LoadRestrictionsNone"]).arg(root.join(folder)).current_dir(&root);
        let output = self.output_of(&mut command)?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr).replace(&*root.to_string_lossy(), ".");
            return Err(Error::new(format!("`{}` cannot build `./{folder}`", program.display()))
                .details(said.lines().filter(|line| !line.starts_with("# Warning")).take(10).map(without_objects))
                .hint("correct the kustomization"));
        }
        String::from_utf8(output.stdout).context("cannot read the output of kustomize")
    }
}

impl Programs {
    /// The output goes to files, because the program's own children would hold a pipe open.
    fn output_of(&self, command: &mut Command) -> Result<Output> {
        let attempt = format!("cannot run `{}`", command.get_program().display());
        let (stdout, stderr) = (NamedTempFile::new().context(&attempt)?, NamedTempFile::new().context(&attempt)?);
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().context(&attempt)?)
            .stderr(stderr.reopen().context(&attempt)?);
        let mut child = command.spawn().context(&attempt)?;
        let group = ProcessGroup(Some(child.id()));
        loop {
            if let Some(status) = child.try_wait().context(&attempt)? {
                group.has_exited();
                let read = |file| fs_err::read(file).context(&attempt);
                return Ok(Output { status, stdout: read(&stdout)?, stderr: read(&stderr)? });
            }
            if let Err(error) = self.check_time() {
                drop(group);
                let _ = child.kill().and_then(|()| child.wait());
                return Err(error.details([format!("`{}` was still running", command.get_program().display())]));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Some of kustomize's messages dump a whole object, which may be a Secret.
fn without_objects(line: &str) -> String {
    match (line.find("map["), line.rfind('}')) {
        (Some(start), Some(end)) if start < end => format!("{}...{}", &line[..start], &line[end + 1..]),
        _ => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_in_process_stops_once_the_time_is_up() {
        let files = [
            ("kustomization.yaml", "resources: [a.yaml]"),
            ("a.yaml", "{apiVersion: v1, kind: A, metadata: {name: a}}"),
        ];
        let files = std::collections::BTreeMap::from(files.map(|(path, text)| (path.to_owned(), text.to_owned())));
        let build = |seconds| {
            let deadline = Some(crate::net::Deadline::after(std::time::Duration::from_secs(seconds)));
            crate::overlay::build(&files, "", &Programs { deadline, ..Programs::default() })
        };
        assert_eq!(build(600).unwrap().objects.len(), 1);
        assert_eq!(build(0).unwrap_err().kind, crate::error::ErrorKind::Timeout);
    }
}
