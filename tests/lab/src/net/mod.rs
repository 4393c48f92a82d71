//! The loopback plumbing below the stand-ins.

pub mod http;
pub mod tunnel;

use std::sync::LazyLock;
use std::time::Duration;

use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, JoinSet};

/// Tests are synchronous; all the lab's sockets live here.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a tokio runtime"));

/// A background task that ends with this value.
pub struct Task(JoinHandle<()>);

impl Task {
    pub fn spawn(future: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(future))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A loopback port whose connections end with this value.
pub struct Listener {
    pub port: u16,
    _accepting: Task,
}

impl Listener {
    pub fn start<F: Future<Output: Send> + Send + 'static>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self {
        let _context = RUNTIME.enter();
        let listener = TcpSocket::new_v4()
            .and_then(|socket| socket.bind(([127, 0, 0, 1], 0).into()).and_then(|()| socket.listen(1024)))
            .expect("a loopback port");
        let port = listener.local_addr().expect("a bound socket has an address").port();
        let accepting = Task::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    let _ = stream.set_nodelay(true);
                    connections.spawn(serve(stream));
                }
            }
        });
        Self { port, _accepting: accepting }
    }
}

/// A client that trusts only `ca_pem` and ignores the user's proxy.
pub fn client(ca_pem: &str) -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .tls_certs_only(reqwest::Certificate::from_pem_bundle(ca_pem.as_bytes())?)
        .no_proxy()
        .http1_only()
        .no_gzip()
        .connect_timeout(Duration::from_secs(30))
        .build()
}

/// Sends `request` and returns the status with the body as JSON, which is null for any other body.
pub fn exchange(request: reqwest::RequestBuilder) -> reqwest::Result<(u16, serde_json::Value)> {
    RUNTIME.block_on(async {
        let response = request.timeout(Duration::from_secs(60)).send().await?;
        let status = response.status().as_u16();
        Ok((status, serde_json::from_slice(&response.bytes().await?).unwrap_or_default()))
    })
}

/// Whether `host` names this machine; the stand-ins connect to nothing else.
pub fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1")
}
