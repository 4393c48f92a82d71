//! The world of `cargo demo`, which the tutorial's commands also run in.

use std::path::Path;

use crate::trees::{config_map, kustomization};
use crate::{Cluster, Gitea, Host, Lab, Program, Repository, tool};

const PROJECT: &str = "acme/fleet";

/// A real Gitea and a real API server.
pub struct Demo {
    /// The cluster, whose context is `demo`.
    pub cluster: Cluster,
    /// The Git host.
    pub gitea: Gitea,
    /// The folder and the release page.
    pub lab: Lab,
}

impl Demo {
    /// Starts both servers, with no project and no Flux.
    pub fn start() -> Self {
        let lab = Lab::start();
        let (cluster, gitea) = std::thread::scope(|scope| {
            let gitea = scope.spawn(|| lab.gitea());
            (lab.cluster("demo"), gitea.join().expect("Gitea starts"))
        });
        cluster.collect_garbage();
        Self { cluster, gitea, lab }
    }

    /// Makes the project, with three Kustomizations that each need the one before.
    pub fn commit_tree(&self) -> Repository {
        self.gitea.post("/orgs/acme/repos", serde_json::json!({"name": "fleet", "private": true, "auto_init": true}));
        let reads =
            "dependsOn: [{name: settings}]\npostBuild: {substituteFrom: [{kind: ConfigMap, name: cluster-vars}]}";
        let repository = self.gitea.repository(PROJECT);
        repository.commit(&[
            ("clusters/prod/namespaces.yaml", &kustomization("namespaces", "")),
            ("clusters/prod/settings.yaml", &kustomization("settings", "dependsOn: [{name: namespaces}]")),
            ("clusters/prod/apps.yaml", &kustomization("apps", reads)),
            ("namespaces/shop.yaml", "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"),
            ("settings/prices.yaml", &config_map("shop", "prices", "{currency: EUR}")),
            ("apps/web.yaml", &config_map("shop", "web", "{region: '${region}'}")),
        ]);
        repository
    }

    /// The arguments that take the cluster from empty to running, in lines of a readable length.
    pub fn arguments(&self) -> [String; 2] {
        [
            format!(
                "bootstrap gitea --hostname={} --ca-file=ca.crt --owner=acme --repository=fleet",
                self.gitea.hostname()
            ),
            "--name=prod --var=region=eu-1 --wait=all".to_owned(),
        ]
    }

    /// That command.
    pub fn bootstrap(&self, bowline: &Path) -> Program {
        self.lab.program(bowline).host(&self.gitea).cluster(&self.cluster).args(&self.arguments().join(" "))
    }

    /// The deploy keys of the project.
    pub fn keys(&self) -> Vec<crate::DeployKey> {
        self.gitea.keys(PROJECT)
    }

    /// The lines that set a shell up for these servers.
    pub fn exports(&self, bowline: &Path) -> [String; 6] {
        let folder_of = |program: &Path| program.parent().expect("a program is in a folder").display().to_string();
        [
            format!("export PATH=\"{}:$PATH:{}\"", folder_of(bowline), folder_of(&tool("kubectl"))),
            format!("export KUBECONFIG={}", self.cluster.kubeconfig().display()),
            format!("export GITEA={}", self.gitea.hostname()),
            format!("export GITEA_TOKEN={}", self.gitea.token()),
            format!("export CA={}", self.lab.ca_file().display()),
            format!(
                "export BOWLINE_RELEASES_URL={} BOWLINE_DEFAULT_VERSION={}",
                self.lab.releases.url(),
                crate::FLUX_VERSION
            ),
        ]
    }
}
