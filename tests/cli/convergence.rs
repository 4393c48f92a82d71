//! Success is never false: after any run that exits with 0, under faults and races, a fresh look finds nothing to do.

use std::sync::Mutex;

use lab::{Identity, Lab, Reply};
use serde_json::json;

use crate::site::{MINIMAL, PENDING, Site};

const CHANGES: [&str; 10] = [
    "--log-level=debug",
    "--log-level=error --size=small",
    "--token-auth",
    "--token-auth=false",
    "--read-write-key",
    "--deploy-token-auth",
    "--interval=2m --sync-period=7m",
    "--secret-name=git",
    "--name=next --allow=repoint",
    "--multitenant",
];

/// Refuses some requests, and loses the replies to some that took effect.
fn disturb(server: &lab::Server, seed: u64, on_push: impl Fn() + Send + Sync + 'static) {
    let random = Mutex::new(fastrand::Rng::with_seed(seed));
    server.intercept(move |request, respond| {
        let (dice, is_raced) = {
            let mut random = random.lock().unwrap();
            (random.u8(..60), random.bool())
        };
        if request.call.is_push() && is_raced {
            on_push();
        }
        match dice {
            0..3 => Some(Reply::new(502, "Bad Gateway")),
            3..9 if request.call.is_write() => Some(respond()).filter(|_| false),
            9 if request.call.is_write() => Some(Reply::new(403, "Forbidden")),
            _ => Some(respond()),
        }
    });
}

#[test]
fn a_run_that_succeeds_leaves_an_empty_plan() {
    let site = Site::start(Lab::gitlab);
    let (gate, repository, mut successes) = (site.cluster().gate(), site.seed(&[]), 0);
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let flags = format!("{MINIMAL} --allow=repoint {}", CHANGES[random.usize(..CHANGES.len())]);
        let rival = repository.clone();
        disturb(&site.host.server, seed, move || rival.commit(&[("rival.txt", &rival.revision())]));
        disturb(&gate.server, seed, || ());
        let outcome = site.bootstrap(&flags).env("KUBECONFIG", &gate.kubeconfig).run();
        site.host.server.stop_intercepting();
        if outcome.code == Some(0) {
            successes += 1;
        } else {
            site.bootstrap(&flags).run().succeeds();
        }
        let fresh = site.read_only(site.bootstrap(&format!("{flags} --dry-run --exit-code")));
        assert_eq!(fresh.code, Some(0), "seed {seed}, after\n{outcome}\n{fresh}");
        assert_eq!(site.cluster().try_fetch(), Ok(repository.revision()));
    }
    assert!(successes >= 6, "only {successes} runs got past the faults");
}

#[test]
fn what_could_not_be_checked_shows_in_the_json_and_the_exit_status() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.bootstrap(MINIMAL).run().succeeds();
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "reader"});
    let object = |kind: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "reader"}});
    let (mut reader, mut binding) = (object("ClusterRole"), object("ClusterRoleBinding"));
    reader["rules"] = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    (binding["roleRef"], binding["subjects"]) = (role, json!([{"kind": "User", "name": "visitor"}]));
    cluster.apply(reader);
    cluster.apply(binding);
    let visitor = cluster.write_kubeconfig("visitor", cluster.url(), Identity::Visitor.token());
    let check = site.bootstrap("--dry-run --exit-code --output=json").env("KUBECONFIG", &visitor).run().exits(4);
    assert!(check.json()["unchecked"][0].to_string().contains("drift"));

    // A pull request writes nothing to the cluster, so reading it is enough.
    site.bootstrap("--pull-request --size=small").env("KUBECONFIG", &visitor).run().exits(PENDING);
}
