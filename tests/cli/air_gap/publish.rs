//! `bowline publish`.

use std::sync::atomic::{AtomicUsize, Ordering};

use lab::{Host, Lab, Program, Reply, Repository, tool};

use super::registry::{Registry, log_in, refusal};
use super::{clone, with_registry};
use crate::site::*;

const FILES: [(&str, &str); 5] = [
    ("clusters/prod/app.yaml", "a: b\n"),
    ("clusters/prod/notes/private.yaml", "c: d\n"),
    ("clusters/prod/.sourceignore", "notes/\n"),
    (
        "charts/a-folder-with-a-name-that-is-long/and-one-more-below-it/so-that-the-path-needs-more-than-a-hundred/bytes.yaml",
        "",
    ),
    (".gitattributes", "*.yaml text eol=crlf\n"),
];

fn publish(lab: &Lab, host: &dyn Host, checkout: &str) -> Program {
    let line = format!("publish --tree={checkout} --to=oci://{}/acme/fleet:prod --ca-file=ca.crt", host.hostname());
    with_registry(lab, bowline(lab, &line))
}

fn seeded(site: &Site) -> (Repository, Registry<'_>) {
    let repository = site.seed(&FILES);
    clone(&site.lab, &repository, "checkout", "");
    log_in(&site.lab, &site.host.hostname(), &site.host.token());
    (repository, Registry::on(&site.host))
}

#[test]
fn a_commit_is_published_once_and_flux_reads_it() {
    let site = Site::start(Lab::github);
    let (lab, (repository, _registry), gitea) = (&site.lab, seeded(&site), site.lab.gitea());
    lab.write("checkout/clusters/prod/app.yaml", "not: committed\n");
    lab.write("checkout/untracked.yaml", "");
    clone(lab, &repository, "shallow", "--depth=1");
    let mut digests = Vec::new();
    for (host, checkout) in [(&site.host as &dyn Host, "checkout"), (&gitea, "shallow")] {
        log_in(lab, &host.hostname(), "wrong");
        publish(lab, host, checkout).run().fails(&["denies access", "docker login"]).never_shows("wrong");
        log_in(lab, &host.hostname(), &host.token());
        let first = publish(lab, host, checkout).run().succeeds();
        assert_eq!(first.stderr.contains("not committed"), checkout == "checkout");
        assert_eq!(site.read_only(publish(lab, host, checkout)).succeeds().stdout, first.stdout);
        digests.push(first.stdout.split_once('@').unwrap().1.to_owned());

        let output = lab.write(&format!("from-{checkout}/.keep"), "").with_file_name("");
        let pull = format!("pull artifact oci://{} --output={}", first.stdout.trim(), output.display());
        let flux = with_registry(lab, lab.program(tool("flux")).args(&pull)).env("SSL_CERT_FILE", lab.ca_file());
        flux.run().succeeds().mentions(&[&repository.revision()]);
        let read = |path: &str| std::fs::read_to_string(output.join(path)).ok();
        assert_eq!(
            FILES.map(|(path, _)| read(path)).each_ref().map(Option::as_deref),
            [Some("a: b\n"), None, Some("notes/\n"), Some(""), None]
        );
        assert_eq!(read("untracked.yaml"), None);
    }
    assert_eq!(digests[0], digests[1]);
}

#[test]
fn a_newer_commit_or_someone_elses_image_is_overwritten_only_when_asked() {
    let site = Site::start(Lab::github);
    let (lab, (repository, registry)) = (&site.lab, seeded(&site));
    registry.put_image("acme/fleet:prod", "");
    site.read_only(publish(lab, &site.host, "checkout")).fails(&["names no Git commit", "--allow=data-loss"]);
    let older = publish(lab, &site.host, "checkout").args("--allow=data-loss").run().succeeds().stdout;

    repository.commit(&[("clusters/prod/more.yaml", "")]);
    clone(lab, &repository, "newer", "--depth=1");
    assert_ne!(publish(lab, &site.host, "newer").run().succeeds().stdout, older);
    site.read_only(publish(lab, &site.host, "checkout")).fails(&["newer than this one", &repository.revision()]);

    let before = site.host.server.writes().len();
    assert_eq!(publish(lab, &site.host, "checkout").args("--allow=data-loss").run().succeeds().stdout, older);
    assert_eq!(site.host.server.writes().len(), before + 1, "the registry has all but the tag");
}

