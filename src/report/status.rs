//! `bowline status` on one screen.

use console::Style;

use super::{Stream, counted, short_revision};
use crate::plan::status::{Credential, Problem, Status};
use crate::values::revision;

pub fn status_text(status: &Status) -> String {
    let stream = Stream::Stdout;
    let revision = status.revision.as_deref().map(|applied| match status.tip.as_deref() {
        Some(tip) if revision::is_same_commit(tip, applied) => format!("{}, the branch's tip", short_revision(applied)),
        Some(tip) => format!("{}, behind the tip {}", short_revision(applied), short_revision(tip)),
        None => short_revision(applied),
    });
    let names = |ready: bool| {
        let names: Vec<&str> = status
            .controllers
            .iter()
            .filter(|controller| controller.ready == ready)
            .map(|controller| &*controller.name)
            .collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    let rows = [
        ("Cluster", Some(format!("{} at {}", status.context, status.server))),
        (
            "Flux",
            Some(
                status
                    .version
                    .as_ref()
                    .map_or("not installed".to_owned(), |version| format!("{version} in {}", status.namespace)),
            ),
        ),
        ("Source", status.url.clone()),
        (
            "Path",
            status.path.as_ref().map(|path| format!("{path} on {}", status.branch.as_deref().unwrap_or("no branch"))),
        ),
        ("Applied", revision),
        ("Ready", names(true)),
        ("Not ready", names(false)),
        ("Credential", status.credential.as_ref().map(credential)),
        ("Other keys", (!status.other_keys.is_empty()).then(|| other_keys(&status.other_keys))),
        ("Host keys", status.host_keys_match.map(|matches| if matches { "unchanged" } else { "changed" }.to_owned())),
        (
            "Drift",
            status
                .drift
                .as_ref()
                .map(|drift| if drift.is_empty() { "none".to_owned() } else { counted(drift.len(), "object") }),
        ),
    ];
    let mut text: String = rows
        .iter()
        .filter_map(|(name, value)| Some(stream.labelled(&stream.bold(format!("{name:12}")), value.as_ref()?)))
        .collect();
    let entry = |label: &str, style: Style, entry: &Problem| {
        format!(
            "\n{}{}",
            stream.labelled(&stream.paint(style.bold(), label), &entry.problem),
            stream.labelled("  to mend: ", &entry.remedy)
        )
    };
    text.extend(status.problems.iter().map(|problem| entry("problem: ", Style::new().red(), problem)));
    text.extend(status.skipped.iter().map(|skipped| entry("skipped: ", Style::new().yellow(), skipped)));
    text
}

fn credential(credential: &Credential) -> String {
    let day = |time: &String| time.get(..10).unwrap_or(time).to_owned();
    let facts = [
        Some(credential.kind.replace('-', " ")),
        credential.registered.map(|registered| if registered { "registered" } else { "not registered" }.to_owned()),
        credential.permission.map(str::to_owned),
        credential.created.as_ref().map(|time| format!("made {}", day(time))),
        credential.expires.as_ref().map(|time| format!("expires {}", day(time))),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn other_keys(titles: &[String]) -> String {
    format!(
        "from earlier or twin clusters on this path; delete them on the host if those are gone\n{}",
        titles.join("\n")
    )
}
