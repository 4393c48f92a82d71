//! Bitbucket Server, against a stand-in that the real flux also bootstraps from.

use lab::{Host, Lab};
use serde_json::json;

use crate::site::{MINIMAL, NAMESPACE, PENDING, SYNC, Site, bowline};

const PATH: &str = "PLAT/fleet";

#[test]
fn flux_and_bowline_write_the_same_files() {
    let site = Site::with_stock_release(Lab::bitbucket);
    let files = || {
        site.host
            .repository(PATH)
            .files()
            .into_iter()
            .filter(|path| path.starts_with("clusters") && path.ends_with(".yaml"))
            .map(|path| site.host.repository(PATH).read(&path))
            .collect::<Vec<_>>()
    };
    site.flux(&format!("{MINIMAL} --group=sre --username=pilot")).run().succeeds().never_shows("failed to grant");
    let by_flux = files();
    site.sparing_the_host(|| site.bootstrap("").run().succeeds());

    site.host.state().projects.clear();
    site.prepare(&format!("{MINIMAL} --group=sre")).run().succeeds();
    assert!(files() == by_flux && by_flux.len() == 3, "{:?}", site.host.repository(PATH).files());
    assert_eq!(site.host.project(PATH).teams["sre"], "REPO_WRITE");
}

#[test]
fn keys_webhooks_pull_requests_rotation_status_and_removal_work() {
    let site = Site::start(Lab::bitbucket);
    let keys = || site.host.keys(PATH).into_iter().map(|key| (key.key, key.writable)).collect::<Vec<_>>();
    site.read_only(site.bootstrap("--group=typo")).fails(&["typo"]);
    site.bootstrap("--network-policy=false --webhook-url=https://flux.example.com").run().succeeds();
    crate::webhooks::assert_hooked(&site, PATH, 0);
    site.read_only(site.bootstrap("")).succeeds();
    site.host.edit(PATH, |project| project.hooks[0].is_insecure = true);
    site.bootstrap("--read-write-key").run().succeeds();
    assert!(matches!(&site.host.project(PATH).hooks[..], [only] if !only.is_insecure));
    site.command("rotate-key").run().succeeds();
    assert_eq!(keys(), [(site.cluster().public_key(), true)]);
    site.read_only(site.command("status")).succeeds();
    site.host.edit(PATH, |project| project.hooks[0].has_failed = true);
    site.command("status").run().exits(PENDING).mentions(&["delivery failed", "502"]);

    site.bootstrap("--pull-request --size=small").run().exits(PENDING);
    site.bootstrap("--pull-request --size=large").run().exits(PENDING);
    assert!(matches!(&site.host.project(PATH).pull_requests[..], [only] if only.body.contains("large")));

    site.command("uninstall --yes --keep-namespace").run().succeeds();
    assert_eq!((keys(), site.host.project(PATH).hooks), (vec![], vec![]));
}

#[test]
fn a_repository_is_named_by_project_name_key_user_or_url() {
    let site = Site::start(Lab::bitbucket);
    site.prepare("--owner=pilot --personal --token-auth").run().succeeds();
    assert!(site.host.repository("~pilot/fleet").read(SYNC).contains("/scm/~pilot/fleet.git"));
    site.prepare("").run().succeeds();
    site.read_only(site.prepare("--owner=PLAT")).succeeds();
    let line =
        format!("bootstrap bitbucket-server --url=https://{}/projects/PLAT/repos/fleet/browse", site.host.hostname());
    site.read_only(bowline(&site.lab, &line).args("--name=prod --only=git --ca-file=ca.crt").host(&site.host))
        .succeeds();
}

#[test]
fn a_token_is_stored_in_a_form_that_the_server_takes() {
    let site = Site::start(Lab::bitbucket);
    let (cluster, token) = (site.cluster(), site.host.token());
    let entries = || cluster.secret("flux-system").into_iter().filter(|(name, _)| name != "ca.crt").collect::<Vec<_>>();
    site.bootstrap(&format!("{MINIMAL} --token-auth")).run().succeeds();
    assert_eq!(entries(), [("bearerToken".to_owned(), token.clone())]);
    site.read_only(site.bootstrap("")).succeeds();

    // A password with the default user name, which the server refuses.
    let login = json!({"data": {"bearerToken": null}, "stringData": {"username": "git", "password": token}});
    cluster.merge(&format!("{NAMESPACE}/secrets/flux-system"), login);
    assert!(cluster.try_fetch().is_err());
    site.bootstrap("--token-auth").run().succeeds();
    assert_eq!(entries(), [("bearerToken".to_owned(), token.clone())]);

    site.bootstrap("--token-auth --username=pilot --with-bearer-token=false").run().succeeds();
    assert_eq!(entries(), [("password".to_owned(), token), ("username".to_owned(), "pilot".to_owned())]);
    site.read_only(site.bootstrap("")).succeeds();
}

#[test]
fn the_default_branch_is_that_of_an_empty_repository_or_the_one_asked_for() {
    let site = Site::start(Lab::bitbucket);
    let repository = site.host.create_on(PATH, "trunk");
    site.prepare(MINIMAL).run().succeeds();
    assert!(repository.read(SYNC).contains("branch: trunk"));
    site.prepare(&format!("{MINIMAL} --repository=new --branch=live")).run().succeeds();
    assert_eq!(site.host.repository("PLAT/new").branch(), "live");
}
