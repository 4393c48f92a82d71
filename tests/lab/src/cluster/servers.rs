//! The command lines of etcd and Kubernetes.

use std::path::Path;

use super::api::{Api, TOKEN};
use super::{Identity, audit};
use crate::pki::Pki;
use crate::process::{Daemon, unused_port, write_private};

/// Starts etcd and the API server, and returns them in the order in which they should stop.
pub fn start(folder: &Path, pki: &Pki, port: u16, clients: &str, api: &Api) -> Vec<Daemon> {
    let peers = format!("http://127.0.0.1:{}", unused_port());
    let etcd = format!(
        "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=40 --election-timeout=200 \
         --listen-client-urls={clients} --advertise-client-urls={clients} --listen-peer-urls={peers} \
         --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
    );
    let etcd = Daemon::start("etcd", folder, &words(&etcd));

    let (admin, visitor) = (Identity::Admin.token(), Identity::Visitor.token());
    let users = format!("{TOKEN},lab,1,system:masters\n{admin},admin,2,system:masters\n{visitor},visitor,3\n");
    write_private(&folder.join("users.csv"), users);
    write_private(&folder.join("audit.json"), audit::policy().to_string());
    let mut arguments = words(&format!(
        "--etcd-servers={clients} --bind-address=127.0.0.1 --secure-port={port} --advertise-address=127.0.0.1 \
         --endpoint-reconciler-type=none --service-cluster-ip-range=127.99.0.0/16 --token-auth-file=users.csv \
         --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount,ResourceQuota \
         --service-account-issuer=https://127.0.0.1 --enable-priority-and-fairness=false \
         --audit-policy-file=audit.json --audit-log-maxsize=10000 --audit-log-path={}",
        audit::LOG
    ));
    let files = [
        ("client-ca-file", &pki.ca_file),
        ("tls-cert-file", &pki.certificate_file),
        ("tls-private-key-file", &pki.key_file),
        ("service-account-key-file", &pki.public_key_file),
        ("service-account-signing-key-file", &pki.key_file),
    ];
    arguments.extend(files.map(|(flag, file)| format!("--{flag}={}", file.display())));
    let mut server = Daemon::start("kube-apiserver", folder, &arguments);
    let has_namespace = |name: &&str| api.get(&format!("/api/v1/namespaces/{name}")).is_ok();
    let namespaces = ["default", "kube-system", "kube-public", "kube-node-lease"];
    server.wait_until_ready(|| api.get("/readyz").is_ok() && namespaces.iter().all(has_namespace));
    vec![server, etcd]
}

pub fn start_garbage_collector(folder: &Path, kubeconfig: &Path) -> Daemon {
    let mut arguments = words("--controllers=namespace,garbagecollector --leader-elect=false --secure-port=0");
    arguments.push(format!("--kubeconfig={}", kubeconfig.display()));
    Daemon::start("kube-controller-manager", folder, &arguments)
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}
