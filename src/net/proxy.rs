//! The proxy variables, read as Go's tools such as kubectl read them.

use std::net::IpAddr;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use crate::error::{Error, Result};

/// What `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` say. A proxy's address may hold a password.
#[derive(Debug, Clone, Default)]
pub struct Proxies {
    https: Option<SecretString>,
    http: Option<SecretString>,
    exceptions: Arc<[Exception]>,
}

/// One entry of `NO_PROXY`.
#[derive(Debug)]
enum Exception {
    Everything,
    Network { address: IpAddr, prefix_bits: u32 },
    Address { address: IpAddr, port: Option<u16> },
    Domain { name: String, only_below: bool, port: Option<u16> },
}

impl Proxies {
    pub fn from_variables<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_ascii_lowercase()));
        Self {
            https: either_case("HTTPS_PROXY").map(SecretString::from),
            http: either_case("HTTP_PROXY").map(SecretString::from),
            exceptions: either_case("NO_PROXY").unwrap_or_default().split(',').filter_map(Exception::parse).collect(),
        }
    }

    /// Whether `NO_PROXY` covers this address.
    pub fn exempts(&self, url: &Url) -> bool {
        self.exceptions.iter().any(|exception| exception.covers(url))
    }

    /// The proxy through which kubectl would reach this server. It never takes one to reach this computer.
    pub fn for_api_server(&self, server: &Url) -> Result<Option<Url>> {
        let is_local = server.host_str() == Some("localhost") || address_of(server).is_some_and(|ip| ip.is_loopback());
        if is_local || self.exempts(server) {
            return Ok(None);
        }
        let (name, proxy) =
            if server.scheme() == "https" { ("HTTPS_PROXY", &self.https) } else { ("HTTP_PROXY", &self.http) };
        proxy.as_ref().map(|proxy| parse_proxy(proxy.expose_secret(), name)).transpose()
    }
}

/// Reads a proxy's address, in which the scheme may be left out. `origin` names the setting.
pub fn parse_proxy(text: &str, origin: &str) -> Result<Url> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
    url.ok().filter(|url| matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h") && url.has_host()).ok_or_else(
        || {
            Error::usage(format!("`{origin}` is not the address of a proxy"))
                .hint("write `http://HOST:PORT`, `https://HOST:PORT` or `socks5://HOST:PORT`")
        },
    )
}

impl Exception {
    /// An entry that makes no sense is passed over, as Go does.
    fn parse(entry: &str) -> Option<Self> {
        let entry = entry.trim().to_lowercase();
        if entry == "*" {
            return Some(Self::Everything);
        }
        if let Some((address, bits)) = entry.split_once('/') {
            return Some(Self::Network { address: address.parse().ok()?, prefix_bits: bits.parse().ok()? });
        }
        if let Ok(address) = entry.parse::<IpAddr>() {
            return Some(Self::Address { address: address.to_canonical(), port: None });
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, "")) => (host, None),
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (entry.as_str(), None),
        };
        if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Some(Self::Address { address: address.to_canonical(), port });
        }
        let below = host.strip_prefix("*.").or(host.strip_prefix('.'));
        // Parsing gives a name with letters beyond ASCII the spelling that a URL has.
        let Ok(Host::Domain(name)) = Host::parse(below.unwrap_or(host)) else { return None };
        Some(Self::Domain { name, only_below: below.is_some(), port })
    }

    fn covers(&self, url: &Url) -> bool {
        let is_at = |port: &Option<u16>| port.is_none() || *port == url.port_or_known_default();
        match self {
            Self::Everything => true,
            Self::Network { address, prefix_bits } => match (address, address_of(url)) {
                (IpAddr::V4(network), Some(IpAddr::V4(ip))) => {
                    (network.to_bits() ^ ip.to_bits()).leading_zeros() >= *prefix_bits
                }
                (IpAddr::V6(network), Some(IpAddr::V6(ip))) => {
                    (network.to_bits() ^ ip.to_bits()).leading_zeros() >= *prefix_bits
                }
                _ => false,
            },
            Self::Address { address, port } => address_of(url) == Some(*address) && is_at(port),
            Self::Domain { name, only_below, port } => match url.domain().and_then(|host| host.strip_suffix(name)) {
                Some("") => !only_below && is_at(port),
                Some(start) => start.ends_with('.') && is_at(port),
                None => false,
            },
        }
    }
}

fn address_of(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(server: &str, https_proxy: &str, no_proxy: &str) -> Result<Option<String>> {
        let variables = [("https_proxy", https_proxy), ("NO_PROXY", no_proxy)];
        let proxies = Proxies::from_variables(|name| Some(variables.iter().find(|(known, _)| *known == name)?.1));
        Ok(proxies.for_api_server(&server.parse().unwrap())?.map(String::from))
    }

    #[test]
    fn no_proxy_has_the_meaning_that_go_gives_it() {
        for (server, no_proxy, is_direct) in [
            ("https://api.corp.example", "", false),
            ("https://api.corp.example", "corp.example", true),
            ("https://corp.example", " Corp.Example ,", true),
            ("https://api.corp.example", "*.corp.example", true),
            ("https://corp.example", ".corp.example", false),
            ("https://othercorp.example", "corp.example", false),
            ("https://api.corp.example", "corp.example:443", true),
            ("https://api.corp.example:6443", "corp.example:443", false),
            ("https://api.bücher.example", "bücher.example", true),
            ("https://10.1.2.3", ",,nonsense/x,10.0.0.0/8", true),
            ("https://11.1.2.3", "10.0.0.0/8,11.1.2.3/33", false),
            ("https://10.1.2.3:6443", "10.1.2.3:6443", true),
            ("https://[fd00::1]:6443", "fd00::/8", true),
            ("https://[fd00::1]:6443", "fd00::1", true),
            ("https://[fd00::1]:6443", "[fd00::1]:443", false),
            ("https://10.1.2.3", "a,*", true),
            ("https://127.0.0.2:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost", "", true),
            ("http://api.corp.example", "", true),
        ] {
            assert_eq!(proxy_for(server, "proxy:3128", no_proxy).unwrap().is_none(), is_direct, "{server} {no_proxy}");
        }
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_a_bad_one_is_not_echoed() {
        assert_eq!(proxy_for("https://a.example", "proxy:3128", ""), Ok(Some("http://proxy:3128/".to_owned())));
        let error = proxy_for("https://a.example", "ftp://me:hunter2@proxy", "").unwrap_err().to_string();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("hunter2"));
    }
}
