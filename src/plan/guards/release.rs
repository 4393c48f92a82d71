//! Guards against options that the chosen Flux release does not have.

use serde_json::Value;

use crate::credentials::secret::CredentialKind;
use crate::error::Error;
use crate::manifests::sync::ARTIFACT_KIND;
use crate::object::Object;
use crate::settings::{OptionId, SyncAuth, chosen};
use crate::state::{Address, Observation, RepositoryState};
use crate::text::text;
use crate::values::FluxVersion;

/// Fields of the sync objects, the option that sets each, and the first release that has it.
const NEWER_FIELDS: [(&str, OptionId, &str); 2] =
    [("spec.sparseCheckout", OptionId::SparseCheckout, "2.6"), ("spec.provider", OptionId::GithubAppId, "2.5")];

/// Checks the source and the Kustomization against the CRDs that are committed beside them.
pub(super) fn unsupported_fields(observation: &Observation) -> Option<Error> {
    let (build, version) = (&observation.desired.build, &observation.desired.components.version);
    build.sync(&observation.folder.namespace).both().find_map(|object| {
        let crd = build.objects.iter().find(|crd| crd.defines(object))?;
        let Some(schema) = schema_for(crd, object) else {
            if object.kind() == ARTIFACT_KIND {
                return Some(
                    Error::new(text!("{SyncFrom} needs Flux 2.6 or later, and this is {version}"; SyncFrom))
                        .hint(text!("pass a later {Version}"; Version)),
                );
            }
            return Some(
                Error::new(format!("Flux {version} does not serve {} as {}", object.kind(), object.api_version()))
                    .hint(text!("upgrade it by passing {Version} or a later one"; Version = FluxVersion::OLDEST)),
            );
        };
        let field = first_unknown(object.spec(), &schema["properties"]["spec"], "spec")?;
        if let Some(auth) = chosen(&observation.request.options.source.sync_auth)
            && field == "spec.provider"
        {
            let choices = schema["properties"]["spec"]["properties"]["provider"]["enum"].as_array().into_iter().flatten();
            let clouds = choices.filter_map(|choice| choice.as_str()?.parse::<SyncAuth>().ok()).map(|cloud| cloud.to_string());
            let known = Vec::from_iter([SyncAuth::None.to_string()].into_iter().chain(clouds)).join("`, `");
            return Some(
                Error::new(text!("Flux {version} has no {SyncAuth} for a {}", object.kind(); SyncAuth = auth))
                    .hint(text!("it takes `{known}`; a later {Version} or an artifact with {SyncFrom} may take more"; Version, SyncFrom)),
            );
        }
        Some(match NEWER_FIELDS.iter().find(|(newer, ..)| *newer == field) {
            Some((_, option, release)) => {
                Error::new(text!("{option} needs Flux {release} or later, and this is {version}"; option => *option))
                    .hint(text!("pass a later {Version}, or do without it"; Version))
            }
            None => Error::new(format!("Flux {version} does not accept `{field}` of {}", object.id()))
                .hint(text!("correct it in `{}` or in your patch, or pass a later {Version}",
                observation.folder.sync(); Version)),
        })
    })
}

fn schema_for<'a>(crd: &'a Object, object: &Object) -> Option<&'a Value> {
    let (_, version) = object.api_version().split_once('/')?;
    let served = crd.versions().iter().find(|found| found["name"] == version && found["served"] == true)?;
    Some(&served["schema"]["openAPIV3Schema"])
}

/// The path of the first field that the schema lacks, or whose value is not among its choices.
fn first_unknown(value: &Value, schema: &Value, path: &str) -> Option<String> {
    // Flux may substitute a variable before it applies the object.
    let is_literal = value.as_str().is_some_and(|text| !text.contains("${"));
    if is_literal && schema["enum"].as_array().is_some_and(|choices| !choices.contains(value)) {
        return Some(path.to_owned());
    }
    let known = schema["properties"].as_object().filter(|_| schema["x-kubernetes-preserve-unknown-fields"] != true)?;
    value.as_object()?.iter().find_map(|(name, inner)| match known.get(name) {
        Some(schema) => first_unknown(inner, schema, &format!("{path}.{name}")),
        None => Some(format!("{path}.{name}")),
    })
}

/// Before 2.7, source-controller asks for an App's token without trusting the Secret's certificate authority.
pub(super) fn app_without_authority(observation: &Observation, repository: &RepositoryState) -> Option<Error> {
    let version = &observation.desired.components.version;
    let is_new_app = observation.link.kind == CredentialKind::App && !observation.in_git.sync.uses_github_app();
    let is_self_hosted = matches!(&repository.address, Address::Hosted { provider, hostname, .. } if provider.public_host().as_ref() != Some(hostname));
    let has_own_authority = is_self_hosted && observation.request.inputs.certificate_authority.is_some();
    (is_new_app && has_own_authority && *version < FluxVersion::new(2, 7, 0)).then(|| {
        Error::new(text!("a GitHub App with {CaFile} needs Flux 2.7 or later, and this is {version}"; CaFile))
            .hint(text!("pass a later {Version}, or use a deploy key or {TokenAuth}"; Version, TokenAuth))
    })
}
