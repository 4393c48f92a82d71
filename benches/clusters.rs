//! Fleets of clusters that have an API server. A few servers stand for all, with a namespace for each cluster. That is
//! the costly case for memory, since no two clusters then have the same manifests.

use std::fmt::Write;

use lab::{Cluster, Conditions, Forge, Lab};

use super::{BOWLINE, Figure, ROUND_TRIP, fleet_config, timed, under_time};

const SERVERS: usize = 4;
const OPEN_FILES: usize = 256;

pub fn measure_dry_run(_: usize) {
    measure(1000, "a dry run", "--dry-run");
}

pub fn measure_install(_: usize) {
    measure(100, "an install", "--watch-all-namespaces=false --timeout=10m");
}

fn measure(size: usize, case: &str, flags: &str) {
    let lab = Lab::with_round_trip(ROUND_TRIP);
    let gitlab = lab.gitlab();
    let servers: Vec<Cluster> = (0..SERVERS).map(|number| lab.cluster(&format!("server-{number}"))).collect();
    for server in &servers {
        server.set_conditions(Conditions { applies_only_deployments: true, ..Conditions::default() });
    }
    lab.write("fleet.yaml", config(&gitlab, &servers, size));
    let limited = lab.script("limited", &format!("ulimit -n {OPEN_FILES}\nexec \"$@\""));
    let program = under_time(&lab, &limited).arg(&*BOWLINE).host(&gitlab).args("bootstrap --config=fleet.yaml");
    let Figure { seconds, megabytes } = timed(&lab, program.args(flags));
    println!("\n{case} on {size} clusters, within {OPEN_FILES} open files{seconds:8.1} s{megabytes:5.0} MB");
}

fn config(gitlab: &Forge, servers: &[Cluster], size: usize) -> String {
    let mut config = fleet_config(gitlab, 0);
    for (number, server) in servers.iter().cycle().take(size).enumerate() {
        let kubeconfig = server.kubeconfig();
        let _ = writeln!(config, "- {{name: edge-{number}, kubeconfig: {kubeconfig:?}, namespace: flux-{number}}}");
    }
    config
}
