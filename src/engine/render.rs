//! The text of `bowline render`, which needs no repository and no cluster.

use std::collections::BTreeMap;

use super::observe::manifests::{self, Rendered};
use super::render_tree::render_tree;
use super::session::Session;
use super::setup;
use crate::error::{Error, Result};
use crate::manifests::components::ComponentOptions;
use crate::manifests::{FluxFolder, Installed, Record, images};
use crate::object::Object;
use crate::settings::{Command, Request, is_on};
use crate::state::ManifestInputs;
use crate::text::text;
use crate::values::ClusterPath;
use crate::yaml;

pub async fn render(session: &Session, request: &Request) -> Result<String> {
    let [requested] = &setup::clusters(session, request, Command::Render).await?[..] else {
        return Err(Error::usage("the config file has several clusters").hint(text!("pick one with {Name}"; Name)));
    };
    let request = &requested.request;
    let namespace = request.options.components.namespace.clone().unwrap_or(ComponentOptions::default().namespace);
    let by_name = request.options.sync.name.iter().flatten().next().map(ClusterPath::named);
    let folder = FluxFolder { cluster: request.options.sync.path.clone().or(by_name).unwrap_or_default(), namespace };
    if let Some(checkout) = &request.options.command.tree {
        return render_tree(
            checkout,
            &folder,
            &request.options,
            session.default_version()?,
            &session.programs(),
            &|warning| session.dialogue.warn(None, warning),
        );
    }
    let (nothing, files) = (Installed::default(), BTreeMap::new());
    let inputs = ManifestInputs { request, folder: &folder, in_git: &nothing, earlier: &nothing, source: None };
    let warn = |warning: &crate::text::Text| session.dialogue.warn(None, warning);
    let lists_images = is_on(request.options.command.images);
    if !is_on(request.options.command.built) && !lists_images {
        let Rendered { record, text, .. } = manifests::render(session, requested, &inputs, &files).await?;
        let is_customised =
            !Record::customisation_in(&request.settings).is_empty() || request.inputs.kustomization.is_some();
        if is_customised || !record.added.is_empty() || !record.patches.is_empty() {
            warn(&text!("this output leaves out patches and added controllers; pass {Built} to include them"; Built));
        }
        return Ok(text);
    }
    let desired = manifests::desired(session, requested, &inputs, &files).await?;
    desired.warnings.iter().for_each(warn);
    if lists_images {
        return Ok(images::in_objects(desired.build.all()).into_iter().map(|image| format!("{image}\n")).collect());
    }
    let printed =
        |objects: &[Object]| objects.iter().map(|object| yaml::emit_all([&*object.whole()])).collect::<String>();
    let mut text = printed(&desired.build.objects);
    for added in &desired.build.added {
        text += request.inputs.added.get(&added.name).map_or("", |source| &source.crds);
        text += &printed(&added.objects);
    }
    Ok(text)
}
