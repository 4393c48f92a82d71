//! OpenSSH's `known_hosts` format, and the narrower way in which Flux reads it.

use std::collections::BTreeSet;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::PublicKey;
use crate::values::Endpoint;

/// The keys that the text lists for a server and does not revoke, sorted.
pub fn keys_for(text: &str, endpoint: &Endpoint) -> Vec<PublicKey> {
    let (mut keys, mut revoked) = (Vec::new(), Vec::new());
    for entry in text.trim_start_matches('\u{feff}').lines().filter_map(Entry::read) {
        match entry.marker {
            _ if !covers(entry.hosts, endpoint) => {}
            None => keys.push(entry.key),
            Some("@revoked") => revoked.push(entry.key),
            Some(_) => {}
        }
    }
    keys.retain(|key| !revoked.contains(key));
    keys.sort();
    keys.dedup();
    keys
}

/// The text with these keys as the server's only ones. Other servers' lines stay, since sources share a Secret;
/// a damaged line goes, since Flux would refuse the whole text.
pub fn with_keys(text: &str, endpoint: &Endpoint, keys: &[PublicKey]) -> String {
    let others = text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| Entry::read(line).is_some_and(|entry| entry.marker.is_some() || !covers(entry.hosts, endpoint)));
    let mut names = vec![name_of(endpoint), name_of(endpoint).to_ascii_lowercase()];
    names.dedup();
    let ours = keys.iter().map(|key| format!("{} {key}\n", names.join(",")));
    others.map(|line| format!("{line}\n")).chain(ours).collect()
}

/// Whether Flux would refuse one of these keys although the text lists it.
///
/// Flux goes by a host's first key of each type, and tells case apart in its name.
pub fn is_misread_by_flux(text: &str, endpoint: &Endpoint, keys: &[PublicKey]) -> bool {
    let listed = keys_for(text, endpoint);
    let first_of_type = |key_type: &str| {
        let mut entries = text.lines().filter_map(Entry::read).filter(|entry| entry.marker.is_none());
        entries.find(|entry| entry.key.algorithm() == key_type && covers_exactly(entry.hosts, endpoint))
    };
    let is_trusted = |key: &PublicKey| first_of_type(key.algorithm()).is_some_and(|first| first.key == *key);
    keys.iter().any(|key| listed.contains(key) && !is_trusted(key))
}

/// The types of key that the text has for other hosts, and not for this one.
pub fn types_of_other_hosts(text: &str, endpoint: &Endpoint) -> BTreeSet<String> {
    let own = keys_for(text, endpoint);
    let all = text.lines().filter_map(Entry::read).filter(|entry| entry.marker.is_none());
    let others = all.filter(|entry| own.iter().all(|key| key.algorithm() != entry.key.algorithm()));
    others.map(|entry| entry.key.algorithm().to_owned()).collect()
}

/// The text without the old host's keys of those types, if it has any.
pub fn without_confusing_lines(text: &str, endpoint: &Endpoint, old_host: &Endpoint) -> Option<String> {
    let types = types_of_other_hosts(text, endpoint);
    let is_confusing = |line: &&str| {
        Entry::read(line).is_some_and(|entry| types.contains(entry.key.algorithm()) && covers(entry.hosts, old_host))
    };
    let (dropped, kept): (Vec<&str>, Vec<&str>) = text.split_inclusive('\n').partition(is_confusing);
    (!dropped.is_empty()).then(|| kept.concat())
}

struct Entry<'a> {
    marker: Option<&'a str>,
    hosts: &'a str,
    key: PublicKey,
}

impl<'a> Entry<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace().peekable();
        let marker = words.next_if(|word| word.starts_with('@'));
        let hosts = words.next().filter(|hosts| !hosts.starts_with('#'))?;
        Some(Self { marker, hosts, key: format!("{} {}", words.next()?, words.next()?).parse().ok()? })
    }
}

fn name_of(endpoint: &Endpoint) -> String {
    match endpoint.ssh_port() {
        22 => endpoint.bare_host().to_owned(),
        port => format!("[{}]:{port}", endpoint.bare_host()),
    }
}

/// Whether a line's hosts include this one, by OpenSSH's rules.
fn covers(hosts: &str, endpoint: &Endpoint) -> bool {
    let endpoint = Endpoint { host: endpoint.host.to_ascii_lowercase(), port: endpoint.port };
    let is_hashed = hosts.starts_with("|1|");
    covers_exactly(&if is_hashed { hosts.to_owned() } else { hosts.to_ascii_lowercase() }, &endpoint)
}

