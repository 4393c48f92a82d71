//! From flags and a config file to a request for each cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::environment::Environment;
use super::terminal::Terminal;
use crate::error::{Error, Result};
use crate::manifests::added::AddedManifests;
use crate::manifests::download::DEFAULT_RELEASES_URL;
use crate::net::{Deadline, Http};
use crate::plan::{Member, Session};
use crate::settings::{Given, Inputs, Options, Request, config_file, is_on, listed, options};
use crate::values::{GoDuration, RepositoryUrl};

const DEFAULT_JOBS: usize = 16;
const DEFAULT_TIMEOUT: GoDuration = GoDuration::minutes(5);

/// Ways to say one thing. A layer that uses one of them replaces all of them in the layers below.
const ALTERNATIVES: [&[&[&str]]; 4] = [
    &[&["url"], &["owner", "repository"]],
    &[&["private"], &["visibility"]],
    &[&["gpg-key-ring"], &["ssh-signing-key-file"], &["ssh-signing-reuse-private-key"]],
    &[
        &["token-auth"],
        &["deploy-token-auth"],
        &["github-app-id", "github-app-installation-id", "github-app-private-key-file"],
    ],
];

pub struct Invocation {
    /// Just the command line's options.
    pub flags: Given,
    /// The options that hold for the whole run.
    pub options: Options,
    pub environment: Environment,
    pub terminal: Terminal,
    /// Each cluster's options, and its name if it is part of a fleet.
    clusters: Vec<(Option<String>, Given)>,
}

impl Invocation {
    pub fn new(flags: Given, environment: Environment) -> Result<Self> {
        let file = flags.values("config").next().map(|path| config_file::read(path.as_ref())).transpose()?;
        let (in_file, entries) = file.map(|file| (file.shared, file.clusters)).unwrap_or_default();
        let mut defaults = Given::default();
        environment.get("FLUX_SYSTEM_NAMESPACE").inspect(|namespace| defaults.set("namespace", namespace));
        let in_file = layered(&in_file, &defaults)?;
        let mut shared = layered(&flags, &in_file)?;
        if flags.has("name") && !flags.has("path") && entries.is_empty() {
            shared.remove("path");
        }
        let clusters =
            if entries.is_empty() { vec![(None, shared.clone())] } else { fleet(&flags, &in_file, &entries)? };
        if entries.is_empty() && shared.values("name").count() > 1 {
            return Err(Error::usage("`--name` was given several names")
                .hint("list them under `clusters:` in a `--config` file"));
        }
        let options = shared.parse()?;
        let deadline = Deadline::after(options.run.timeout.unwrap_or(DEFAULT_TIMEOUT).as_std());
        let terminal = Terminal::new(&options.run, &environment, deadline);
        Ok(Self { flags, options, environment, terminal, clusters })
    }

    /// The session, and the clusters with the content of every file that their options name.
    pub async fn start(&self) -> Result<(Session<'_>, Vec<Member>)> {
        let mut requests = Vec::new();
        for (name, given) in &self.clusters {
            let options = given.parse()?;
            let inputs =
                Inputs::read(&options, || super::login::password(self, &options, "Passphrase of the SSH key"))?;
            let replaces_token = self.flags.is_on("token-auth") || self.flags.is_on("with-bearer-token");
            requests.push((name.clone(), Request { given: given.clone(), options, inputs, replaces_token }));
        }
        let mut authorities: Vec<&str> =
            requests.iter().filter_map(|(_, request)| request.inputs.certificate_authority.as_deref()).collect();
        authorities.dedup();
        let authorities = (!authorities.is_empty()).then(|| authorities.join("\n"));
        let session = Session {
            http: Http::new(
                authorities.as_deref().map(str::as_bytes),
                self.environment.direct_ports(),
                self.terminal.deadline.clone(),
            )?,
            operator: &self.terminal,
            tools: self.environment.tools(self.terminal.deadline.clone()),
            kube: self.environment.kube(self.terminal.is_interactive),
            cache: self.environment.cache(),
            releases_url: self.environment.get("BOWLINE_RELEASES_URL").unwrap_or(DEFAULT_RELEASES_URL).to_owned(),
            slots: Semaphore::new(self.jobs()),
            memory: Default::default(),
        };

        let mut loaded = BTreeMap::new();
        for (_, request) in
            requests.iter_mut().filter(|(_, request)| request.options.run.only != Some(crate::settings::Only::Cluster))
        {
            for extra in listed(&request.options.components.components_extra) {
                let Some(source) = &extra.source else { continue };
                if !loaded.contains_key(source) {
                    loaded.insert(
                        source.clone(),
                        Arc::new(AddedManifests::load(&extra.name, source, &session.http, &session.tools).await?),
                    );
                }
                request.inputs.added.insert(extra.name.clone(), loaded[source].clone());
            }
        }
        Ok((session, requests.into_iter().map(|(name, request)| Member::new(name, request)).collect()))
    }

