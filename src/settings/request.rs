//! Combines the flags and the config file into the settings of each cluster.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::config_file::{self, ConfigFile};
use super::fleet;
use super::{Command, OptionId, Settings, ValueKind};
use crate::error::{Error, Result};
use crate::text::{Text, text};
use crate::values::RepositoryUrl;

/// Ways to say one thing. A layer that uses one of them replaces all of them in the layers below.
const ALTERNATIVES: [&[&[OptionId]]; 4] = [
    &[&[OptionId::Url], &[OptionId::Owner, OptionId::Repository]],
    &[&[OptionId::Private], &[OptionId::Visibility]],
    &[&[OptionId::GpgKeyRing], &[OptionId::SshSigningKeyFile], &[OptionId::SshSigningReusePrivateKey]],
    &[
        &[OptionId::TokenAuth],
        &[OptionId::DeployTokenAuth],
        &[OptionId::GithubAppId, OptionId::GithubAppInstallationId, OptionId::GithubAppPrivateKeyFile],
    ],
];

/// Options that say which repository and folder a cluster has. Every command takes them from a config file.
const LOCATION: [OptionId; 4] = [OptionId::Owner, OptionId::Repository, OptionId::Name, OptionId::Path];

/// What a run is asked to do, for one cluster or for a fleet.
#[derive(Debug, Clone)]
pub struct Request {
    flags: Settings,
    shared: Settings,
    pub(crate) clusters: Vec<ClusterSettings>,
    /// Every cluster of the fleet, whichever of them were picked. It is empty if the request is for no fleet.
    pub(crate) whole_fleet: Vec<ClusterSettings>,
    /// The options that were given for this one run. Consent that stands in a file counts for less.
    pub(crate) given_for_this_run: Vec<OptionId>,
    /// What the user should know about the way in which the settings combine.
    pub(crate) warnings: Vec<Text>,
    /// Whether a token that the cluster already has is replaced by this run's. A config file only names the kind of
    /// credential, so that a colleague's run does not put their own token in the cluster.
    pub(crate) replaces_token: bool,
    /// The options that `exact` does not reset.
    kept: Vec<OptionId>,
    home: Option<PathBuf>,
}

/// The settings of one cluster.
#[derive(Debug, Clone)]
pub struct ClusterSettings {
    /// Its name, if it is part of a fleet.
    pub name: Option<String>,
    pub settings: Settings,
}

impl Request {
    /// Layers `settings` over the config file that [`OptionId::Config`] names, if any, and that over `defaults`.
    ///
    /// A path that starts with `~/` is taken to be below `home`.
    pub(crate) fn new(settings: &Settings, defaults: &Settings, home: Option<&Path>) -> Result<Self> {
        let flags = settings.clone().with_home(home);
        let file = flags.values(OptionId::Config).next().map(|path| config_file::read(path.as_ref())).transpose()?;
        let ConfigFile { shared: in_file, clusters: entries } = file.unwrap_or_default();
        let in_file = layered(&in_file.with_home(home), defaults)?;
        let entries: Vec<Settings> = entries.into_iter().map(|entry| entry.with_home(home)).collect();
        let mut shared = layered(&flags, &in_file)?;
        let whole_fleet = fleet::members(&flags, &in_file, &entries)?;
        let clusters = if entries.is_empty() {
            if flags.has(OptionId::Name) && !flags.has(OptionId::Path) {
                shared.remove(OptionId::Path);
            }
            if shared.values(OptionId::Name).count() > 1 {
                return Err(Error::usage(text!("{Name} was given several names"; Name))
                    .hint(text!("list them under `clusters:` in a {Config} file"; Config)));
            }
            vec![ClusterSettings { name: None, settings: shared.clone() }]
        } else {
            fleet::picked(&flags, &whole_fleet)?
        };
        Ok(Self {
            replaces_token: flags.is_on(OptionId::TokenAuth) || flags.is_on(OptionId::WithBearerToken),
            given_for_this_run: flags.ids().collect(),
            warnings: fleet::dropped_items(&flags, &in_file, &entries),
            whole_fleet,
            kept: Vec::new(),
            home: home.map(Path::to_owned),
            flags,
            shared,
            clusters,
        })
    }

