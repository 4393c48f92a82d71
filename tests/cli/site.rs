//! The setting of most tests: a Git host, a cluster, and the command lines that join them.

use std::sync::OnceLock;

use lab::{Call, Cluster, FLUX_VERSION, Forge, Host, Lab, Program, Repository, tool, without_schemas};

pub const PROJECT: &str = "acme/fleet";
pub const COMPONENTS: &str = "clusters/prod/flux-system/gotk-components.yaml";
pub const COMPONENT_FLAGS: &str = "clusters/prod/flux-system/gotk-components.flags";
pub const SYNC: &str = "clusters/prod/flux-system/gotk-sync.yaml";
pub const OVERLAY: &str = "clusters/prod/flux-system/kustomization.yaml";
pub const NAMESPACE: &str = "/api/v1/namespaces/flux-system";
/// The fewest objects that make a working Flux.
pub const MINIMAL: &str = "--components=source-controller,kustomize-controller --network-policy=false";
/// The exit status for changes that were not made.
pub const PENDING: i32 = 3;

/// The program under test with these arguments, and neither a token nor a kubeconfig.
pub fn bowline(lab: &Lab, line: &str) -> Program {
    lab.program(env!("CARGO_BIN_EXE_bowline")).args(line)
}

/// A lab whose Flux release has CRDs without schemas, which is several times quicker to parse and install.
pub fn quick_lab() -> Lab {
    let lab = Lab::start();
    lab.releases.publish(FLUX_VERSION, without_schemas);
    lab
}

/// Runs `test` with GitHub and then with GitLab, on the same cluster, which is emptied in between.
pub fn on_both_forges(test: impl Fn(&Site)) {
    let mut site = Site::start(Lab::github);
    test(&site);
    if let Some(cluster) = site.cluster.get() {
        cluster.wipe();
    }
    site.host = site.lab.gitlab();
    test(&site);
}

pub struct Site<H = Forge> {
    cluster: OnceLock<Cluster>,
    pub host: H,
    pub lab: Lab,
}

impl<H: Host> Site<H> {
    /// Starts a host in a [`quick_lab`].
    pub fn start(host: impl FnOnce(&Lab) -> H) -> Self {
        Self::within(quick_lab(), host)
    }

    /// Starts a host in a lab that serves Flux's release as it is.
    pub fn with_stock_release(host: impl FnOnce(&Lab) -> H) -> Self {
        Self::within(Lab::start(), host)
    }

    fn within(lab: Lab, host: impl FnOnce(&Lab) -> H) -> Self {
        Self { cluster: OnceLock::new(), host: host(&lab), lab }
    }

    /// The cluster, which starts on first use. Its context is `prod-context`.
    pub fn cluster(&self) -> &Cluster {
        self.cluster.get_or_init(|| self.lab.cluster("prod-context"))
    }

    pub fn repository(&self) -> Repository {
        self.host.repository(PROJECT)
    }

    /// The program with the token and the kubeconfig, and only these arguments.
    pub fn bowline(&self, line: &str) -> Program {
        bowline(&self.lab, line).host(&self.host).cluster(self.cluster())
    }

    /// `bootstrap` of `clusters/prod` in `acme/fleet`.
    pub fn bootstrap(&self, flags: &str) -> Program {
        self.bowline(&self.bootstrap_line(flags))
    }

    /// `bootstrap --only=git`, without a cluster.
    pub fn prepare(&self, flags: &str) -> Program {
        bowline(&self.lab, &self.bootstrap_line(flags)).args("--only=git").host(&self.host)
    }

    /// The same bootstrap by the real flux, which cannot ask the host for its SSH address.
    pub fn flux(&self, flags: &str) -> Program {
        let line = self.bootstrap_line(&format!("--ssh-hostname={} {flags}", self.host.ssh_hostname()));
        self.lab.program(tool("flux")).args(&line).host(&self.host).cluster(self.cluster())
    }

    /// `status`, `rotate-key` or `uninstall`, allowed to send the token to the host.
    pub fn command(&self, line: &str) -> Program {
        self.bowline(&format!("{line} --hostname={} --ca-file=ca.crt", self.host.hostname()))
    }

    /// The usual arguments of `bootstrap`, less those that `flags` gives again.
    pub fn bootstrap_line(&self, flags: &str) -> String {
        let hostname = self.host.hostname();
        let usual = [
            ("--hostname=", hostname.as_str()),
            ("--ca-file=", "ca.crt"),
            ("--owner=", "acme"),
            ("--repository=", "fleet"),
            ("--path=", "clusters/prod"),
            ("--timeout=", "100s"),
        ];
        let is_replaced = |flag: &str| flags.contains(flag) || (flag == "--path=" && flags.contains("--name="));
        let kept = usual.iter().filter(|(flag, _)| !is_replaced(flag)).map(|(flag, value)| format!("{flag}{value} "));
        format!("bootstrap {} {}{flags}", self.host.provider(), kept.collect::<String>())
    }

    /// The start of a config file for `acme/fleet`, to be saved in the lab's folder.
    pub fn config(&self) -> String {
        let (provider, hostname) = (self.host.provider(), self.host.hostname());
        format!(
            "apiVersion: bowline/v1\nprovider: {provider}\nhostname: {hostname}\nca-file: ca.crt\nowner: acme\n\
             repository: fleet\n"
        )
    }

    #[track_caller]
    pub fn assert_synced(&self) {
        self.cluster().assert_synced(&self.repository());
    }

    /// Asserts that the cluster's key is the project's only one, with this permission.
    #[track_caller]
    pub fn assert_one_key(&self, writable: bool) {
        let keys: Vec<_> = self.host.keys(PROJECT).into_iter().map(|key| (key.key, key.writable)).collect();
        assert_eq!(keys, [(self.cluster().public_key(), writable)]);
    }

    /// Asserts that `action` sends the cluster no changing request.
    #[track_caller]
    pub fn sparing_the_cluster<T>(&self, action: impl FnOnce() -> T) -> T {
        without_writes("cluster", || self.cluster.get().map(Cluster::writes).unwrap_or_default(), action)
    }
}

impl Site {
    /// Creates the project with one commit.
    pub fn seed(&self, files: &[(&str, &str)]) -> Repository {
        let repository = self.host.create(PROJECT);
        repository.commit(&[&[("README.md", "# Fleet\n")], files].concat());
        repository
    }

    /// Forgets every project and empties the cluster.
    pub fn reset(&self) {
        self.host.state().projects.clear();
        self.cluster().wipe();
    }

    /// Asserts that `action` sends the host no changing request.
    #[track_caller]
    pub fn sparing_the_host<T>(&self, action: impl FnOnce() -> T) -> T {
        without_writes("host", || self.host.server.writes(), action)
    }

    /// Runs `program`, and asserts that it sends no changing request anywhere.
    #[track_caller]
    pub fn read_only(&self, program: Program) -> lab::Outcome {
        let writes = || (self.host.server.writes(), self.cluster.get().map(Cluster::writes).unwrap_or_default());
        let (before, outcome, after) = (writes(), program.run(), writes());
        let made = [&after.0[before.0.len()..], &after.1[before.1.len()..]].concat();
        assert!(made.is_empty(), "expected no write, and saw {made:#?}\n{outcome}");
        outcome
    }
}

#[track_caller]
fn without_writes<T>(place: &str, writes: impl Fn() -> Vec<Call>, action: impl FnOnce() -> T) -> T {
    let before = writes().len();
    let result = action();
    assert_eq!(writes()[before..], [], "the {place} was written to");
    result
}
