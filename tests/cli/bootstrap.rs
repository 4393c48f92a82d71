//! The main job: from nothing to a cluster that syncs itself.

use std::fs;
use std::path::Path;

use lab::{Cluster, DeployKey, Host, Identity, Lab};
use serde_json::json;

use crate::objects::{SHOP, SHOP_FILE, arguments};
use crate::site::*;

#[test]
fn one_command_creates_project_commit_key_and_sync_and_a_second_run_writes_nothing() {
    let site = Site::with_stock_release(Lab::gitlab);
    let flags = "--owner=acme/platform --name=prod --read-write-key --sync-period=5m --interval=30s --verbose \
                 --components-extra=image-reflector-controller,image-automation-controller";
    let outcome = site.bootstrap(flags).run().succeeds();

    let (project, cluster) = (site.host.project("acme/platform/fleet"), site.cluster());
    assert_eq!(project.visibility, "private");
    assert_eq!(project.repository.files(), [COMPONENT_FLAGS, COMPONENTS, SYNC, OVERLAY]);
    assert_eq!(project.repository.commit_count(), 1);
    let [key] = &project.keys[..] else { panic!("expected one key: {:?}", project.keys) };
    assert!(key.writable && key.key == cluster.public_key() && key.key.starts_with("ecdsa-sha2-nistp384 "));
    let system = cluster.get("/api/v1/namespaces/kube-system").unwrap();
    for part in ["clusters/prod", "flux-system", system["metadata"]["uid"].as_str().unwrap()] {
        assert!(key.title.contains(part), "{part} is not in the title {:?}", key.title);
    }

    cluster.assert_synced(&project.repository);
    assert_eq!(cluster.names(Cluster::DEPLOYMENTS).len(), 6);
    assert_eq!(cluster.source()["spec"]["url"], format!("ssh://git@{}/acme/platform/fleet", site.host.ssh_hostname()));
    assert_eq!(cluster.source()["spec"]["interval"], "30s");
    assert_eq!(cluster.kustomization()["spec"]["interval"], "5m0s");
    assert!(!arguments(&cluster.deployment("source-controller")).concat().contains("sync-period"));

    // A controller that starts before its kind is served exits, and one that is the first to read it has to wait.
    let calls = cluster.calls();
    let read = calls.iter().position(|call| call.target == "/apis/source.toolkit.fluxcd.io/v1/buckets?limit=1");
    let started = calls.iter().position(|call| call.is_write() && call.path().contains("/deployments/"));
    assert!(read.unwrap() < started.unwrap());

    // Later releases read these, so their form is fixed.
    let mut notes = cluster.get(Cluster::SECRET).unwrap()["metadata"]["annotations"].take();
    assert!(notes["bowline/created"].take().as_str().unwrap().ends_with('Z'));
    let expected = json!({
        "bowline/provider": "gitlab", "bowline/hostname": site.host.hostname(), "bowline/project": "acme/platform/fleet",
        "bowline/path": "clusters/prod", "bowline/credential": "deploy-key", "bowline/key-permission": "read-write",
        "bowline/created": null,
    });
    assert_eq!(notes, expected);

    let secret = cluster.secret("flux-system");
    assert_eq!(secret.keys().collect::<Vec<_>>(), ["identity", "identity.pub", "known_hosts"]);
    for sensitive in [&site.host.token(), secret["identity"].lines().nth(2).unwrap()] {
        assert!(!outcome.text().contains(sensitive) && !project.repository.history().contains(sensitive));
        for folder in ["home", "tmp"] {
            assert!(!is_in_a_file(&site.lab.folder().join(folder), sensitive), "a secret was left in {folder}");
        }
    }
    outcome.never_shows("\x1b[");

    site.read_only(site.bootstrap(flags)).succeeds();
}

fn is_in_a_file(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| is_in_a_file(&entry.path(), text)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text),
    }
}

#[test]
fn a_real_gitea_is_bootstrapped_repaired_and_rotated() {
    let site = Site::start(Lab::gitea);
    site.bootstrap("").run().succeeds();
    assert_eq!(site.host.get("/repos/acme/fleet")["private"], true);
    site.assert_one_key(false);
    site.assert_synced();

    let before = (site.repository().tip(), site.host.keys(PROJECT));
    site.sparing_the_cluster(|| site.bootstrap("").run().succeeds());
    assert_eq!((site.repository().tip(), site.host.keys(PROJECT)), before);

    site.bootstrap("--read-write-key").run().succeeds();
    site.assert_one_key(true);
    site.command("status").run().succeeds();
    site.command("rotate-key").run().succeeds();
    site.assert_one_key(true);
    assert_ne!(site.cluster().public_key(), before.1[0].key);
    site.assert_synced();

    site.prepare("--owner=pilot --private=false").run().succeeds();
    assert_eq!(site.host.get("/repos/pilot/fleet")["private"], false);
}

