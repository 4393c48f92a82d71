//! OpenSSH's `known_hosts` format.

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
    let ours = keys.iter().map(|key| format!("{} {key}\n", name_of(endpoint)));
    others.map(|line| format!("{line}\n")).chain(ours).collect()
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

fn covers(hosts: &str, endpoint: &Endpoint) -> bool {
    let name = name_of(endpoint);
    if let Some(hashed) = hosts.strip_prefix("|1|") {
        return is_hash_of(hashed, &name).unwrap_or(false);
    }
    // Flux also reads a port that is spelled out, with or without brackets.
    let port = endpoint.ssh_port();
    let spelled_out = [format!("[{}]:{port}", endpoint.bare_host()), format!("{}:{port}", endpoint.host)];
    let fits = |pattern: &str| {
        let pattern = pattern.to_ascii_lowercase();
        wildmatch::WildMatch::new(&pattern).matches(&name) || spelled_out.contains(&pattern)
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