#[test]
fn a_fault_at_any_request_is_retried() {
    let site = Site::start(Lab::github);
    let (lab, (_, registry)) = (&site.lab, seeded(&site));
    let run = |name: &str| {
        let line = format!("publish --tree=checkout --to=oci://{}/{name}:prod --ca-file=ca.crt", site.host.hostname());
        with_registry(lab, bowline(lab, &line)).run().succeeds();
        registry.manifest(&format!("{name}:prod")).unwrap()
    };
    let (expected, requests) = (run("whole"), registry.requests());
    for failing in 0..requests {
        let seen = AtomicUsize::new(0);
        registry.intercept(move |_, answer| match (seen.fetch_add(1, Ordering::SeqCst) == failing, failing % 3) {
            (false, _) => Some(answer()),
            (true, 0) => Some(refusal(429, "TOOMANYREQUESTS")),
            (true, 1) => Some(Reply::new(503, "<html>Service Unavailable</html>")),
            // The request takes effect, and its answer is lost.
            (true, _) => {
                answer();
                None
            }
        });
        assert_eq!(run(&format!("fault{failing}")), expected, "request {failing}");
    }
}

#[test]
fn a_run_that_fails_says_why_and_leaves_the_tag_alone() {
    let site = Site::start(Lab::github);
    let (lab, (_, registry)) = (&site.lab, seeded(&site));
    let fails = |program: Program, words: &[&str]| {
        program.run().fails(words);
        assert_eq!(registry.manifest("acme/fleet:prod"), None);
    };
    fails(publish(lab, &site.host, "checkout").without_env("DOCKER_CONFIG"), &["denies access", "log in with"]);
    fails(publish(lab, &site.host, "checkout").args("--ca-file="), &["not trusted", "--ca-file"]);
    publish(lab, &site.host, "checkout/clusters").run().rejects(&["--tree", "top folder"]);
    for (status, code, words) in
        [(404, "NAME_UNKNOWN", "does not have that repository"), (413, "SIZE_INVALID", "size invalid")]
    {
        registry.intercept(move |request, answer| {
            Some(if request.call.method == "POST" { refusal(status, code) } else { answer() })
        });
        fails(publish(lab, &site.host, "checkout"), &[words]);
    }
}

#[test]
fn a_rival_that_publishes_during_the_upload_keeps_the_tag() {
    let site = Site::start(Lab::github);
    let (lab, (repository, registry)) = (&site.lab, seeded(&site));
    repository.commit(&[("clusters/prod/more.yaml", "")]);
    clone(lab, &repository, "newer", "");
    let rival = std::sync::Mutex::new(Some(publish(lab, &site.host, "newer")));
    registry.intercept(move |request, answer| {
        let rival = if request.call.method == "POST" { rival.lock().unwrap().take() } else { None };
        rival.map(|rival| rival.run().succeeds());
        Some(answer())
    });
    publish(lab, &site.host, "checkout").run().fails(&["newer than this one"]);
    let manifest = String::from_utf8(registry.manifest("acme/fleet:prod").unwrap()).unwrap();
    assert!(manifest.contains(&repository.revision()), "{manifest}");
}

#[test]
fn the_login_may_come_from_a_credential_helper() {
    let site = Site::start(Lab::github);
    let (lab, _kept) = (&site.lab, seeded(&site));
    lab.write("docker/config.json", r#"{"credsStore": "vault"}"#);
    publish(lab, &site.host, "checkout").run().fails(&["credential helper", "config.json"]);
    lab.script(
        "bin/docker-credential-vault",
        &format!(r#"cat >/dev/null; echo '{{"Username": "pilot", "Secret": "{}"}}'"#, site.host.token()),
    );
    publish(lab, &site.host, "checkout").run().succeeds().never_shows(&site.host.token());
}
