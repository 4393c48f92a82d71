//! Renders Flux's components, which may take a download and a post-renderer, and composes a cluster's folder.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::requested::RequestedCluster;
use crate::engine::session::{Session, in_background};
use crate::error::{Error, Result};
use crate::files::{Edited, Edits, Files};
use crate::git::Snapshot;
use crate::manifests::components::{self, ComponentOptions};
use crate::manifests::compose::record_for;
use crate::manifests::release::Release;
use crate::manifests::selection::{self, Selection};
use crate::manifests::{ClusterRequest, Installed, Record, carry, images};
use crate::net::timed_out;
use crate::programs::PostRenderer;
use crate::settings::{chosen, is_on, listed};
use crate::state::{Desired, ManifestInputs};
use crate::text::text;
use crate::values::{FluxVersion, VersionChoice};

/// How long a download may take when Git already holds the same components.
const OPTIONAL_DOWNLOAD_TIME: Duration = Duration::from_secs(10);

/// The components of one cluster, and the options that go with them.
pub struct Rendered {
    pub components: ComponentOptions,
    pub record: Record,
    pub text: String,
    /// Why Git's copy was taken without comparing it with the release, if it was.
    pub unchecked: Option<String>,
}

/// What the cluster's folder should hold on top of these files.
///
/// A cluster that changes its path gets a copy of its old folder, brought up to date.
pub async fn desired(
    session: &Session,
    cluster: &RequestedCluster,
    inputs: &ManifestInputs<'_>,
    files: &(impl Files + Clone + 'static),
) -> Result<Desired> {
    let old = inputs.folder_left_behind();
    let copies = old.as_ref().map(|old| carry::copies(files, old, inputs.folder)).transpose()?.unwrap_or_default();
    let (Some(old), false) = (old, copies.is_empty()) else {
        return desired_with(session, cluster, inputs, files, &copies).await;
    };
    // The cluster shows its options as the overlay has changed them, and the overlay must not apply twice.
    let in_git = Installed::in_git(&Edited { base: files, edits: &copies }, inputs.folder, &session.read_backs)?;
    let earlier = in_git.or(inputs.earlier);
    let settings = cluster.request.settings.over(&earlier.as_settings());
    let request = ClusterRequest { options: settings.options()?, settings, ..inputs.request.clone() };
    let inputs = ManifestInputs { request: &request, in_git: &in_git, earlier: &earlier, ..*inputs };
    Ok(desired_with(session, cluster, &inputs, files, &copies).await?.on_top_of(copies, &old))
}

async fn desired_with(
    session: &Session,
    cluster: &RequestedCluster,
    inputs: &ManifestInputs<'_>,
    files: &(impl Files + Clone + 'static),
    copies: &Edits,
) -> Result<Desired> {
    let Rendered { components, mut record, text, unchecked } =
        render(session, cluster, inputs, &Edited { base: files, edits: copies }).await?;
    let text = Arc::new(text);
    let compose = async |record: Record| {
        let (programs, files, copies) = (session.programs(), files.clone(), copies.clone());
        let (components, text, given) = (components.clone(), text.clone(), cluster.request.settings.clone());
        let build = move |inputs: &ManifestInputs<'_>| {
            let files = Edited { base: &files, edits: &copies };
            let mut desired = inputs.composed(&programs, &files, components, record, &text)?;
            desired.warnings.extend(inputs.check_in_force(&given, &desired, &files, &programs)?);
            Ok(desired)
        };
        with_copy(inputs, build).await
    };
    let mut desired = compose(record.clone()).await?;
    if is_on(inputs.request.options.source.pin_digests) {
        let wanted = images::to_pin(desired.build.all(), &record.digests);
        if wanted.iter().ne(record.digests.keys()) {
            record.digests.retain(|image, _| wanted.contains(&**image));
            let unknown: Vec<&str> = wanted.into_iter().filter(|image| !record.digests.contains_key(*image)).collect();
            record.digests.extend(session.digests(&unknown, inputs.request).await?);
            desired = compose(record).await?;
        }
        images::check_pinned(desired.build.all())?;
    }
    desired.unchecked.extend(unchecked.map(Into::into));
    Ok(desired)
}

/// Exactly what Git holds, with no download.
pub async fn as_in_git(session: &Session, inputs: &ManifestInputs<'_>, files: &Snapshot) -> Result<Desired> {
    let (programs, files) = (session.programs(), files.clone());
    with_copy(inputs, move |inputs| inputs.as_in_git(&programs, &files)).await
}

/// A build takes time and may wait for kustomize, so it runs in the background, on a copy of its inputs.
async fn with_copy(
    inputs: &ManifestInputs<'_>,
    build: impl FnOnce(&ManifestInputs<'_>) -> Result<Desired> + Send + 'static,
) -> Result<Desired> {
    let (request, folder) = (inputs.request.clone(), inputs.folder.clone());
    let (in_git, earlier) = (inputs.in_git.clone(), inputs.earlier.clone());
    let source = inputs.source.map(|(link, branch)| (link.clone(), branch.to_owned()));
    in_background(move || {
        let source = source.as_ref().map(|(link, branch)| (link, branch.as_str()));
        build(&ManifestInputs { request: &request, folder: &folder, in_git: &in_git, earlier: &earlier, source })
    })
    .await
}

pub async fn render(
    session: &Session,
    cluster: &RequestedCluster,
    inputs: &ManifestInputs<'_>,
    files: &dyn Files,
) -> Result<Rendered> {
    let options = &inputs.request.options;
    let version = wanted_version(session, cluster, inputs).await?;
    let Selection { components, added } =
        selection::select(options, inputs.earlier, version, &inputs.folder.namespace)?;
    let record = record_for(inputs.request, &Selection { components: components.clone(), added }, inputs.earlier)?;
    let is_same_in_git = inputs.in_git.components.as_ref() == Some(&components);
    let in_git = || {
        let path = inputs.folder.shared_components(files)?.unwrap_or(inputs.folder.components());
        Ok::<_, Error>(files.read_text(&path)?.unwrap_or_default())
    };
    let can_keep = is_same_in_git
        && record.post_renderer.is_none()
        && inputs.in_git.record.post_renderer.is_none()
        && chosen(&options.components.manifests).is_none();

    let version = components.version.clone();
    let http = cluster.http(session);
    let release = session.release(&http, &options.components, &version);
    let (mut text, mut unchecked) = (None, None);
    if is_same_in_git && components.version < FluxVersion::OLDEST {
        // A release that is too old to render can still be kept as it is.
        text = Some(in_git()?);
    } else if can_keep {
        match tokio::time::timeout(OPTIONAL_DOWNLOAD_TIME.min(session.deadline().left() / 3), release).await {
            Ok(Ok(release)) => text = Some(rendered(&release, &components, &record)?),
            _ => {
                unchecked = Some(format!(
                    "Flux {} could not be downloaded, so Git's copy of it was kept unchecked",
                    components.version
                ))
            }
        }
    } else {
        text = Some(rendered(&*release.await?, &components, &record)?);
    }
    let mut text = text.map_or_else(in_git, Ok)?;
    if let Some(program) = chosen(&options.customisation.post_renderer) {
        let arguments = listed(&options.customisation.post_renderer_args).collect();
        let renderer = PostRenderer { program, arguments, programs: &session.programs() };
        text = session.deadline().race(renderer.run(&text, inputs.folder)).await.unwrap_or_else(|| {
            Err(timed_out("running the post-renderer")
                .hint(text!("check that it reads stdin to the end and exits, or raise {Timeout}"; Timeout)))
        })?;
    }
    Ok(Rendered { components, record, text, unchecked })
}

async fn wanted_version(
    session: &Session,
    cluster: &RequestedCluster,
    inputs: &ManifestInputs<'_>,
) -> Result<FluxVersion> {
    let options = &inputs.request.options.components;
    match chosen(&options.version) {
        Some(VersionChoice::Exactly(version)) => Ok(version.clone()),
        _ if chosen(&options.manifests).is_some() => Err(Error::usage(
            text!("{Manifests} needs {Version}, since the archive does not name its own"; Manifests, Version),
        )
        .hint(text!("pass the version that it is from, such as {Version}"; Version = FluxVersion::DEFAULT))),
        Some(VersionChoice::Latest) => session.latest_version(&cluster.http(session), options).await,
        None => match &inputs.earlier.components {
            Some(installed) => Ok(installed.version.clone()),
            None => session.default_version(),
        },
    }
}

fn rendered(release: &Release, components: &ComponentOptions, record: &Record) -> Result<String> {
    if let Some(name) = record.added.iter().find(|name| release.controllers().contains(&&***name)) {
        return Err(Error::usage(format!("`{name}` is one of Flux's own controllers"))
            .hint("list it without a source, or give the added controller another name"));
    }
    components::render(release, components)
}
