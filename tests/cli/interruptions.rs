//! After a timeout or a signal, what is safe to undo is undone, and the last message says what is left.

use lab::{Conditions, Lab, Signal, wait_until};

use crate::site::{MINIMAL, Site};

#[test]
fn an_uninstall_whose_push_hangs_resumes_the_sync() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    site.host.server.intercept(|request, respond| {
        if request.call.is_push() {
            std::thread::sleep(std::time::Duration::from_secs(600));
        }
        Some(respond())
    });
    for (signal, status) in [(Some(Signal::TERM), 143), (Some(Signal::INT), 130), (None, 1)] {
        let before = site.host.server.writes().len();
        let mut running = site.command("uninstall --yes --delete-manifests --output=json --timeout=10s").spawn();
        wait_until("the push", || site.host.server.writes().len() > before);
        signal.into_iter().for_each(|signal| running.signal(signal));
        let outcome = running.finish().exits(status).mentions(&["nothing was committed"]);
        assert_eq!(outcome.json()["error"]["kind"], if signal.is_some() { "cancelled" } else { "timeout" });
        assert!(site.cluster().kustomization()["spec"]["suspend"].is_null());
        assert_eq!(std::fs::read_dir(site.lab.folder().join("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn a_hung_post_renderer_is_named_and_its_children_end_with_it() {
    let site = Site::start(Lab::github);
    site.lab.script("slow", "sleep 600 &\necho $! > child\nwait");
    site.prepare("--post-renderer=./slow --timeout=5s").run().fails(&["post-renderer"]).never_shows("server is up");
    let child = std::fs::read_to_string(site.lab.folder().join("child")).unwrap();
    let state = || std::fs::read_to_string(format!("/proc/{}/status", child.trim())).unwrap_or_default();
    wait_until("the child to end", || !state().contains("sleeping"));
}

#[test]
fn giving_up_on_a_pod_that_cannot_start_says_why_it_could_not() {
    let site = Site::start(Lab::github);
    site.cluster().set_conditions(Conditions { taint: Some("infra"), ..Conditions::default() });
    let mut running = site.bootstrap(MINIMAL).spawn();
    wait_until("the wait to begin", || site.cluster().calls().iter().any(|call| call.path().ends_with("/pods")));
    running.signal(Signal::INT);
    running.finish().exits(130).mentions(&["--toleration-keys"]).never_shows("again to finish");
}

#[test]
fn a_sync_that_cannot_be_resumed_is_reported_as_still_suspended() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    site.host.protect(crate::site::PROJECT, "main");
    let (gate, writes) = (site.cluster().gate(), std::sync::atomic::AtomicUsize::new(0));
    gate.server.intercept(move |request, respond| {
        let is_refused = request.call.is_write() && writes.fetch_add(1, std::sync::atomic::Ordering::SeqCst) > 0;
        Some(if is_refused { lab::Reply::new(403, "") } else { respond() })
    });
    let outcome = site.command("uninstall --yes --delete-manifests").env("KUBECONFIG", &gate.kubeconfig).run();
    outcome.fails(&["still suspended: Kustomization/flux-system/flux-system"]);
}

#[test]
fn a_signal_while_a_token_is_awaited_still_gives_a_json_report() {
    let site = Site::start(Lab::github);
    let mut terminal = site.prepare("--output=json").without_env("GITHUB_TOKEN").on_terminal();
    terminal.wait_for("(?i)token");
    terminal.type_line("\u{3}");
    terminal.finish().exits(130).mentions(&[r#""kind": "cancelled""#]);
}
