//! Runs a libgit2 fetch or push on its own thread, while the network stays with the async side.
//!
//! libgit2 is shown an advertisement that is already at hand, so each operation costs one request. When the future is
//! dropped, at the deadline or on Ctrl-C, the channels close and libgit2 stops at its next read.

use std::cell::Cell;
use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt, stream};
use git2::transport::{self, SmartSubtransport, SmartSubtransportStream};
use tokio::sync::mpsc;

use super::refs::{FLUSH, Packet, next_packet};
use super::transport::{Chunks, Service, Transport};
use crate::error::{Context, Error, Result};
use crate::net::{Failure, Kind, readable_lines};

const SCHEME: &str = "bowline";
/// The address under which libgit2 finds the bridge.
pub const URL: &str = "bowline://remote";
const CHUNKS_IN_FLIGHT: usize = 4;
/// How much of a pack libgit2 maps into memory at once, and in all. Its defaults would map the whole.
const PACK_WINDOW: usize = 1 << 20;
const PACK_WINDOWS: usize = 4 << 20;

thread_local! {
    /// libgit2 passes nothing to a transport's factory, but calls it on the thread that fetches or pushes.
    static WAITING: Cell<Option<Bridge>> = const { Cell::new(None) };
}

/// Runs `work`, which fetches from or pushes to [`URL`].
pub async fn run<T: Send + 'static>(
    transport: &dyn Transport,
    service: Service,
    advertisement: String,
    work: impl FnOnce() -> Result<T, git2::Error> + Send + 'static,
) -> Result<T, Failure> {
    register()?;
    let (requests, mut request) = mpsc::channel(1);
    let (chunks, answer) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let bridge = Bridge { advertisement, service, requests, answer: Arc::new(Mutex::new(answer)) };
    let mut worker = tokio::task::spawn_blocking(move || {
        WAITING.set(Some(bridge));
        let outcome = work();
        WAITING.take();
        outcome
    });
    let carry = async move {
        let Some(request) = request.recv().await else { return Ok(()) };
        let mut answer = transport.exchange(service, request).await?;
        if service == Service::Fetch {
            answer = skip_shallow_list(answer).await?;
        }
        while let Some(chunk) = answer.try_next().await? {
            if chunks.send(chunk).await.is_err() {
                break;
            }
        }
        Ok::<(), Failure>(())
    };
    let (carried, worked) = tokio::select! {
        carried = carry => (carried, worker.await),
        worked = &mut worker => (Ok(()), worked),
    };
    worked.context("Git stopped")?.map_err(|cause| match carried {
        Err(failure) => failure,
        Ok(()) if cause.code() == git2::ErrorCode::Eof => cut_off(),
        Ok(()) => Error::new(cause.message()).into(),
    })
}

/// libgit2 has already been told where the history is cut, and cannot read the way that some servers say it.
async fn skip_shallow_list(mut answer: Chunks) -> Result<Chunks, Failure> {
    let mut unread = Vec::new();
    loop {
        match next_packet(&unread)? {
            Some((Packet::Flush, length)) => {
                return Ok(stream::iter([Ok(unread.split_off(length).into())]).chain(answer).boxed());
            }
            Some((Packet::Line([b'E', b'R', b'R', words @ ..]), _)) => {
                let words = readable_lines(&String::from_utf8_lossy(words));
                return Err(Error::new("the server refused").details(words).into());
            }
            Some((Packet::Line(_), length)) => drop(unread.drain(..length)),
            None => unread.extend(answer.try_next().await?.ok_or_else(cut_off)?),
        }
    }
}

fn cut_off() -> Failure {
    Failure::new(Kind::Transient, Error::new("the answer was cut off"))
}

#[expect(unsafe_code, reason = "libgit2 keeps its transports and its limits in unguarded global variables")]
fn register() -> Result<()> {
    static OUTCOME: OnceLock<Result<()>> = OnceLock::new();
    let factory = |remote: &git2::Remote<'_>| {
        let bridge = WAITING.take().ok_or_else(|| git2::Error::from_str("no connection is waiting"))?;
        transport::Transport::smart(remote, true, bridge)
    };
    // SAFETY: only fetches and pushes read these variables or bring packs, and each first waits here for the one write.
    let register = || unsafe {
        git2::opts::set_mwindow_size(PACK_WINDOW)?;
        git2::opts::set_mwindow_mapped_limit(PACK_WINDOWS)?;
        transport::register(SCHEME, factory)
    };
    OUTCOME.get_or_init(|| register().context("cannot set up Git")).clone()
}

#[derive(Clone)]
struct Bridge {
    advertisement: String,
    service: Service,
    requests: mpsc::Sender<Bytes>,
    answer: Arc<Mutex<mpsc::Receiver<Bytes>>>,
}

impl SmartSubtransport for Bridge {
    fn action(&self, _: &str, action: transport::Service) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        Ok(match action {
            transport::Service::UploadPackLs | transport::Service::ReceivePackLs => {
                Box::new(Cursor::new(self.advertisement.clone().into_bytes()))
            }
            _ => Box::new(Exchange { bridge: self.clone(), request: Vec::new(), unread: Bytes::new() }),
        })
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// Gathers a request and sends it when libgit2 turns to read the answer.
struct Exchange {
    bridge: Bridge,
    request: Vec<u8>,
    unread: Bytes,
}

impl Write for Exchange {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.request.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let request = std::mem::take(&mut self.request);
        if self.bridge.service == Service::Fetch && request.ends_with(FLUSH.as_bytes()) {
            // Before it asks for the pack, libgit2 asks where the history will be cut. At depth one: at the tip.
            let request = String::from_utf8_lossy(&request);
            let tip = request.split_whitespace().nth(1).unwrap_or_default();
            self.unread = format!("0034shallow {tip}{FLUSH}").into();
        } else if !request.is_empty() {
            self.bridge.requests.blocking_send(request.into()).map_err(io::Error::other)?;
        }
        while self.unread.is_empty() {
            let mut answer = self.bridge.answer.lock().map_err(|_| io::ErrorKind::BrokenPipe)?;
            let Some(chunk) = answer.blocking_recv() else { return Ok(0) };
            self.unread = chunk;
        }
        (&mut self.unread).reader().read(buffer)
    }
}