fn covers_exactly(hosts: &str, endpoint: &Endpoint) -> bool {
    let name = name_of(endpoint);
    if let Some(hashed) = hosts.strip_prefix("|1|") {
        return is_hash_of(hashed, &name).unwrap_or(false);
    }
    // Flux also reads a port that is spelled out, with or without brackets.
    let port = endpoint.ssh_port();
    let spelled_out = [format!("[{}]:{port}", endpoint.bare_host()), format!("{}:{port}", endpoint.host)];
    let fits = |pattern: &str| {
        wildmatch::WildMatch::new(pattern).matches(&name) || spelled_out.iter().any(|name| name == pattern)
    };
    hosts.split(',').any(fits) && !hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
}

fn is_hash_of(hashed: &str, name: &str) -> Option<bool> {
    let (salt, hash) = hashed.split_once('|')?;
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &BASE64_STANDARD.decode(salt).ok()?);
    Some(hmac::verify(&key, name.as_bytes(), &BASE64_STANDARD.decode(hash).ok()?).is_ok())
}

/// Whether a server that offers these keys is not the one that is known. A type that came or went is no change.
pub fn contradicts(known: &[PublicKey], offered: &[PublicKey]) -> bool {
    let is_replaced = |new: &PublicKey| {
        !known.contains(new) && known.iter().any(|old| old.algorithm() == new.algorithm() && !offered.contains(old))
    };
    !known.is_empty()
        && !offered.is_empty()
        && (offered.iter().any(is_replaced) || !offered.iter().any(|key| known.contains(key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, endpoint: &str) -> Vec<String> {
        keys_for(text, &endpoint.parse().unwrap()).iter().map(|key| key.to_string().replace("t AAAA", "")).collect()
    }

    #[test]
    fn names_patterns_ports_and_markers_are_honoured() {
        let text = "\u{feff}Git.example.com,10.0.0.5 t AAAAplain note\r\n\
            #git.example.com t AAAAcomment\n\
            *.example.com,!old.example.com t AAAApattern\n\
            [git.example.com]:2222 t AAAAport\n\
            @cert-authority * t AAAAauthority\n\
            git.example.com t AAAAgone\n\
            @revoked * t AAAAgone\n";
        assert_eq!(found(text, "git.example.com:22"), ["pattern", "plain"]);
        assert_eq!(found(text, "git.example.com:2222"), ["port"]);
        assert!(found(text, "old.example.com").is_empty());
    }

    #[test]
    fn a_name_hashed_by_ssh_keygen_is_found() {
        let text = "|1|6iVhOLlcPr0V/x2q02IS+iywaWc=|32LCst0+qpMCP4i5adZa0XJrNVI= t AAAAhashed";
        assert_eq!(found(text, "git.example.com:2222"), ["hashed"]);
        assert!(found(text, "git.example.com").is_empty());
    }

    #[test]
    fn flux_sees_only_the_first_key_of_a_type_under_the_exact_name() {
        let (host, new): (Endpoint, PublicKey) = ("a.test".parse().unwrap(), "t AAAAnew".parse().unwrap());
        let is_misread = |text: &str, host: &Endpoint| is_misread_by_flux(text, host, std::slice::from_ref(&new));
        assert!(is_misread("a.test t AAAAold\na.test t AAAAnew", &host));
        assert!(!is_misread("a.test u AAAAother\na.test t AAAAnew\na.test t AAAAold", &host));
        let with_capital = Endpoint { host: "A.test".to_owned(), port: None };
        assert!(is_misread("a.test t AAAAnew", &with_capital));
        let written = with_keys("a.test t AAAAnew", &with_capital, std::slice::from_ref(&new));
        assert!(!is_misread(&written, &with_capital) && !is_misread(&written, &host));
    }

    #[test]
    fn new_keys_replace_just_that_servers_among_any_noise() {
        let pieces = ["|1|", "|", "@revoked", " ", "\n", "*", "!", ",", "[", "]:", "é", "=", "t AAAAnoise"];
        let mut random = fastrand::Rng::with_seed(4);
        let key: PublicKey = "t AAAAours".parse().unwrap();
        for endpoint in ["a.test", "a.test:2222", "[::1]", "[::1]:2222"].repeat(500) {
            let endpoint = endpoint.parse().unwrap();
            let noise: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = with_keys(&format!("{noise}\nb.test t AAAAtheirs"), &endpoint, std::slice::from_ref(&key));
            assert_eq!(keys_for(&text, &endpoint), std::slice::from_ref(&key), "{text}");
            assert!(found(&text, "b.test").contains(&"theirs".to_owned()), "{text}");
        }
    }
}
