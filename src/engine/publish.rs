//! `bowline publish`: pushes a checkout's commit to a registry as a Flux artifact.

use super::session::{Session, in_background};
use super::setup;
use crate::error::{Error, Result};
use crate::registry::CheckedOut;
use crate::settings::{Allow, Command, Request, is_on};
use crate::state::Published;
use crate::text::text;

/// Returns a line with `REGISTRY/NAME@DIGEST`, as `cosign sign` takes it.
pub async fn publish(session: &Session, request: &Request) -> Result<String> {
    let [cluster] = &setup::clusters(session, request, Command::Publish).await?[..] else {
        return Err(Error::usage("`publish` is about one artifact, and the config file has several clusters"));
    };
    let options = &cluster.request.options;
    let (Some(folder), Some(url)) = (options.command.tree.clone(), &options.command.to) else {
        return Err(Error::usage(text!("`publish` needs {Tree} and {To}"; Tree, To))
            .hint(text!("pass them as {Tree} and {To}"; Tree = ".", To = "oci://registry.example.com/fleet:prod")));
    };
    let (has_changes, checkout) =
        in_background(move || CheckedOut::open(&folder).map(|checkout| (checkout.has_changes(), checkout))).await?;
    let mut origin = checkout.origin.clone();
    origin.branch = options.repository.branch.as_ref().map(ToString::to_string).or(origin.branch);
    if has_changes {
        session
            .dialogue
            .warn(None, "the checkout has changes that are not committed; the artifact holds only the commit");
    }
    if !checkout.submodules.is_empty() {
        session
            .dialogue
            .warn(None, format!("the artifact leaves out the submodules `{}`", checkout.submodules.join("`, `")));
    }

    let may_replace = |found: &Published| match origin.objection(url, found) {
        Some(error) if !options.run.allows(Allow::DataLoss) => Err(error.hint(
            text!("publish the branch's newest commit, or pass {Allow} to overwrite it"; Allow = Allow::DataLoss),
        )),
        _ => Ok(()),
    };
    let (registry, deadline) = (
        session.registry_of(url, &cluster.request.inputs, is_on(options.source.insecure_registry)).await?,
        session.deadline(),
    );
    let published = match registry.published(url, &deadline).await? {
        Some(found) if found.commit() == Some(origin.commit) => found,
        found => {
            found.iter().try_for_each(may_replace)?;
            let limit = deadline.clone();
            let layer = in_background(move || checkout.layer(&limit)).await?;
            registry.publish(url, &layer, &origin, may_replace, &deadline).await?
        }
    };
    Ok(format!("{}/{}@{}\n", url.registry, url.name, published.digest))
}
