//! OpenSSH's `known_hosts` format.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::PublicKey;
use crate::values::Endpoint;

/// The keys that the text lists for a server and does not revoke, sorted.
pub fn keys_for(text: &str, endpoint: &Endpoint) -> Vec<PublicKey> {
    let (mut keys, mut revoked) = (Vec::new(), Vec::new());
    for line in text.trim_start_matches('\u{feff}').lines() {
        let (list, hosts, algorithm, data) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["@revoked", hosts, algorithm, data, ..] => (&mut revoked, hosts, algorithm, data),
            [hosts, algorithm, data, ..] if !hosts.starts_with(['#', '@']) => (&mut keys, hosts, algorithm, data),
            _ => continue,
        };
        if covers(hosts, endpoint) {
            list.extend(format!("{algorithm} {data}").parse::<PublicKey>());
        }
    }
    keys.retain(|key| !revoked.contains(key));
    keys.sort();
    keys.dedup();
    keys
}

/// One line for each key.
pub fn render(endpoint: &Endpoint, keys: &[PublicKey]) -> String {
    keys.iter().map(|key| format!("{} {key}\n", name_of(endpoint))).collect()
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
    fn what_is_rendered_is_found_among_any_noise() {
        let pieces = ["|1|", "|", "@revoked", " ", "\n", "*", "!", ",", "[", "]:", "é", "=", "t AAAAnoise"];
        let mut random = fastrand::Rng::with_seed(4);
        let key: PublicKey = "t AAAAours".parse().unwrap();
        for endpoint in ["a.test", "a.test:2222", "[::1]", "[::1]:2222"].repeat(500) {
            let endpoint = endpoint.parse().unwrap();
            let noise: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = format!("{noise}\n{}", render(&endpoint, std::slice::from_ref(&key)));
            assert!(keys_for(&text, &endpoint).contains(&key), "{text}");
        }
    }
}