#[test]
fn a_second_cluster_joins_the_project_and_everything_else_stays_as_it_was() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[SHOP_FILE, ("docs/größe.md", "one\r\ntwo")]);
    repository.commit_edits(&format!(
        "M 755 inline run.sh\ndata 2\n:\n\nM 120000 inline link\ndata 6\nrun.sh\nM 160000 {} vendor\n",
        "1".repeat(40)
    ));
    let before = repository.tip().unwrap();
    site.host.change_host_keys(&["ed25519", "ecdsa", "rsa"]);
    site.bootstrap("").run().succeeds();
    site.assert_one_key(false);
    assert!(site.cluster().get(SHOP).is_some());
    let changed = repository.git(&["diff", "--name-status", &before, "main"]);
    assert_eq!(changed, format!("A\t{COMPONENTS}\nA\t{SYNC}\nA\t{OVERLAY}\n"));
    let known_hosts = &site.cluster().secret("flux-system")["known_hosts"];
    for algorithm in ["ssh-ed25519", "ecdsa-sha2-nistp256", "ssh-rsa"] {
        assert!(known_hosts.contains(algorithm), "{algorithm} is not in {known_hosts}");
    }

    // A cluster on the same path has a key of its own too.
    let second = site.lab.cluster("second");
    site.bootstrap("").cluster(&second).run().succeeds();
    let keys = |site: &Site| site.host.keys(PROJECT).into_iter().map(|key| key.key).collect::<Vec<_>>();
    assert_eq!(keys(&site), [site.cluster().public_key(), second.public_key()]);

    second.wipe();
    site.bootstrap("--name=staging").cluster(&second).run().succeeds();
    second.assert_synced(&repository);
    assert_eq!(second.kustomization()["spec"]["path"], "./clusters/staging");
    assert!(keys(&site).contains(&site.cluster().public_key()) && repository.files().contains(&SYNC.to_owned()));
}

#[test]
fn the_owners_kind_is_detected_and_visibility_follows_the_flags() {
    on_both_forges(|site| {
        site.prepare("--owner=pilot").run().succeeds();
        site.prepare("--repository=open --private=false").run().succeeds();
        // As from a shell variable that is not set.
        site.read_only(site.prepare("--repository=unset --private=")).rejects(&["--private"]);
        site.read_only(site.prepare("--repository=unset --dry-run=")).rejects(&["--dry-run"]);
        site.prepare("--repository=inner --visibility=internal").run().succeeds();
        for (path, visibility) in [("pilot/fleet", "private"), ("acme/open", "public"), ("acme/inner", "internal")] {
            assert_eq!(site.host.project(path).visibility, visibility);
        }
        site.read_only(site.prepare("--repository=open --visibility=private")).succeeds();
        site.prepare("--repository=open --visibility=private --reconcile").run().succeeds();
        assert_eq!(site.host.project("acme/open").visibility, "private");
        site.prepare("--owner=nobody").run().fails(&["nobody"]);
    });
}

#[test]
fn teams_get_their_permission_once() {
    on_both_forges(|site| {
        let teams = || site.host.project(PROJECT).teams.into_values().collect::<Vec<_>>();
        let [pull, maintain, admin] =
            if site.host.provider() == "github" { ["pull", "maintain", "admin"] } else { ["10", "40", "50"] };
        site.prepare("--team=sre:admin,dev").run().succeeds();
        assert_eq!(teams(), [maintain, admin]);
        site.read_only(site.prepare("--team=sre:admin,dev")).succeeds();
        site.prepare("--team=dev:pull --reconcile").run().succeeds();
        assert_eq!(teams(), [pull, admin]);
    });
}

