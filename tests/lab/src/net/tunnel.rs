//! Servers that pass bytes on, late or never, without reading them.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Listener, is_loopback};
use crate::process::locked;

/// Makes a loopback port behave like a distant one.
pub struct Relay(Listener);

impl Relay {
    /// Forwards to `port`, adding `round_trip` to the handshake and half of it to each direction.
    pub fn start(port: u16, round_trip: Duration) -> Self {
        Self(Listener::start(move |client| async move {
            sleep(round_trip).await;
            let (client, server) = (client.into_split(), connect(port).await?.into_split());
            tokio::join!(delay(client.0, server.1, round_trip / 2), delay(server.0, client.1, round_trip / 2));
            io::Result::Ok(())
        }))
    }

    /// A relay, unless there is no delay to add.
    pub(crate) fn if_distant(port: u16, round_trip: Duration) -> Option<Self> {
        (!round_trip.is_zero()).then(|| Self::start(port, round_trip))
    }

    /// The port to connect to.
    pub fn port(&self) -> u16 {
        self.0.port
    }
}

async fn connect(port: u16) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Reading goes on while earlier bytes are under way, so the delay does not limit throughput.
async fn delay(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, by: Duration) {
    let (sender, mut under_way) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            if sender.send((Instant::now() + by, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    };
    let write = async move {
        while let Some((arrival, bytes)) = under_way.recv().await {
            sleep_until(arrival).await;
            if to.write_all(&bytes).await.is_err() {
                break;
            }
        }
    };
    tokio::join!(read, write);
}

/// An HTTP proxy that tunnels CONNECT requests to loopback and records where they asked to go.
pub struct Proxy {
    listener: Listener,
    targets: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// Starts the proxy.
    pub fn start() -> Self {
        let targets = Arc::<Mutex<Vec<String>>>::default();
        let record = Arc::clone(&targets);
        Self { listener: Listener::start(move |client| tunnel(client, Arc::clone(&record))), targets }
    }

    /// The value for `HTTPS_PROXY`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.listener.port)
    }

    /// The `host:port` of each request since the last call.
    pub fn take_targets(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.targets))
    }
}

async fn tunnel(client: TcpStream, targets: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let target = head.split(' ').nth(1).unwrap_or_default();
    locked(&targets).push(target.to_owned());
    let local = target.rsplit_once(':').filter(|(host, _)| head.starts_with("CONNECT ") && is_loopback(host));
    let Some(port) = local.and_then(|(_, port)| port.parse().ok()) else {
        return client.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").await;
    };
    let mut server = connect(port).await?;
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// A port that accepts connections and never answers.
pub struct Silence {
    listener: Listener,
    was_called: Arc<AtomicBool>,
}

impl Silence {
    /// Starts listening.
    pub fn start() -> Self {
        let was_called = Arc::<AtomicBool>::default();
        let record = Arc::clone(&was_called);
        let listener = Listener::start(move |mut stream| {
            record.store(true, Ordering::SeqCst);
            async move { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await }
        });
        Self { listener, was_called }
    }

    /// `localhost:PORT`.
    pub fn address(&self) -> String {
        format!("localhost:{}", self.listener.port)
    }

    /// Whether anything has connected.
    pub fn was_called(&self) -> bool {
        self.was_called.load(Ordering::SeqCst)
    }
}
