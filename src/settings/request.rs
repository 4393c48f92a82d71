//! Combines the flags and the config file into the settings of each cluster.

use std::path::Path;

use super::config_file::{self, ConfigFile};
use super::{Command, OptionId, Settings, Stored, ValueKind};
use crate::error::{Error, Result};
use crate::text::text;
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
    /// Every cluster of the fleet's file, unless only some of them were picked.
    pub(crate) is_whole_fleet: bool,
    /// Whether a token that the cluster already has is replaced by this run's. A config file only names the kind of
    /// credential, so that a colleague's run does not put their own token in the cluster.
    pub(crate) replaces_token: bool,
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
            fleet(&flags, &in_file, &entries)?
        };
        Ok(Self {
            replaces_token: flags.is_on(OptionId::TokenAuth) || flags.is_on(OptionId::WithBearerToken),
            is_whole_fleet: clusters.len() == entries.len(),
            flags,
            shared,
            clusters,
        })
    }

    /// The options that hold for the whole run, from the flags and the top of the config file.
    pub fn settings(&self) -> &Settings {
        &self.shared
    }

    /// Whether the config file lists clusters under `clusters:`.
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

    /// Each cluster's settings as one command reads them.
    pub(crate) fn clusters_for(&self, command: Command) -> Result<Vec<ClusterSettings>> {
        let mut clusters = self.clusters.clone();
        for ClusterSettings { name, settings } in &mut clusters {
            if command == Command::Bootstrap && settings.is_on(OptionId::Exact) {
                *settings = with_omitted_options_reset(settings);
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
fn with_omitted_options_reset(settings: &Settings) -> Settings {
    let mut resets = Settings::default();
    OptionId::all().filter(|id| id.spec().stored != Stored::Nowhere).for_each(|id| resets.put(id, ""));
    resets.put(OptionId::Namespace, "flux-system");
    if settings.is_on(OptionId::WithBearerToken) {
        // A bearer token is a token, so this option alone asks for token authentication.
        resets.remove(OptionId::TokenAuth);
    }
    settings.over(&resets)
}

fn layered(upper: &Settings, lower: &Settings) -> Result<Settings> {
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

/// The entries that `--name` and `--wave` pick, or all of them.
fn fleet(flags: &Settings, shared: &Settings, entries: &[Settings]) -> Result<Vec<ClusterSettings>> {
    let name_of = |entry: &Settings| entry.values(OptionId::Name).collect::<String>();
    let wave_of = |settings: &Settings| settings.values(OptionId::Wave).next()?.parse::<u64>().ok();
    let names: Vec<&str> = flags.values(OptionId::Name).collect();
    if let Some(unknown) = names.iter().find(|name| entries.iter().all(|entry| name_of(entry) != **name)) {
        return Err(Error::usage(format!("the config file has no cluster `{unknown}`"))
            .list(entries.iter().map(name_of))
            .hint(text!("{Name} picks from the clusters listed above"; Name)));
    }
    let is_picked = |entry: &&Settings| {
        (names.is_empty() || names.contains(&&*name_of(entry)))
            && wave_of(flags).is_none_or(|wave| wave == wave_of(entry).or(wave_of(shared)).unwrap_or(0))
    };
    let overrides = flags.only(|id| !matches!(id, OptionId::Name | OptionId::Wave));
    let mut clusters = Vec::new();
    for entry in entries.iter().filter(is_picked) {
        clusters.push(ClusterSettings {
            name: Some(name_of(entry)),
            settings: layered(&overrides, &layered(entry, shared)?)?,
        });
    }
    if clusters.is_empty() {
        return Err(Error::usage(text!("no cluster of the config file is in that {Wave}"; Wave))
            .hint("give entries a `wave`; one without it is in wave 0"));
    }
    Ok(clusters)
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
