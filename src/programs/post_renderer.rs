//! Pipes the rendered components through the user's program.

use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{ProcessGroup, Programs};
use crate::error::{Context, Error, Result};
use crate::manifests::{FluxFolder, objects_in, refuse_plain_secret};
use crate::text::text;
use crate::yaml::{self, MAX_MANIFEST_BYTES};

const ORIGIN: &str = "the post-renderer's output";
const STDERR_LINES_SHOWN: usize = 20;

pub struct PostRenderer<'a> {
    pub program: &'a Path,
    pub arguments: Vec<&'a String>,
    pub programs: &'a Programs,
}

impl PostRenderer<'_> {
    /// Returns the text to commit: flux's header, which other tools read, and the program's objects.
    pub async fn run(&self, components: &str, folder: &FluxFolder) -> Result<String> {
        let name = self.program.display();
        let mut child = tokio::process::Command::from(self.programs.command(self.program))
            .args(&self.arguments)
            .env("BOWLINE_CLUSTER", folder.cluster.cluster_name())
            .env("BOWLINE_PATH", folder.cluster.to_string())
            .env("BOWLINE_NAMESPACE", &*folder.namespace)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context(format_args!("cannot start the post-renderer `{name}`"))
            .hint(text!("check that {PostRenderer} names an executable; write `./NAME` for one in this folder"; PostRenderer))?;
        let group = ProcessGroup(child.id());
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            // A program may stop reading; its exit status tells whether that is a failure.
            let _ = stdin.expect("stdin is piped").write_all(components.as_bytes()).await;
            Ok(())
        };
        let (_, output, complaints) = tokio::try_join!(feed, read_all(stdout), read_all(stderr))?;
        let status = child.wait().await.context("cannot wait for the post-renderer")?;
        group.has_exited();

        let header = components.lines().take_while(|line| line.starts_with('#') || *line == "---");
        let header: String = header.map(|line| format!("{line}\n")).collect();
        let objects = match status.success() {
            true => checked_objects(output),
            false => Err(Error::new(format!("the post-renderer `{name}` failed ({status})"))),
        };
        objects.map(|objects| header + objects.trim_start_matches("---\n")).map_err(|error| {
            let complaints = String::from_utf8_lossy(&complaints);
            let lines: Vec<&str> = complaints.lines().collect();
            error.details(lines[lines.len().saturating_sub(STDERR_LINES_SHOWN)..].iter().copied()).hint(
                "it reads the components on stdin and must print the objects to commit; try it on `bowline render`",
            )
        })
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut pipe = pipe.expect("the output is piped").take(MAX_MANIFEST_BYTES as u64 + 1);
    pipe.read_to_end(&mut bytes).await.context("cannot read from the post-renderer")?;
    if bytes.len() > MAX_MANIFEST_BYTES {
        return Err(Error::new(format!("{ORIGIN} is larger than the limit of {} MiB", MAX_MANIFEST_BYTES >> 20)));
    }
    Ok(bytes)
}

fn checked_objects(output: Vec<u8>) -> Result<String> {
    let objects = objects_in(&String::from_utf8(output).context(ORIGIN)?, ORIGIN)?;
    if objects.is_empty() {
        return Err(Error::new(format!("{ORIGIN} is empty")));
    }
    objects.iter().try_for_each(|object| refuse_plain_secret(object, ORIGIN))?;
    Ok(yaml::emit_all(objects.iter().map(|object| &object.json)))
}
