//! The cluster's Services, as an HTTP proxy through which real controllers reach each other by their usual names.
//!
//! Go sends nothing for loopback through a proxy, and this one refuses everything but Services. So a controller can
//! reach only this machine, whatever a test tells it to fetch.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use url::Url;

use crate::process::locked;
use crate::{Reply, Server};

struct Names {
    domain: String,
    /// The loopback port behind each `NAME.NAMESPACE`.
    services: BTreeMap<String, u16>,
}

pub struct Network {
    proxy: Server,
    names: Arc<Mutex<Names>>,
}

impl Network {
    pub fn start() -> Self {
        let names = Arc::new(Mutex::new(Names { domain: "cluster.local".to_owned(), services: BTreeMap::new() }));
        let (known, client) = (Arc::clone(&names), plain_client());
        let proxy = Server::start(None, move |request| {
            let Some(url) = locked(&known).resolve(&request.call.target) else {
                return Reply::new(502, "no such host");
            };
            request.forward(&client, &url)
        });
        Self { proxy, names }
    }

    pub fn set_domain(&self, domain: &str) {
        domain.clone_into(&mut locked(&self.names).domain);
    }

    pub fn route(&self, service: &str, namespace: &str, port: u16) {
        locked(&self.names).services.insert(format!("{service}.{namespace}"), port);
    }

    /// A server that passes each request on to the Service `NAME.NAMESPACE`, which only a real controller serves.
    pub fn ingress(&self, service: &'static str) -> Server {
        let (names, client) = (Arc::clone(&self.names), plain_client());
        Server::start(None, move |request| {
            let port = locked(&names).services.get(service).copied();
            port.map_or(Reply::new(503, "no endpoints"), |port| {
                request.forward(&client, &format!("http://127.0.0.1:{port}{}", request.call.target))
            })
        })
    }

    /// The variables that send a Go program's connections here.
    pub fn environment(&self) -> [(&'static str, String); 4] {
        let address = format!("127.0.0.1:{}", self.proxy.port());
        [
            ("HTTP_PROXY", format!("http://{address}")),
            ("HTTPS_PROXY", format!("http://{address}")),
            // SSH goes by this one. The proxy speaks no SOCKS, so the connection fails there.
            ("ALL_PROXY", format!("socks5://{address}")),
            // Go compares these names with their case when it connects over SSH.
            ("NO_PROXY", "localhost,LocalHost,127.0.0.1".to_owned()),
        ]
    }
}

impl Names {
    fn resolve(&self, target: &str) -> Option<String> {
        let url = Url::parse(target).ok()?;
        let service = url.host_str()?.trim_end_matches('.').strip_suffix(&format!(".svc.{}", self.domain))?;
        Some(format!("http://127.0.0.1:{}{}", self.services.get(service)?, &url[url::Position::BeforePath..]))
    }
}

fn plain_client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .expect("a client without TLS roots needs nothing from the system")
}
