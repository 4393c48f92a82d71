//! Times bowline and the flux CLI in turn on the same work, 40 ms from the Git host and the cluster.
//!
//! `cargo bench -- [ROUNDS] [CASE...]`. The stand-in controllers start at once and apply only the Deployments, so the
//! figures are the client's share; a real first run adds image pulls to both sides. With `BOWLINE_LAB_CONTROLLERS`,
//! Flux's real controllers run instead, and their time counts on both sides.

mod clusters;
mod status;
mod trees;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use lab::{Conditions, Forge, Host, Lab, Program, Repository, tool};

/// `BOWLINE_BENCH_PROGRAM` names another build to measure, such as a release's.
static BOWLINE: LazyLock<PathBuf> =
    LazyLock::new(|| env::var_os("BOWLINE_BENCH_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_bowline").into()).into());
const ROUND_TRIP: Duration = Duration::from_millis(40);
const COMPARED: [&str; 5] = ["first", "unchanged", "changed", "history", "render"];
/// The cases that print a table of their own.
const OWN: [(&str, Case); 6] = [
    ("status", status::measure),
    ("tree", trees::measure),
    ("fleet", measure_fleets),
    ("dry-run", clusters::measure_dry_run),
    ("install", clusters::measure_install),
    ("input", measure_inputs),
];
const PROJECT: &str = "acme/fleet";

type Case = fn(usize);

#[derive(Clone, Copy)]
struct Figure {
    seconds: f64,
    megabytes: f64,
}

/// One of the two programs, with the words for what it calls rendering.
struct Contender {
    path: PathBuf,
    render: &'static str,
}

fn main() -> ExitCode {
    let (flags, words): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|argument| argument.starts_with('-'));
    // `cargo test --all-targets` also runs this program, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    let rounds = words.iter().find_map(|word| word.parse().ok()).unwrap_or(3_usize).max(1);
    let named: Vec<_> = words.iter().map(String::as_str).filter(|word| word.parse::<usize>().is_err()).collect();
    if let Some(unknown) = named.iter().find(|name| OWN.iter().all(|(own, _)| own != *name) && !COMPARED.contains(name))
    {
        eprintln!(
            "there is no case `{unknown}`; the cases are {}, {}",
            COMPARED.join(", "),
            OWN.map(|(name, _)| name).join(", ")
        );
        return ExitCode::from(2);
    }
    let is_wanted = |case: &&str| named.is_empty() || named.contains(case);
    let cases: Vec<_> = COMPARED.into_iter().filter(is_wanted).collect();
    if !cases.is_empty() {
        compare(&cases, rounds);
    }
    OWN.into_iter().filter(|(name, _)| is_wanted(name)).for_each(|(_, measure)| measure(rounds));
    ExitCode::SUCCESS
}

