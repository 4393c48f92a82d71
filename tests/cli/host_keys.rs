//! The Secret's `known_hosts` is written so that Flux, which reads it more narrowly than OpenSSH, accepts the host.

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{Cluster, Host, Lab, SshKey};
use serde_json::json;

use crate::site::*;

fn line(site: &Site, key: &SshKey) -> String {
    format!("[localhost]:{} {}\n", site.host.ssh_hostname().trim_start_matches("localhost:"), key.public)
}

#[test]
fn of_two_keys_of_one_type_the_one_in_use_comes_first() {
    let site = Site::start(Lab::github);
    let mut keys = site.host.change_host_keys(&["ed25519", "ed25519"]);
    keys.sort_by(|one, other| one.public.cmp(&other.public));
    let both = line(&site, &keys[0]) + &line(&site, &keys[1]);
    site.lab.write("known_hosts", &both);
    let flags = format!("{MINIMAL} --known-hosts-file=known_hosts");
    site.seed(&[]);
    site.host.change_host_keys(&["ed25519"]);
    site.read_only(site.bootstrap(&flags).args("--dry-run")).mentions(&["did not show which one it uses"]);

    site.host.use_host_keys(&keys[1..]);
    site.bootstrap(&flags).run().succeeds();
    site.read_only(site.bootstrap(&flags)).succeeds();

    site.cluster().merge(Cluster::SECRET, json!({"data": {"known_hosts": BASE64_STANDARD.encode(both)}}));
    assert_eq!(site.command("status --output=json").run().exits(PENDING).json()["hostKeysMatch"], false);
    site.bootstrap("").run().succeeds();
    site.assert_synced();

    // Flux looks the host up as the URL spells it.
    site.repository().commit(&[(SYNC, &site.repository().read(SYNC).replace("@localhost", "@LocalHost"))]);
    site.bootstrap("").run().succeeds();
    site.assert_synced();
    site.read_only(site.bootstrap("")).succeeds();
}

#[test]
fn after_a_move_the_old_hosts_types_of_key_do_not_confuse_flux() {
    let mut site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    let _old_host = std::mem::replace(&mut site.host, site.lab.gitlab());
    let keys = site.host.change_host_keys(&["rsa", "ed25519"]);
    site.lab.write("known_hosts", line(&site, &keys[0]));
    site.bootstrap("--known-hosts-file=known_hosts --allow=repoint").run().succeeds();
    assert_eq!(site.cluster().secret("flux-system")["known_hosts"], line(&site, &keys[0]));
    site.assert_synced();
}
