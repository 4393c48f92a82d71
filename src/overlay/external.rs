//! The build by kustomize or kubectl, on a temporary copy of the files that it needs.

use std::io;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::inputs::Inputs;
use super::{Built, Tools, resource};
use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::net::Deadline;

pub fn build(files: &dyn Files, folder: &str, tools: &Tools, feature: &str) -> Result<Built> {
    let (program, verb) = match (&tools.kustomize, &tools.kubectl) {
        (Some(kustomize), _) => (kustomize, "build"),
        (None, Some(kubectl)) => (kubectl, "kustomize"),
        (None, None) => {
            return Err(Error::new(format!("{feature} needs `kustomize` or `kubectl`, and neither is on PATH"))
                .hint("install one of them, or do without it"));
        }
    };
    let inputs = Inputs::gather(files, folder)?;
    let copy = tempfile::tempdir().context("cannot make a temporary folder")?;
    let root = inputs.write(copy.path())?;
    let mut command = Command::new(program);
    command.args([verb, "--load-restrictor=LoadRestrictionsNone"]).arg(root.join(folder)).current_dir(&root);
    command.env_clear().envs(tools.environment.iter().cloned());
    let output = output_by(&mut command, tools.deadline.as_ref())
        .context(format_args!("cannot run `{}`", program.display()))?
        .ok_or_else(|| {
            Error::new(format!("`--timeout` ran out while `{}` was building `./{folder}`", program.display()))
                .hint("check that its remote resources can be reached from here, or raise `--timeout`")
        })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr).replace(&*root.to_string_lossy(), ".");
        return Err(Error::new(format!("`{}` cannot build `./{folder}`", program.display()))
            .details(said.lines().filter(|line| !line.starts_with("# Warning")).take(10).map(without_objects))
            .hint("correct the kustomization"));
    }
    let text = String::from_utf8(output.stdout).context("cannot read the output of kustomize")?;
    let resources = resource::parse(&text, "kustomize build")?;
    let unmatched = inputs.unmatched(&resources);
    Ok(Built { objects: resources.into_iter().map(|resource| resource.object).collect(), unmatched })
}

/// Nothing if the deadline comes first. The output goes to files: the tool's own children would hold a pipe open.
fn output_by(command: &mut Command, deadline: Option<&Deadline>) -> io::Result<Option<Output>> {
    let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let mut child = command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(Output { status, stdout: fs_err::read(&stdout)?, stderr: fs_err::read(&stderr)? }));
        }
        if deadline.is_some_and(|deadline| deadline.left().is_zero()) {
            return child.kill().and_then(|()| child.wait()).map(|_| None);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Some of kustomize's messages dump a whole object, which may be a Secret.
fn without_objects(line: &str) -> String {
    match (line.find("map["), line.rfind('}')) {
        (Some(start), Some(end)) if start < end => format!("{}...{}", &line[..start], &line[end + 1..]),
        _ => line.to_owned(),
    }
}