    pub fn jobs(&self) -> usize {
        self.options.run.jobs.map_or(DEFAULT_JOBS, usize::from).min(self.clusters.len())
    }

    pub fn is_verbose(&self) -> bool {
        is_on(self.options.run.verbose)
    }
}

fn layered(upper: &Given, lower: &Given) -> Result<Given> {
    let mut lower = lower.clone();
    // An owner and a name replace the URL's project, but not its host.
    let url = lower.values("url").next().and_then(|url| url.parse::<RepositoryUrl>().ok());
    if let Some(url) = url.filter(|_| !lower.has("hostname") && (upper.has("owner") || upper.has("repository"))) {
        lower.set("hostname", url.web_root());
    }
    for ways in ALTERNATIVES {
        let is_used = |name: &&&str| match options::find(name).is_some_and(options::is_switch) {
            true => upper.is_on(name) || (**name == "private" && upper.has(name)),
            false => upper.values(name).next().is_some(),
        };
        let used: Vec<&str> = ways.iter().filter_map(|way| way.iter().find(is_used).copied()).collect();
        match used[..] {
            [] => {}
            [name] => ways
                .iter()
                .filter(|way| !way.contains(&name))
                .flat_map(|way| *way)
                .for_each(|other| lower.remove(other)),
            // flux takes both, and lets the visibility decide.
            ["private", "visibility"] => {}
            [first, second, ..] => {
                return Err(
                    Error::usage(format!("`--{first}` and `--{second}` exclude each other")).hint("pass one of them")
                );
            }
        }
    }
    Ok(upper.over(&lower))
}

/// The entries that `--name` picks, or all of them.
fn fleet(flags: &Given, shared: &Given, entries: &[Given]) -> Result<Vec<(Option<String>, Given)>> {
    let name_of = |entry: &Given| entry.values("name").collect::<String>();
    let picked: Vec<&str> = flags.values("name").collect();
    if let Some(unknown) = picked.iter().find(|name| entries.iter().all(|entry| name_of(entry) != **name)) {
        return Err(Error::usage(format!("the config file has no cluster `{unknown}`"))
            .hint(format!("`--name` picks from: {}", entries.iter().map(name_of).collect::<Vec<_>>().join(", "))));
    }
    let mut flags = flags.clone();
    flags.remove("name");
    let mut clusters = Vec::new();
    for entry in entries.iter().filter(|entry| picked.is_empty() || picked.contains(&&*name_of(entry))) {
        let given = layered(&flags, &layered(entry, shared)?)?;
        let is_placed = ["kubeconfig", "context", "server"].iter().any(|name| given.values(name).next().is_some());
        if !is_placed && !given.values("only").eq(["git"]) && picked.len() != 1 {
            return Err(Error::usage(format!("the cluster `{}` has no `kubeconfig` or `context`", name_of(entry)))
                .hint("add one to its entry; the current context could be any cluster"));
        }
        clusters.push((Some(name_of(entry)), given));
    }
    Ok(clusters)
}
