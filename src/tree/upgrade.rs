//! What each minor release of Flux breaks, and which objects of a cluster that concerns.
//!
//! API versions that a release drops are not listed, since its CRDs tell those.

use super::variables::{Data, Entries, data_id, data_of};
use super::{Live, Outcome, Tree, abridged, quoted};
use crate::error::Error;
use crate::flux::{Kind, WrittenKustomization, WrittenRelease};
use crate::manifests::components;
use crate::object::Object;
use crate::values::FluxVersion;

/// The newest minor whose release notes the tables below cover.
const NEWEST: u64 = 10;

/// The oldest Kubernetes 1.x that each Flux 2.x runs on. Up to 2.9 that is what its `flux check` demands; for 2.10 it
/// is from the release's announcement.
pub const OLDEST_KUBERNETES: [(u64, u64); 6] = [(10, 35), (8, 33), (7, 32), (6, 31), (5, 30), (0, 28)];

const NOTIFICATIONS: &str = "notification.toolkit.fluxcd.io";
const IMAGES: &str = "image.toolkit.fluxcd.io";
const ANNOUNCEMENT_OF_2_10: &str = "https://fluxcd.io/blog/2026/10/flux-v2.10.0/";

struct Change {
    minor: u64,
    /// Completes "Flux 2.N …".
    what: &'static str,
    mend: &'static str,
    source: &'static str,
    /// A controller, and the setting of a feature gate with which it behaves as before.
    way_back: Option<(&'static str, &'static str)>,
    find: fn(&Cluster<'_>) -> Vec<Hit>,
}

const CHANGES: [Change; 7] = [
    Change {
        minor: 8,
        what: "waits for a chart's objects by their status conditions, so a release that passed may time out",
        mend: "set `spec.waitStrategy.name: legacy` on one that does",
        source: "https://github.com/fluxcd/helm-controller/blob/v1.5.0/CHANGELOG.md",
        way_back: Some(("helm-controller", "UseHelm3Defaults=true")),
        find: |cluster| cluster.releases(|release| !release.has_wait_strategy),
    },
    Change {
        minor: 9,
        what: "fails a Kustomization that uses a variable which is not set",
        mend: "set the variable, give it a default as in `${name:=}`, or write `$${name}` to keep the text",
        source: "https://github.com/fluxcd/kustomize-controller/blob/v1.9.0/CHANGELOG.md",
        way_back: Some(("kustomize-controller", "StrictPostBuildSubstitutions=false")),
        find: unset_variables,
    },
    Change {
        minor: 9,
        what: "passes a chart's hooks through `postRenderers` too",
        mend: "if the patches must not touch hooks, set `spec.postRenderStrategy: nohooks` along with the upgrade",
        source: "https://github.com/fluxcd/helm-controller/blob/v1.6.0/CHANGELOG.md",
        way_back: Some(("helm-controller", "UseHelm3Defaults=true")),
        find: |cluster| cluster.releases(|release| release.has_post_renderers && !release.has_post_render_strategy),
    },
    Change {
        minor: 9,
        what: "refuses the calls to a Receiver of the type `gcr` whose Secret lacks `email` or `audience`",
        mend: "add both entries to the Secret",
        source: "https://github.com/fluxcd/notification-controller/blob/v1.9.0/CHANGELOG.md",
        way_back: None,
        find: |cluster| {
            let receivers = cluster.all(NOTIFICATIONS, "Receiver").filter(|found| found.spec()["type"] == "gcr");
            let check = |receiver| match cluster.secret_of(receiver) {
                Some(entries) if entries.contains_key("email") && entries.contains_key("audience") => None,
                entries => Some(Hit { is_certain: entries.is_some(), ..Hit::possible(receiver) }),
            };
            receivers.filter_map(check).collect()
        },
    },
    Change {
        minor: 10,
        what: "no longer lets its controllers make tokens for the ServiceAccount that an object names",
        mend: "bind a role with `create` on `serviceaccounts/token` to the controller first",
        source: ANNOUNCEMENT_OF_2_10,
        way_back: None,
        find: |cluster| {
            let sources =
                [Kind::GitRepository, Kind::OciRepository, Kind::Bucket].map(|kind| (kind.group(), kind.name()));
            let others = [(NOTIFICATIONS, "Provider"), (IMAGES, "ImageRepository")];
            let objects = sources.into_iter().chain(others).flat_map(|(group, kind)| cluster.all(group, kind));
            objects
                .filter(|object| object.spec()["serviceAccountName"].as_str().is_some_and(|name| !name.is_empty()))
                .map(Hit::possible)
                .collect()
        },
    },
    Change {
        minor: 10,
        what: "drops an Alert's `spec.summary` and a Provider's `spec.interval` when it converts them to v1",
        mend: "move the summary to `spec.eventMetadata.summary`, and remove the interval",
        source: ANNOUNCEMENT_OF_2_10,
        way_back: None,
        find: |cluster| {
            let with = |kind, field: &'static str| {
                cluster.all(NOTIFICATIONS, kind).filter(move |found| !found.spec()[field].is_null())
            };
            with("Alert", "summary").chain(with("Provider", "interval")).map(Hit::possible).collect()
        },
    },
    Change {
        minor: 10,
        what: "drops the proxy and TLS settings in a Provider's `secretRef` when it converts it to v1",
        mend: "move them to Secrets that `spec.proxySecretRef` and `spec.certSecretRef` name",
        source: ANNOUNCEMENT_OF_2_10,
        way_back: None,
        find: |cluster| {
            let has_settings = |entries: Entries| {
                ["proxy", "caFile", "ca.crt", "tls.crt"].iter().any(|key| entries.contains_key(*key))
            };
            let providers = cluster.all(NOTIFICATIONS, "Provider");
            providers
                .filter(|provider| cluster.secret_of(provider).is_some_and(has_settings))
                .map(Hit::possible)
                .collect()
        },
    },
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Breakage {
    /// What would stop working, with the objects and the mend.
    pub certain: Vec<Error>,
    pub possible: Vec<String>,
}

impl Tree {
    /// What an upgrade breaks. The tree is the one after the upgrade, so that a mend in the same commit counts.
    pub fn breakage(&self, from: &FluxVersion, to: &FluxVersion, live: &Live) -> Breakage {
        let (cluster, mut breakage) = (Cluster { tree: self, live }, Breakage::default());
        for change in CHANGES.iter().filter(|change| (from.0.minor + 1..=to.0.minor).contains(&change.minor)) {
            if change.way_back.is_some_and(|(controller, gate)| cluster.has_gate(controller, gate)) {
                continue;
            }
            let (certain, possible): (Vec<Hit>, _) =
                (change.find)(&cluster).into_iter().partition(|hit| hit.is_certain);
            let (Change { mend, source, .. }, headline) = (change, format!("Flux 2.{} {}", change.minor, change.what));
            if !possible.is_empty() {
                let objects = abridged(possible.iter().map(|hit| &hit.line));
                breakage.possible.push(format!("{headline}. That may concern {objects}: {mend}; see {source}"));
            }
            if !certain.is_empty() {
                let error = Error::new(headline).list(certain.into_iter().map(|hit| hit.line)).hint(*mend);
                breakage.certain.push(error.hint(match change.way_back {
                    Some((controller, gate)) => {
                        format!("or turn that off in {controller} with the gate `{gate}`; see {source}")
                    }
                    None => format!("see {source}"),
                }));
            }
        }
        if to.0.minor > NEWEST.max(from.0.minor) {
            breakage.possible.push(format!(
                "Bowline knows what Flux breaks only up to 2.{NEWEST}; read the release notes for {to} before you go on"
            ));
        }
        breakage
    }
}

/// An object that a change concerns.
struct Hit {
    line: String,
    is_certain: bool,
}

impl Hit {
    fn possible(object: &Object) -> Self {
        Self { line: object.id().to_string(), is_certain: false }
    }
}

struct Cluster<'a> {
    tree: &'a Tree,
    live: &'a Live,
}

