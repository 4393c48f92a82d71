//! Races, failing servers, lost replies, silence and proxies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use lab::{Call, FLUX_VERSION, Host, Lab, Proxy, Reply, Server, Silence, without_schemas};
use serde_json::json;

use crate::site::*;

/// Passes the first of each distinct request to `fault`, and answers repeats properly.
fn fail_once(server: &Server, fault: impl Fn(&Call, &dyn Fn() -> Reply) -> Option<Reply> + Send + Sync + 'static) {
    let seen = Mutex::new(BTreeSet::new());
    server.intercept(move |request, respond| {
        let is_first = seen.lock().unwrap().insert((request.call.method.clone(), request.call.path().to_owned()));
        if is_first { fault(&request.call, respond) } else { Some(respond()) }
    });
}

#[test]
fn twenty_clusters_bootstrap_at_once_into_a_project_that_does_not_exist() {
    on_both_forges(|site| {
        let start = |number| site.prepare(&format!("--name=edge-{number} --timeout=200s {MINIMAL}")).spawn();
        for running in (0..20).map(start).collect::<Vec<_>>() {
            running.finish().succeeds();
        }
        assert_eq!(site.host.state().projects.len(), 1);
        assert_eq!((site.repository().files().len(), site.repository().commit_count()), (80, 20));
    });
}

#[test]
fn lost_push_races_are_retried_and_a_later_commit_does_not_stall_the_wait() {
    let site = Site::start(Lab::github);
    let (rival, pushes) = (site.seed(&[]), AtomicUsize::new(0));
    site.host.server.intercept(move |request, respond| {
        if !request.call.is_push() {
            return Some(respond());
        }
        let attempt = pushes.fetch_add(1, SeqCst);
        let reply = (attempt == 3).then(respond);
        rival.commit(&[(&format!("rivals/{attempt}.txt"), "theirs")]);
        Some(reply.unwrap_or_else(respond))
    });
    site.bootstrap(MINIMAL).run().succeeds();
    assert_eq!(site.repository().files().iter().filter(|path| path.starts_with("rivals/")).count(), 4);
    assert_eq!(site.repository().commit_count(), 6);
    site.assert_synced();
}

#[test]
fn a_source_that_someone_else_creates_just_before_ours_is_not_overwritten() {
    let site = Site::start(Lab::github);
    let (gate, (arrival, arrivals)) = (site.cluster().gate(), mpsc::channel());
    gate.server.intercept(move |request, respond| {
        if request.call.is_write() && request.call.path().contains("/gitrepositories/") {
            // The request goes on when the test drops `hold`.
            let (hold, released) = mpsc::channel::<()>();
            let _ = arrival.send(hold);
            let _ = released.recv();
        }
        Some(respond())
    });
    let running = site.bootstrap(MINIMAL).env("KUBECONFIG", &gate.kubeconfig).spawn();
    let hold = arrivals.recv_timeout(Duration::from_secs(120)).unwrap();
    let theirs = "https://127.0.0.1:1/other/fleet";
    site.cluster().apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository",
        "metadata": {"name": "flux-system", "namespace": "flux-system"},
        "spec": {"url": theirs, "interval": "1h", "suspend": true},
    }));
    drop((hold, arrivals));
    running.finish().fails(&["someone else changed", "GitRepository"]);
    assert_eq!(site.cluster().source()["spec"]["url"], theirs);
}

#[test]
fn every_request_may_fail_once_and_every_reply_to_a_write_may_be_lost() {
    on_both_forges(|site| {
        let gate = site.cluster().gate();
        let converges = || {
            site.bootstrap(MINIMAL).env("KUBECONFIG", &gate.kubeconfig).run().succeeds();
            assert_eq!(site.host.state().projects.len(), 1);
            assert_eq!(site.repository().commit_count(), 1);
            site.assert_one_key(false);
            site.assert_synced();
        };
        for server in [&site.host.server, &site.lab.releases.server] {
            fail_once(server, |_, _| Some(Reply::new(502, "Bad Gateway")));
        }
        converges();

        site.reset();
        for server in [&site.host.server, &gate.server] {
            fail_once(server, |call, respond| Some(respond()).filter(|_| !call.is_write()));
        }
        converges();
    });
}

#[test]
fn a_restart_of_the_api_server_is_waited_out() {
    let site = Site::start(Lab::github);
    let (gate, attempts) = (site.cluster().gate(), AtomicUsize::new(0));
    gate.server.intercept(move |request, respond| {
        let is_down = request.call.is_write() && request.call.path() == NAMESPACE && attempts.fetch_add(1, SeqCst) < 6;
        (!is_down).then(respond)
    });
    site.bootstrap(MINIMAL).env("KUBECONFIG", &gate.kubeconfig).run().succeeds();
    site.assert_synced();
}