#[test]
fn a_pasted_url_or_an_address_names_the_project() {
    let site = Site::start(|lab| lab.gitlab_under("/tools/gitlab"));
    site.prepare("--owner=acme/platform").run().succeeds();
    let sync = site.host.repository("acme/platform/fleet").read(SYNC);
    assert!(sync.contains(&format!("url: ssh://git@{}/acme/platform/fleet\n", site.host.ssh_hostname())), "{sync}");

    on_both_forges(|site| {
        let hostname = site.host.hostname();
        let pasted = |url: String| {
            let line =
                format!("bootstrap {} --url={url} --ca-file=ca.crt --name=prod --only=git", site.host.provider());
            bowline(&site.lab, &line).host(&site.host)
        };
        pasted(format!("https://{hostname}/acme/fleet")).run().succeeds();
        assert_eq!(site.repository().files(), [COMPONENTS, SYNC, OVERLAY]);
        site.read_only(pasted(format!("https://{hostname}/acme/fleet.git"))).succeeds();
        site.read_only(site.prepare(&format!("--hostname={}", hostname.replace("localhost", "127.0.0.1")))).succeeds();
    });
}

#[test]
fn the_default_branch_is_followed_and_a_new_branch_starts_from_it() {
    on_both_forges(|site| {
        let trunk = site.host.create_on(PROJECT, "trunk");
        trunk.commit(&[("README.md", "# Fleet\n")]);
        site.prepare("--branch=env/prod").run().succeeds();
        assert_eq!(trunk.on("env/prod").files(), ["README.md", COMPONENTS, SYNC, OVERLAY]);
        assert_eq!(trunk.on("env/prod").describe("%P"), trunk.tip().unwrap());

        site.prepare("").run().succeeds();
        assert!(trunk.read(SYNC).contains("branch: trunk\n"));
        assert_eq!(trunk.on("main").tip(), None);
    });
}

#[test]
fn the_git_half_and_the_cluster_half_can_run_apart() {
    let site = Site::start(Lab::github);
    site.prepare("--log-level=debug --namespace=gitops").run().succeeds();
    assert_eq!(site.host.keys(PROJECT), Vec::<DeployKey>::new());
    site.host.protect(PROJECT, "main");

    let (tip, downloads) = (site.repository().revision(), site.lab.releases.server.calls());
    let empty_cache = site.lab.folder().join("empty");
    site.bootstrap("--only=cluster --namespace=gitops").env("XDG_CACHE_HOME", empty_cache).run().succeeds();
    assert_eq!(site.lab.releases.server.calls(), downloads);
    assert_eq!(site.host.server.writes().iter().filter(|call| call.is_push()).count(), 1);
    let installed = site.cluster().get(&Cluster::KUSTOMIZATION.replace("flux-system", "gitops")).unwrap();
    assert_eq!(installed["status"]["lastAppliedRevision"], tip);
    let deployment = site.cluster().get("/apis/apps/v1/namespaces/gitops/deployments/helm-controller").unwrap();
    assert!(arguments(&deployment).contains(&"--log-level=debug".to_owned()));

    site.cluster().wipe();
    site.read_only(site.bootstrap("--only=cluster --name=absent")).fails(&["clusters/absent"]);
}

#[test]
fn the_cluster_is_reached_in_every_way_that_kubectl_knows() {
    let site = Site::start(Lab::github);
    let (cluster, token) = (site.cluster(), Identity::Admin.token());
    site.bootstrap(MINIMAL).run().succeeds();

    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token},
    });
    let plugin = site.lab.script("login", &format!("echo '{credential}'"));
    let exec = json!({"apiVersion": credential["apiVersion"], "command": plugin, "interactiveMode": "Never"});
    let extra = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "nowhere",
        "contexts": [{"name": "by-plugin", "context": {"cluster": "prod-context", "user": "plugin"}}],
        "users": [{"name": "plugin", "user": {"exec": exec}}],
    });
    let files = format!("{}:{}", site.lab.write("extra", extra.to_string()).display(), cluster.kubeconfig().display());
    site.read_only(site.bootstrap("--context=by-plugin").env("KUBECONFIG", &files)).succeeds();
    site.read_only(site.bootstrap("--context=typo").env("KUBECONFIG", &files)).rejects(&["typo"]);

    let by_flag = format!("--kubeconfig={}", cluster.kubeconfig().display());
    site.read_only(site.bootstrap(&by_flag).without_env("KUBECONFIG")).succeeds();
    let by_flags = format!("--server={} --token={token} --certificate-authority=ca.crt", cluster.url());
    site.read_only(site.bootstrap(&by_flags).without_env("KUBECONFIG"))
        .succeeds()
        .never_shows(token)
        .never_shows("(none)");
    site.read_only(site.bootstrap("--as=intern")).fails(&["intern"]);
    site.read_only(site.bootstrap("--as=intern --as-group=system:masters")).succeeds();
}
