//! Ranges of versions as source-controller reads them, which is with Masterminds/semver.
//!
//! The `semver` crate has Cargo's dialect, which lacks `||`, reads a bare version as `^`, and treats pre-releases differently.

use std::sync::LazyLock;

use regex::Regex;
use semver::{Prerelease, Version};

/// Alternatives, each with bounds that must all hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VersionRange {
    pub(super) text: String,
    alternatives: Vec<Vec<Bound>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Bound {
    operator: String,
    /// The numbers up to the first wildcard.
    numbers: Vec<u64>,
    pre: Prerelease,
}

impl VersionRange {
    pub(super) fn parse(text: &str) -> Option<Self> {
        static HYPHEN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(\S+) +- +(\S+)").expect("the pattern is fixed"));
        let alternatives = text.split("||").map(|part| bounds(&HYPHEN.replace_all(part, ">=$1 <=$2")));
        Some(Self { text: text.to_owned(), alternatives: alternatives.collect::<Option<_>>()? })
    }

    /// The tag with the highest version in the range.
    pub fn pick<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let versions =
            tags.into_iter().filter_map(|tag| Some((tag.strip_prefix('v').unwrap_or(tag).parse().ok()?, tag)));
        versions.filter(|(version, _)| self.holds(version)).max().map(|(_, tag)| tag)
    }

    fn holds(&self, version: &Version) -> bool {
        let version = Version { build: Default::default(), ..version.clone() };
        self.alternatives.iter().any(|bounds| {
            let takes_it = version.pre.is_empty() || bounds.iter().any(|bound| !bound.pre.is_empty());
            takes_it && bounds.iter().all(|bound| bound.holds(&version))
        })
    }
}

fn bounds(mut text: &str) -> Option<Vec<Bound>> {
    static BOUND: LazyLock<Regex> = LazyLock::new(|| {
        let version = r"v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?";
        Regex::new(&format!(r"(?-u)^ *(!=|>=|=>|<=|=<|~>|[=<>~^]|) *{version}(?: *,| +|$)"))
            .expect("the pattern is fixed")
    });
    let mut bounds = Vec::new();
    while bounds.is_empty() || !text.trim().is_empty() {
        let found = BOUND.captures(text)?;
        let numbers = found[2].split('.').take_while(|part| part.starts_with(|c: char| c.is_ascii_digit()));
        bounds.push(Bound {
            operator: found[1].to_owned(),
            numbers: numbers.map(|number| number.parse().ok()).collect::<Option<_>>()?,
            pre: Prerelease::new(found.get(3).map_or("", |pre| pre.as_str())).ok()?,
        });
        text = &text[found[0].len()..];
    }
    Some(bounds)
}

impl Bound {
    fn holds(&self, version: &Version) -> bool {
        let number = |index: usize| self.numbers.get(index).copied().unwrap_or(0);
        let lowest = Version { pre: self.pre.clone(), ..Version::new(number(0), number(1), number(2)) };
        let shares = |count: usize| {
            [version.major, version.minor, version.patch].starts_with(&self.numbers[..count.min(self.numbers.len())])
        };
        let is_same = if self.numbers.len() == 3 { *version == lowest } else { *version >= lowest && shares(3) };
        match &*self.operator {
            "!=" => !is_same,
            ">" => *version > lowest && !is_same,
            ">=" | "=>" => *version >= lowest,
            "<" => *version < lowest,
            "<=" | "=<" => *version < lowest || is_same,
            "~" | "~>" => *version >= lowest && shares(2),
            "^" => {
                *version >= lowest && shares(self.numbers.iter().position(|number| *number > 0).map_or(3, |at| at + 1))
            }
            _ => is_same,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_picks_the_highest_tag_within_it() {
        let tags = ["0.2.3", "0.2.9", "0.3.0", "v1.2.3", "v1.2.9+b", "v1.10.0", "2.0.0-rc.1", "v3", "prod"];
        for (range, expected) in [
            ("*", Some("v1.10.0")),
            (">=1.0.0-0", Some("2.0.0-rc.1")),
            ("1.2", Some("v1.2.9+b")),
            ("1.2.3", Some("v1.2.3")),
            ("~1.2.3", Some("v1.2.9+b")),
            ("^1.2.3", Some("v1.10.0")),
            ("^0.2.3", Some("0.2.9")),
            (">= 0.2, <1 != 0.3.0", Some("0.2.9")),
            ("0.1 - 1.2", Some("v1.2.9+b")),
            ("5.x || <=0.2.x", Some("0.2.9")),
            (">1", None),
        ] {
            assert_eq!(VersionRange::parse(range).unwrap().pick(tags), expected, "{range}");
        }
    }
}
