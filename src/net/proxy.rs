//! The entries of `NO_PROXY` that name a port. Go's tools honour them, and the libraries here pass over them.

use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub struct DirectPorts(Arc<[(String, u16)]>);

impl DirectPorts {
    pub fn from_no_proxy(list: &str) -> Self {
        let read = |entry: &str| {
            let (host, port) = entry.trim().rsplit_once(':')?;
            Some((host.trim_start_matches(['*', '.']).to_ascii_lowercase(), port.parse().ok()?))
        };
        Self(list.split(',').filter_map(read).collect())
    }

    pub fn covers(&self, url: &url::Url) -> bool {
        let host = format!(".{}", url.host_str().unwrap_or_default());
        self.0
            .iter()
            .any(|(name, port)| url.port_or_known_default() == Some(*port) && host.ends_with(&format!(".{name}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_its_port_on_the_host_and_below() {
        let ports = DirectPorts::from_no_proxy("a.test, .B.test:443,[::1]:6443");
        let covers = |url: &str| ports.covers(&url.parse().unwrap());
        assert!(covers("https://git.b.test") && covers("https://[::1]:6443"));
        assert!(!covers("https://b.test:8443") && !covers("https://web.test"));
    }
}