    /// Makes this the request of a fleet, as `clusters:` does in a config file.
    ///
    /// Each cluster's settings need a name of their own, and override the settings that the request was made with.
    pub fn with_clusters(self, clusters: impl IntoIterator<Item = Settings>) -> Result<Self> {
        if self.is_fleet() || self.shared.has(OptionId::Name) {
            return Err(Error::usage("the request already names its clusters")
                .hint("make it from the settings that the clusters share"));
        }
        let entries: Vec<Settings> = clusters.into_iter().map(|entry| entry.with_home(self.home.as_deref())).collect();
        let names: BTreeSet<&str> = entries.iter().flat_map(|entry| entry.values(OptionId::Name)).collect();
        let has_one_name = |entry: &Settings| entry.values(OptionId::Name).count() == 1;
        if entries.is_empty() || names.len() != entries.len() || !entries.iter().all(has_one_name) {
            return Err(Error::usage(text!("a fleet needs clusters, each with one {Name} of its own"; Name)));
        }
        let clusters = fleet::members(&Settings::default(), &self.shared, &entries)?;
        let warnings = fleet::dropped_items(&Settings::default(), &self.shared, &entries);
        Ok(Self { whole_fleet: clusters.clone(), clusters, warnings, ..self })
    }

    /// The options that hold for the whole run, from the flags and the top of the config file.
    pub fn settings(&self) -> &Settings {
        &self.shared
    }

    /// Whether the request lists its clusters by name, as a config file does under `clusters:`.
    pub fn is_fleet(&self) -> bool {
        self.clusters.iter().any(|cluster| cluster.name.is_some())
    }

    /// The number of clusters that the run is about.
    pub fn cluster_count(&self) -> usize {
        self.clusters.len()
    }

    /// Leaves a working token in the cluster even if this run logs in with another, such as a short-lived one.
    #[must_use]
    pub fn keeping_stored_token(self) -> Self {
        Self { replaces_token: false, ..self }
    }

    /// Treats [`OptionId::Allow`] as standing in a file, where it outlives the change that it was written for.
    ///
    /// It then passes a loss only in the form that names the cluster's folder, such as `repoint:clusters/next`.
    /// Likewise, [`OptionId::ReplaceCluster`] then does not suffice against a cluster that is known to be alive.
    #[must_use]
    pub fn with_standing_consent(self) -> Self {
        Self { given_for_this_run: Vec::new(), ..self }
    }

    /// Whether the run is about every cluster of a fleet.
    pub(crate) fn is_whole_fleet(&self) -> bool {
        self.clusters.len() == self.whole_fleet.len()
    }

    /// Leaves these options as they are installed if they are omitted, even with [`OptionId::Exact`].
    #[must_use]
    pub fn keeping(self, options: impl IntoIterator<Item = OptionId>) -> Self {
        Self { kept: options.into_iter().collect(), ..self }
    }

    /// Each cluster's settings as one command reads them.
    pub(crate) fn clusters_for(&self, command: Command) -> Result<Vec<ClusterSettings>> {
        let mut clusters = self.clusters.clone();
        for ClusterSettings { name, settings } in &mut clusters {
            if command == Command::Bootstrap && settings.is_on(OptionId::Exact) {
                *settings = with_omitted_options_reset(settings, &self.kept);
            } else if !matches!(command, Command::Bootstrap | Command::Render) {
                // A config file describes a bootstrap. The rest of it must not turn a rotation into a change of settings.
                *settings = settings.only(|id| match id {
                    OptionId::Only | OptionId::Allow | OptionId::Force => self.flags.has(id),
                    _ => id.spec().commands.contains(&command) || LOCATION.contains(&id),
                });
            }
            let needs_cluster =
                !matches!(command, Command::Render | Command::Publish) && !settings.values(OptionId::Only).eq(["git"]);
            let names_cluster =
                [OptionId::Kubeconfig, OptionId::Context, OptionId::Server].map(|id| settings.has_value(id));
            let is_only_pick = self.flags.values(OptionId::Name).count() == 1;
            if let Some(name) =
                name.as_ref().filter(|_| needs_cluster && !names_cluster.contains(&true) && !is_only_pick)
            {
                return Err(Error::usage(format!("the cluster `{name}` has no `kubeconfig` or `context`"))
                    .hint("add one to its entry; the current context could be any cluster"));
            }
        }
        Ok(clusters)
    }
}

