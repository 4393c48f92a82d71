//! `rotate-key`. That it can be killed at any moment is shown with the other kills.

use lab::{Host, Lab, Reply};
use serde_json::json;

use crate::site::*;

#[test]
fn the_key_is_replaced_with_its_permission_unless_it_is_young() {
    on_both_forges(|site| {
        site.bootstrap(&format!("{MINIMAL} --read-write-key")).run().succeeds();
        let (old, tip) = (site.cluster().public_key(), site.repository().tip());

        site.read_only(site.command("rotate-key --older-than=36500d")).succeeds();
        site.command("rotate-key --older-than=1ms").run().succeeds();
        assert_ne!(site.cluster().public_key(), old);
        assert_eq!(site.repository().tip(), tip);
        site.assert_one_key(true);
        site.assert_synced();
    });
}

#[test]
fn a_new_key_that_does_not_fetch_never_reaches_the_cluster() {
    let site = Site::start(Lab::gitlab);
    site.bootstrap(MINIMAL).run().succeeds();
    let before = site.host.keys(PROJECT);
    site.host.server.intercept(|request, respond| {
        let pretence = json!({"id": 5, "title": "new", "key": "ssh-ed25519 AAAA0005", "can_push": false});
        Some(if request.call.method == "POST" && request.call.is_write() {
            Reply::json(201, pretence)
        } else {
            respond()
        })
    });
    site.command("rotate-key --timeout=8s").run().exits(1);
    assert_eq!(site.host.keys(PROJECT), before);
    site.assert_one_key(false);
    site.host.server.stop_intercepting();

    site.bootstrap("--token-auth").run().succeeds();
    site.read_only(site.command("rotate-key")).fails(&["token"]);
}