#[test]
fn a_lost_reply_makes_no_second_deploy_token_or_merge_request() {
    let site = Site::start(Lab::gitlab);
    fail_once(&site.host.server, |call, respond| Some(respond()).filter(|_| !call.is_write()));
    site.bootstrap(&format!("{MINIMAL} --deploy-token-auth")).run().succeeds();
    assert_eq!(site.host.project(PROJECT).deploy_tokens.len(), 1);
    site.assert_synced();

    fail_once(&site.host.server, |call, respond| Some(respond()).filter(|_| !call.is_write()));
    site.bootstrap("--pull-request --log-level=debug").run().exits(PENDING);
    assert_eq!(site.host.project(PROJECT).pull_requests.len(), 1);
}

#[test]
fn a_rate_limit_is_waited_out_for_as_long_as_the_host_asks() {
    on_both_forges(|site| {
        let is_github = site.host.provider() == "github";
        let limited_at = Mutex::new(BTreeMap::new());
        let (too_early, limits) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (count_early, count_limits) = (Arc::clone(&too_early), Arc::clone(&limits));
        site.host.server.intercept(move |request, respond| {
            if !request.call.is_write() {
                return Some(respond());
            }
            let earlier = limited_at.lock().unwrap().insert(request.call.clone(), Instant::now());
            if let Some(earlier) = earlier {
                count_early.fetch_add(usize::from(earlier.elapsed() < Duration::from_secs(2)), SeqCst);
                return Some(respond());
            }
            count_limits.fetch_add(1, SeqCst);
            let refusal = match is_github && !request.call.is_push() {
                true => Reply::json(403, json!({"message": "You have exceeded a secondary rate limit."})),
                false => Reply::new(429, "Retry later"),
            };
            Some(refusal.header("retry-after", 2))
        });
        site.prepare("").run().succeeds();
        assert_eq!((limits.load(SeqCst), too_early.load(SeqCst)), (2, 0));
        assert_eq!(site.repository().commit_count(), 1);

        site.host.server.intercept(|_, _| Some(Reply::new(429, "Retry later").header("retry-after", 3600)));
        site.prepare("--timeout=5s").run().fails(&["localhost"]);
    });
}

#[test]
fn the_timeout_holds_against_a_silent_server_and_names_it() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    let silence = Silence::start();
    let address = silence.address();
    let silent_cluster = site.cluster().write_kubeconfig("silent", &format!("https://{address}"), "unused");
    let silent = |flags: &str| site.bootstrap(&format!("--timeout=8s {flags}"));

    let empty_cache = site.lab.folder().join("empty");
    let runs = [
        silent(&format!("--hostname={address}")),
        silent(&format!("--ssh-hostname={address}")),
        silent(&format!("--releases-url=http://{address}")).env("XDG_CACHE_HOME", empty_cache),
        silent("").env("KUBECONFIG", silent_cluster),
    ];
    site.sparing_the_host(|| {
        for running in runs.map(lab::Program::spawn) {
            running.finish().fails(&[&address]);
        }
    });

    site.host.server.intercept(|request, respond| {
        if request.call.is_push() {
            thread::sleep(Duration::from_secs(600));
        }
        Some(respond())
    });
    site.prepare("--timeout=5s").run().fails(&["push", "localhost"]);
}

#[test]
fn a_proxy_carries_api_git_and_download_unless_no_proxy_exempts_them() {
    let site = Site::start(Lab::gitlab);
    let (proxy, releases) = (Proxy::start(), site.lab.secure_releases());
    releases.publish(FLUX_VERSION, without_schemas);
    let proxied = |cache: &str| {
        let program = site.bootstrap(MINIMAL).env("HTTPS_PROXY", proxy.url());
        program.env("BOWLINE_RELEASES_URL", releases.url()).env("XDG_CACHE_HOME", site.lab.folder().join(cache))
    };
    let targets = || proxy.take_targets().into_iter().collect::<BTreeSet<_>>();

    proxied("first").run().succeeds();
    assert_eq!(targets(), [site.host.hostname(), releases.address()].into());
    site.assert_synced();

    proxied("second").env("NO_PROXY", "example.com,127.0.0.1").run().succeeds();
    assert_eq!(targets(), [site.host.hostname()].into());
    proxied("third").env("NO_PROXY", "localhost,127.0.0.0/8").run().succeeds();
    assert_eq!(targets(), [].into());
    proxied("fourth").env("NO_PROXY", site.host.hostname()).run().succeeds();
    assert_eq!(targets(), [releases.address()].into());

    let dead = format!("127.0.0.1:{}", lab::unused_port());
    site.prepare("--timeout=5s").env("HTTPS_PROXY", format!("http://{dead}")).run().fails(&["localhost"]);
}
