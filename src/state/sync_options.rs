//! Turns a run's options and a cluster's link into what `gotk-sync.yaml` is to say.

use super::{Link, ManifestInputs};
use crate::credentials::secret::{CredentialKind, Secret};
use crate::error::{Error, Result};
use crate::manifests::sync::{DEFAULT_INTERVAL, DEFAULT_PERIOD, DEFAULT_SECRET, SyncObjects};
use crate::manifests::sync_file::SyncOptions;
use crate::manifests::sync_source::{ArtifactSource, Wish};
use crate::settings::{ArtifactUrl, OptionId, chosen, is_on, listed};
use crate::text::text;

impl ManifestInputs<'_> {
    pub(super) fn sync_options(&self) -> Result<Option<SyncOptions>> {
        let Some((link, branch)) = self.source else { return Ok(None) };
        let (flags, source) = (&self.request.options.sync, &self.request.options.source);
        let artifact = chosen(&source.sync_from).map(|url| self.artifact_source(url)).transpose()?;
        let reference = chosen(&source.sync_ref).cloned();
        let mut notes = Secret::absent("", "");
        if artifact.is_some() || chosen(&source.sync_auth).is_some() {
            link.address.record(&mut notes);
        }
        Ok(Some(SyncOptions {
            namespace: self.folder.namespace.clone(),
            provider: link.provider,
            url: link.url.clone(),
            branch: branch.to_owned(),
            path: self.folder.cluster.clone(),
            interval: flags.interval.as_ref().map(|given| given.0.unwrap_or(DEFAULT_INTERVAL)),
            period: flags.sync_period.as_ref().map(|given| given.0.unwrap_or(DEFAULT_PERIOD)),
            secret_name: (link.kind != CredentialKind::Anonymous)
                .then(|| chosen(&flags.secret_name).map_or(DEFAULT_SECRET, |name| name).to_owned()),
            auth_provider: self.auth_provider(link),
            // A pin that someone wrote by hand is not this option's to remove.
            reference: (reference.is_some() || self.had(OptionId::SyncRef)).then_some(reference),
            artifact,
            notes: serde_json::from_value(notes.expose_object().annotations().clone()).unwrap_or_default(),
            recurse_submodules: is_on(flags.recurse_submodules),
            sparse_checkout: listed(&flags.sparse_checkout).cloned().collect(),
            running: self.running_sync(),
        }))
    }

    fn had(&self, option: OptionId) -> bool {
        self.earlier.record.options.has(option)
    }

    fn auth_provider(&self, link: &Link) -> Wish<String> {
        match chosen(&self.request.options.source.sync_auth) {
            _ if link.kind == CredentialKind::App => Wish::Set("github".to_owned()),
            Some(auth) => Wish::new(auth.provider(), true),
            None => Wish::new(None, self.had(OptionId::SyncAuth) || self.in_git.sync.uses_github_app()),
        }
    }

    fn artifact_source(&self, url: &ArtifactUrl) -> Result<ArtifactSource> {
        let (options, settings, inputs) = (&self.request.options, &self.request.settings, &self.request.inputs);
        let for_git_only = [
            (OptionId::SyncRef, settings.has_value(OptionId::SyncRef)),
            (OptionId::SparseCheckout, settings.has_value(OptionId::SparseCheckout)),
            (OptionId::RecurseSubmodules, is_on(options.sync.recurse_submodules)),
        ];
        if let Some((option, _)) = for_git_only.into_iter().find(|(_, is_used)| *is_used) {
            let error = text!("{option} is for a cluster that reads Git, and with {SyncFrom} it does not"; option => option, SyncFrom);
            return Err(Error::usage(error).hint(text!("pass {reset}"; reset => option.set_to(""))));
        }
        let is_keyless = chosen(&options.source.sync_auth).is_some();
        let is_insecure = is_on(options.source.insecure_registry);
        let names_authority = settings.has(OptionId::SyncCaFile) || settings.has(OptionId::CaFile);
        let has_authority = inputs.artifact_authority.is_some() && !is_insecure;
        Ok(ArtifactSource {
            url: url.clone(),
            is_insecure,
            login: Wish::new(
                (inputs.artifact_login.is_some() && !is_keyless).then_some(()),
                is_keyless || settings.has(OptionId::SyncCreds),
            ),
            authority: Wish::new(has_authority.then_some(()), names_authority || is_insecure),
            signature: Wish::new(inputs.cosign_key.as_ref().map(|_| ()), settings.has(OptionId::SyncCosignKeyFile)),
        })
    }

    /// The earlier sync objects, less what our own patches gave them.
    fn running_sync(&self) -> SyncObjects {
        let mut sync = self.earlier.sync.clone();
        let patched = [
            ("decryption", self.earlier.record.has_age_key),
            ("serviceAccountName", self.had(OptionId::Multitenant)),
            ("postBuild", self.had(OptionId::SubstituteVars)),
        ];
        if let Some(spec) = sync.kustomization.as_mut().and_then(|root| root.json["spec"].as_object_mut()) {
            spec.retain(|field, _| !patched.contains(&(field, true)));
        }
        sync
    }
}