fn compare(cases: &[&'static str], rounds: usize) {
    let bowline = Contender { path: BOWLINE.clone(), render: "render" };
    let flux = Contender { path: tool("flux"), render: "install --export" };
    let mut results = Vec::new();
    for round in 1..=rounds {
        eprintln!("round {round} of {rounds}");
        results.push([measure(&bowline, cases), measure(&flux, cases)]);
    }
    println!(
        "on {}",
        if lab::real_controllers().is_some() { "Flux's real controllers" } else { "stand-in controllers" }
    );
    println!("{:12}{:>18}{:>18}{:>10}{:>9}", format!("median of {rounds}"), "bowline", "flux", "speed-up", "memory");
    for case in cases {
        let [ours, theirs] = [0, 1].map(|side| Figure {
            seconds: median(results.iter().map(|round| round[side][case].seconds)),
            megabytes: median(results.iter().map(|round| round[side][case].megabytes)),
        });
        let [left, right] = [ours, theirs].map(|figure| format!("{:8.3} s{:5.0} MB", figure.seconds, figure.megabytes));
        let (speed_up, memory) = (theirs.seconds / ours.seconds, ours.megabytes / theirs.megabytes);
        println!("{case:12}{left}{right}{speed_up:9.1}x{memory:8.2}x");
    }
}

fn measure(contender: &Contender, cases: &[&'static str]) -> BTreeMap<&'static str, Figure> {
    let lab = Lab::with_round_trip(ROUND_TRIP);
    let program = || under_time(&lab, &contender.path);
    // The first run fills the download cache.
    program().args(contender.render).run().succeeds();
    let mut figures = BTreeMap::from([("render", timed(&lab, program().args(contender.render)))]);
    for steps in [&["first", "unchanged", "changed"][..], &["history"]] {
        if !steps.iter().any(|step| cases.contains(step)) {
            continue;
        }
        let (gitlab, cluster) = (lab.gitlab(), lab.cluster("prod"));
        cluster.set_conditions(Conditions { applies_only_deployments: true, ..Conditions::default() });
        if steps == ["history"] {
            fill_history(&gitlab.create(PROJECT));
        }
        for step in steps.iter().filter(|step| **step == steps[0] || cases.contains(step)) {
            // flux cannot ask the host for its SSH address.
            let ssh_address = if contender.path == *BOWLINE {
                String::new()
            } else {
                format!("--ssh-hostname={}", gitlab.ssh_hostname())
            };
            let line = format!(
                "bootstrap gitlab --hostname={} {ssh_address} --ca-file=ca.crt --owner=acme --repository=fleet \
                 --path=clusters/prod --read-write-key --timeout=3m",
                gitlab.hostname()
            );
            let change = if *step == "changed" { "--log-level=debug" } else { "" };
            let writes_before = cluster.writes().len();
            figures.insert(step, timed(&lab, program().host(&gitlab).cluster(&cluster).args(&line).args(change)));
            if *step == "unchanged" && contender.path == *BOWLINE {
                assert_eq!(cluster.writes()[writes_before..], [], "the time would be that of a repair");
            }
        }
    }
    figures
}

/// Prepares to run `program` under GNU time, which records its peak memory in kilobytes.
fn under_time(lab: &Lab, program: &Path) -> Program {
    lab.program(tool("time")).args("--format=%M --output=peak").arg(program)
}

fn timed(lab: &Lab, program: Program) -> Figure {
    let seconds = program.run().succeeds().elapsed.as_secs_f64();
    let peak = fs::read_to_string(lab.folder().join("peak")).expect("time wrote its report");
    Figure { seconds, megabytes: peak.trim().parse::<f64>().expect("the report is one number") / 1024.0 }
}

/// 3,000 commits and 150 MB of history that does not compress, with 2,000 files and 10 MB at the tip.
fn fill_history(repository: &Repository) {
    const FILE_SIZE: usize = 5000;
    let (mut random, mut stream, mut content) = (fastrand::Rng::with_seed(1), Vec::new(), [0; FILE_SIZE]);
    for edit in 0..30_000 {
        if edit % 10 == 0 {
            stream.extend(b"commit refs/heads/main\ncommitter Lab <lab@example.com> now\ndata 4\nEdit\n");
        }
        let file = edit % 2000;
        random.fill(&mut content);
        stream.extend(format!("M 644 inline services/{}/{}.bin\ndata {FILE_SIZE}\n", file / 50, file % 50).bytes());
        stream.extend(content.iter().chain(b"\n"));
    }
    repository.import(&stream);
    repository.git(&["repack", "-a", "-d", "--write-bitmap-index", "--window=0", "--quiet"]);
}

/// The Git and host side of a fleet.
fn measure_fleets(rounds: usize) {
    println!("\n{:24}{:>18}{:>15}", format!("--only=git, median of {rounds}"), "bowline", "host requests");
    for size in [10, 100, 1000] {
        let results: Vec<_> = (0..rounds).map(|_| measure_fleet(size)).collect();
        for (step, name) in ["first", "unchanged"].into_iter().enumerate() {
            let seconds = median(results.iter().map(|round| round[step].0.seconds));
            let megabytes = median(results.iter().map(|round| round[step].0.megabytes));
            let requests = median(results.iter().map(|round| round[step].1 as f64));
            println!("{:24}{seconds:8.3} s{megabytes:5.0} MB{requests:15}", format!("{size} clusters, {name}"));
        }
    }
}

/// A first run and an unchanged one, each with its number of requests to the host.
fn measure_fleet(size: usize) -> [(Figure, usize); 2] {
    let lab = Lab::with_round_trip(ROUND_TRIP);
    let gitlab = lab.gitlab();
    lab.write("fleet.yaml", fleet_config(&gitlab, size));
    lab.program(&*BOWLINE).args("render").run().succeeds();
    [(); 2].map(|()| {
        let before = gitlab.server.calls().len();
        let program = under_time(&lab, &BOWLINE).host(&gitlab).args("bootstrap --config=fleet.yaml --only=git");
        (timed(&lab, program), gitlab.server.calls().len() - before)
    })
}

/// An overlay of many files and an added controller of many objects, each at a usual size and at ten times that.
fn measure_inputs(_: usize) {
    let object = |number| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{number}, namespace: default}}\ndata: {{a: {}}}\n",
            "b".repeat(500)
        )
    };
    println!();
    for size in [500, 5000] {
        let lab = Lab::start();
        let (gitlab, folder) = (lab.gitlab(), "clusters/edge-0/flux-system");
        let mut files: Vec<_> = (0..size).map(|number| (format!("{folder}/{number}.yaml"), object(number))).collect();
        let listed: String = (0..size).map(|number| format!("- {number}.yaml\n")).collect();
        files.push((format!("{folder}/kustomization.yaml"), format!("resources:\n{listed}")));
        gitlab.create(PROJECT).commit(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
        lab.write("fleet.yaml", fleet_config(&gitlab, 1));
        lab.write("added.yaml", (0..size * 10).map(object).collect::<String>());
        lab.program(&*BOWLINE).args("render").run().succeeds();
        for (name, line) in [
            (format!("overlay of {size} files"), "bootstrap --config=fleet.yaml --only=git"),
            (format!("source of {} objects", size * 10), "render --built --components-extra=added=added.yaml"),
        ] {
            let Figure { seconds, megabytes } = timed(&lab, under_time(&lab, &BOWLINE).host(&gitlab).args(line));
            println!("{name:24}{seconds:8.3} s{megabytes:5.0} MB");
        }
    }
}

fn fleet_config(gitlab: &Forge, size: usize) -> String {
    let mut config = format!(
        "apiVersion: bowline/v1\nprovider: gitlab\nhostname: {}\nca-file: ca.crt\nowner: acme\nrepository: fleet\nclusters:\n",
        gitlab.hostname()
    );
    for number in 0..size {
        let _ = writeln!(config, "- {{name: edge-{number}, context: edge-{number}}}");
    }
    config
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