impl<'a> Cluster<'a> {
    fn all(&self, group: &str, kind: &str) -> std::vec::IntoIter<&'a Object> {
        self.tree.with_live(self.live, group, kind).into_iter()
    }

    fn releases(&self, test: fn(&WrittenRelease<'_>) -> bool) -> Vec<Hit> {
        let releases = self.all(Kind::HelmRelease.group(), Kind::HelmRelease.name());
        releases.filter(|release| test(&WrittenRelease::of(release))).map(Hit::possible).collect()
    }

    fn secret_of(&self, object: &Object) -> Option<Entries> {
        let id = data_id("Secret", object.namespace(), object.spec()["secretRef"]["name"].as_str()?);
        if let Data::Entries(entries) = data_of(&id, self.tree.get(&id), self.live) { Some(entries) } else { None }
    }

    fn has_gate(&self, controller: &str, gate: &str) -> bool {
        let objects = self.tree.objects().map(|applied| &applied.object);
        let deployments = objects.filter(|object| object.kind() == "Deployment" && object.name() == controller);
        let arguments = deployments.flat_map(components::arguments);
        let lists = arguments.filter_map(|argument| argument.strip_prefix("--feature-gates="));
        lists.flat_map(|list| list.split(',')).any(|setting| setting.trim() == gate)
    }
}

fn unset_variables(cluster: &Cluster<'_>) -> Vec<Hit> {
    let (mut hits, mut settled) = (Vec::new(), std::collections::BTreeSet::new());
    for node in &cluster.tree.nodes {
        let Outcome::Built(built) = &*node.outcome else { continue };
        for (name, file) in &built.unset {
            let line = format!("{}: `{name}` in `{file}`", node.id());
            hits.push(Hit { line, is_certain: !node.kustomization.spec.suspend });
        }
        // A variable whose value is encrypted is set all the same. Any other that is unknown may not be.
        let open = Vec::from_iter(built.unknown.iter().filter(|name| !node.sets_variable(name)));
        if !open.is_empty() {
            hits.push(Hit { line: format!("{} ({})", node.id(), quoted(open)), is_certain: false });
        }
        settled.insert(node.id());
    }
    let all = cluster.all(Kind::Kustomization.group(), Kind::Kustomization.name());
    let unbuilt = all.filter(|found| WrittenKustomization::of(found).substitutes && !settled.contains(&found.id()));
    hits.extend(unbuilt.map(Hit::possible));
    hits
}
