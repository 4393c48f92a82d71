//! A server's list of branches, and the packets in which it travels.

use std::collections::BTreeMap;

use super::transport::Service;
use crate::error::{Error, Result};
use crate::net::{Failure, Kind, readable_lines};
use crate::values::CommitId;

pub const FLUSH: &str = "0000";

/// A repository's branches at one moment. The default is an empty repository.
#[derive(Debug, Clone, Default)]
pub struct Refs {
    pub default_branch: Option<String>,
    pub heads: BTreeMap<String, CommitId>,
    /// An annotated tag has the id of its own object, and a second entry ending in `^{}` with that of its commit.
    pub tags: BTreeMap<String, CommitId>,
    /// What the server can do in a fetch, less what would bring in other refs.
    pub(super) capabilities: String,
}

impl Refs {
    /// Even the list of an empty repository ends in a flush. Without one, branches that were cut off would look deleted.
    pub(super) fn parse(mut advertisement: &[u8]) -> Result<Self, Failure> {
        let (mut refs, mut head, mut is_in_header) = (Self::default(), None, false);
        loop {
            let cut_off = || Failure::new(Kind::Transient, Error::new("the list of refs was cut off"));
            let (packet, length) = next_packet(advertisement)?.ok_or_else(cut_off)?;
            advertisement = &advertisement[length..];
            let line = match packet {
                Packet::Line(line) => line,
                // Over HTTP the list comes after a line that names the service, which has a flush of its own.
                Packet::Flush if std::mem::take(&mut is_in_header) => continue,
                Packet::Flush => break,
            };
            is_in_header = line.starts_with(b"# service=");
            let line = String::from_utf8_lossy(line);
            if let Some(words) = line.strip_prefix("ERR ") {
                return Err(Failure::new(
                    Kind::Denied,
                    Error::new("the server refused").details(readable_lines(words)),
                ));
            }
            let mut parts = line.trim_end_matches('\n').split('\0');
            let (id, name) = parts.next().and_then(|entry| entry.split_once(' ')).unwrap_or_default();
            if let Some(capabilities) = parts.next() {
                refs.read_capabilities(capabilities)?;
            }
            if matches!(id, "#" | "shallow") || (id, name) == ("version", "1") {
                continue;
            }
            let (Ok(id), 40) = (id.parse::<CommitId>(), id.len()) else { return Err(not_git().into()) };
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                refs.heads.insert(branch.to_owned(), id);
            } else if name == "HEAD" {
                head = Some(id);
            }
            refs.tags.extend(name.strip_prefix("refs/tags/").map(|tag| (tag.to_owned(), id)));
        }
        // Some servers tell only which commit is the default, not which branch.
        let at_head = || refs.heads.iter().find(|(_, id)| Some(**id) == head).map(|(branch, _)| branch.clone());
        refs.default_branch = refs.default_branch.take().or_else(at_head);
        Ok(refs)
    }

    fn read_capabilities(&mut self, text: &str) -> Result<()> {
        let all = || text.split(' ');
        if all().any(|capability| capability == "object-format=sha256") {
            return Err(Error::new("the repository names its objects by SHA-256, which Flux cannot fetch")
                .hint("use a repository in Git's default SHA-1 format"));
        }
        self.default_branch = all().find_map(|item| item.strip_prefix("symref=HEAD:refs/heads/")).map(str::to_owned);
        let kept = all().filter(|capability| *capability != "include-tag" && !capability.starts_with("symref="));
        self.capabilities = kept.collect::<Vec<_>>().join(" ");
        Ok(())
    }
}

/// An advertisement of just these branches, as libgit2 expects it from a stateless server.
pub fn advertise(service: Service, heads: &BTreeMap<&str, CommitId>, capabilities: &str) -> String {
    let mut entries = heads.iter().map(|(branch, id)| format!("{id} refs/heads/{branch}"));
    let first = entries.next().unwrap_or_else(|| format!("{:040} capabilities^{{}}", 0));
    let lines: String = [format!("{first}\0{capabilities}")].into_iter().chain(entries).map(packet).collect();
    format!("{}{FLUSH}{lines}{FLUSH}", packet(format!("# service={}", service.name())))
}

fn packet(line: String) -> String {
    format!("{:04x}{line}\n", line.len() + 5)
}

pub enum Packet<'a> {
    Line(&'a [u8]),
    Flush,
}

/// The first packet and its length, or `None` while it is incomplete.
pub fn next_packet(bytes: &[u8]) -> Result<Option<(Packet<'_>, usize)>> {
    let Some(prefix) = bytes.get(..4) else { return Ok(None) };
    match usize::from_str_radix(&String::from_utf8_lossy(prefix), 16) {
        Ok(0) => Ok(Some((Packet::Flush, 4))),
        Ok(length @ 4..) => Ok(bytes.get(4..length).map(|line| (Packet::Line(line), length))),
        _ => Err(not_git()),
    }
}

fn not_git() -> Error {
    Error::new("the answer is not that of a Git server").hint("check the repository's URL")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> String {
        let id = "a".repeat(40).parse().unwrap();
        let heads = BTreeMap::from([("env/prod", id), ("trunk", id)]);
        advertise(Service::Fetch, &heads, "shallow include-tag symref=HEAD:refs/heads/trunk")
    }

    #[test]
    fn branches_and_the_default_are_read() {
        let refs = Refs::parse(sample().as_bytes()).unwrap();
        assert_eq!(refs.heads.keys().collect::<Vec<_>>(), ["env/prod", "trunk"]);
        assert_eq!((refs.default_branch.as_deref(), refs.capabilities.as_str()), (Some("trunk"), "shallow"));
    }

    #[test]
    fn an_empty_repository_has_no_branch() {
        for text in [FLUSH.to_owned(), advertise(Service::Fetch, &BTreeMap::new(), "shallow")] {
            let refs = Refs::parse(text.as_bytes()).unwrap();
            assert!(refs.heads.is_empty() && refs.default_branch.is_none());
        }
    }

    #[test]
    fn a_list_that_stops_anywhere_before_its_end_is_cut_off() {
        let whole = sample();
        for length in 0..whole.len() {
            assert_eq!(Refs::parse(&whole.as_bytes()[..length]).unwrap_err().kind, Kind::Transient, "{length}");
        }
        assert!(Refs::parse(b"000eversion 2\n0000").is_err());
    }

    #[test]
    fn damage_is_an_error_or_invents_no_branch() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut errors = 0;
        for _ in 0..3000 {
            let mut bytes = sample().into_bytes();
            let position = random.usize(..bytes.len());
            bytes[position] = random.u8(..);
            bytes.truncate(random.usize(position..bytes.len() * 2));
            match Refs::parse(&bytes) {
                Ok(refs) => assert!(refs.heads.len() <= 2),
                Err(_) => errors += 1,
            }
        }
        assert!(errors > 100);
    }
}