/// Sets each remembered option that is omitted to the empty value, which restores its default.
fn with_omitted_options_reset(settings: &Settings, kept: &[OptionId]) -> Settings {
    let mut resets = Settings::default();
    OptionId::all().filter(|id| id.spec().is_remembered() && !kept.contains(id)).for_each(|id| resets.put(id, ""));
    resets.put(OptionId::Namespace, "flux-system");
    if settings.is_on(OptionId::WithBearerToken) {
        // A bearer token is a token, so this option alone asks for token authentication.
        resets.remove(OptionId::TokenAuth);
    }
    settings.over(&resets)
}

pub(super) fn layered(upper: &Settings, lower: &Settings) -> Result<Settings> {
    let mut lower = lower.clone();
    // An owner and a name replace the URL's project, but not its host.
    let names_project = upper.has(OptionId::Owner) || upper.has(OptionId::Repository);
    let url = lower.values(OptionId::Url).next().and_then(|url| url.parse::<RepositoryUrl>().ok());
    if let Some(url) = url.filter(|_| names_project && !lower.has(OptionId::Hostname)) {
        lower.put(OptionId::Hostname, url.web_root());
    }
    for ways in ALTERNATIVES {
        let is_used = |id: &OptionId| match id.spec().kind {
            ValueKind::Switch if *id != OptionId::Private => upper.is_on(*id),
            _ => upper.has_value(*id),
        };
        let used: Vec<OptionId> = ways.iter().filter_map(|way| way.iter().copied().find(is_used)).collect();
        match used[..] {
            [] => {}
            [id] => {
                ways.iter().filter(|way| !way.contains(&id)).flat_map(|way| *way).for_each(|other| lower.remove(*other))
            }
            // flux takes both, and lets the visibility decide.
            [OptionId::Private, OptionId::Visibility] => {}
            [first, second, ..] => {
                return Err(Error::usage(
                    text!("{first} and {second} exclude each other"; first => first, second => second),
                )
                .hint("pass one of them"));
            }
        }
    }
    Ok(upper.over(&lower))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(file: &str, flags: &[(OptionId, &str)]) -> Result<Request> {
        let path = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(&path, format!("apiVersion: bowline/v1\n{file}")).unwrap();
        let mut settings = Settings::default();
        settings.put(OptionId::Config, path.path().display());
        flags.iter().for_each(|(id, value)| settings.put(*id, value));
        Request::new(&settings, &Settings::default(), Some(Path::new("/home/me")))
    }

    fn first(request: &Request, command: Command) -> Settings {
        request.clusters_for(command).unwrap().remove(0).settings
    }

    #[test]
    fn exact_resets_what_is_remembered_but_not_the_version_or_the_key() {
        let settings = first(&request("exact: true\nsize: large\n", &[]).unwrap(), Command::Bootstrap);
        assert!(settings.values(OptionId::Size).eq(["large"]));
        for reset in [OptionId::Patch, OptionId::TokenAuth, OptionId::Interval, OptionId::LogLevel] {
            assert!(settings.has(reset) && !settings.has_value(reset), "{reset}");
        }
        assert!(!settings.has(OptionId::Version) && !settings.has(OptionId::PrivateKeyFile));
        settings.options().unwrap();
    }

    #[test]
    fn a_rotation_takes_only_the_location_from_a_config_file() {
        let request = request("owner: acme\ntoken-auth: true\nonly: git\nexact: true\n", &[]).unwrap();
        let settings = first(&request, Command::RotateKey).only(|id| id != OptionId::Config);
        assert_eq!(settings.as_flags(), ["--owner=acme"]);
    }

    #[test]
    fn a_fleet_of_values_is_the_fleet_of_the_same_file() {
        let in_file = request(
            "size: small\nclusters:\n- {name: a, context: x}\n- {name: b, size: large, kubeconfig: ~/b}\n",
            &[],
        );
        let shared = || request("size: small\n", &[]).unwrap();
        let a = Settings::builder().name("a").context("x").build().unwrap();
        let b = Settings::builder().name("b").size(crate::settings::Size::Large).kubeconfig("~/b").build().unwrap();
        let settings = |request: Request| -> Vec<_> {
            let clusters = request.clusters_for(Command::Bootstrap).unwrap().into_iter();
            clusters.map(|cluster| (cluster.name, cluster.settings.only(|id| id != OptionId::Config))).collect()
        };
        assert_eq!(settings(shared().with_clusters([a.clone(), b]).unwrap()), settings(in_file.unwrap()));
        for bad in [vec![], vec![Settings::default()], vec![a.clone(), a]] {
            assert!(shared().with_clusters(bad).is_err());
        }
    }

    #[test]
    fn a_clusters_list_adds_to_the_shared_one_or_warns_of_what_it_drops() {
        let file = "only: git\ntoleration-keys: [infra]\nvar: {region: eu, tier: a}\nclusters:\n\
                    - {name: a, toleration-keys+: [gpu]}\n- {name: b, toleration-keys: [gpu], var: {region: us, tier: b}}\n\
                    - {name: c, toleration-keys: [spot]}\n- {name: d, toleration-keys: []}\n";
        let fleet = request(file, &[]).unwrap();
        assert!(fleet.clusters[0].settings.values(OptionId::TolerationKeys).eq(["infra", "gpu"]));
        let expected = "`toleration-keys` of b and 1 more replaces the shared list, and so drops infra; \
                        `toleration-keys+` adds to it";
        assert_eq!(fleet.warnings, [expected.into()]);
        let entry = |keys: &str| format!("clusters:\n- {{name: a, {keys}}}\n");
        for bad in ["shards+: [a]\n".to_owned(), entry("size+: large"), entry("shards: [a], shards+: [b]")] {
            assert!(request(&bad, &[]).is_err(), "{bad}");
        }
    }

    #[test]
    fn consent_stands_unless_it_is_a_flag() {
        let by_flag = request("allow: [repoint]\n", &[(OptionId::Allow, "repoint")]).unwrap();
        let stands = |request: &Request| !request.given_for_this_run.contains(&OptionId::Allow);
        assert!(!stands(&by_flag) && stands(&by_flag.with_standing_consent()));
        assert!(stands(&request("allow: [repoint]\n", &[]).unwrap()));
    }

    #[test]
    fn a_wave_flag_picks_clusters() {
        let file = "only: git\nclusters:\n- name: a\n- {name: b, wave: 1}\n";
        let names = |wave| request(file, &[(OptionId::Wave, wave)]).map(|request| request.clusters[0].name.clone());
        assert_eq!((names("0"), names("1")), (Ok(Some("a".to_owned())), Ok(Some("b".to_owned()))));
        assert!(names("2").is_err());
    }

    #[test]
    #[cfg(unix)]
    fn a_tilde_is_the_home_folder_in_flags_and_in_the_file() {
        let request = request("ca-file: ~/ca.crt\n", &[(OptionId::ComponentsExtra, "arc=~/arc.yaml")]).unwrap();
        let flags = request.settings().as_flags();
        assert_eq!(flags[..2], ["--ca-file=/home/me/ca.crt", "--components-extra=arc=/home/me/arc.yaml"]);
    }
}
