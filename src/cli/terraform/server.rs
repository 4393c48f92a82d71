//! Runs as Terraform's plugin: the handshake on stdout, and a gRPC server on loopback.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bowline::{Environment, Error, Result};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic_prost::ProstCodec;

use super::protocol::{Empty, HEALTH_SERVING, Health};
use super::provider::Provider;
use super::tls;
use crate::output;

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// Terraform's own limit.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// The time for the answer to `Shutdown` to leave.
const LAST_ANSWER_TIME: Duration = Duration::from_millis(20);

type Response = http::Response<tonic::body::Body>;

pub fn is_started_as_plugin() -> bool {
    std::env::args_os().len() == 1
        && std::env::var_os("TF_PLUGIN_MAGIC_COOKIE").is_some_and(|cookie| cookie == MAGIC_COOKIE)
}

pub fn serve(environment: Environment) -> Result<()> {
    // Without it, any other user of this machine could make the provider use its tokens.
    let client = std::env::var("PLUGIN_CLIENT_CERT")
        .map_err(|_| Error::usage("the provider works only with TLS").hint("unset `TF_DISABLE_PLUGIN_TLS`"))?;
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(listen(Arc::new(Provider::new(environment)), &client))
    };
    run().map_err(|cause| Error::new(format!("cannot run as a provider: {cause}")))
}

async fn listen(provider: Arc<Provider>, client_certificate: &str) -> Result<(), tower::BoxError> {
    let ((acceptor, certificate), listener) =
        (tls::acceptor(client_certificate)?, TcpListener::bind("127.0.0.1:0").await?);
    output::print(&format!("1|6|tcp|{}|grpc|{certificate}\n", listener.local_addr()?))?;
    let shutdown = CancellationToken::new();
    loop {
        let stream = tokio::select! {
            accepted = listener.accept() => accepted?.0,
            // Ctrl-C reaches this process too, but it is for Terraform to say what stops.
            Ok(()) = tokio::signal::ctrl_c() => continue,
            () = shutdown.cancelled() => break,
        };
        let (acceptor, provider, shutdown) = (acceptor.clone(), provider.clone(), shutdown.clone());
        tokio::spawn(async move {
            stream.set_nodelay(true).ok()?;
            let stream = TokioIo::new(acceptor.accept(stream).await.ok()?);
            let service = hyper::service::service_fn(|request| route(provider.clone(), shutdown.clone(), request));
            let _ =
                hyper::server::conn::http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await;
            // The connection lasts as long as Terraform does. If Terraform was killed, nobody is left to stop this process.
            provider.stop(Empty {});
            shutdown.cancel();
            Some(())
        });
    }
    tokio::time::sleep(LAST_ANSWER_TIME).await;
    Ok(())
}

async fn route(
    provider: Arc<Provider>,
    shutdown: CancellationToken,
    request: http::Request<Incoming>,
) -> Result<Response, Infallible> {
    Ok(match request.uri().path().trim_start_matches("/tfplugin6.Provider/") {
        "GetProviderSchema" => answer(provider, request, Provider::schema).await,
        // Configuring checks the same values, and knows more of them.
        "ValidateProviderConfig" => answer(provider, request, |_, _: Empty| Empty {}).await,
        "ConfigureProvider" => answer(provider, request, Provider::configure).await,
        "ValidateResourceConfig" => answer(provider, request, Provider::validate).await,
        "UpgradeResourceState" => answer(provider, request, Provider::upgrade).await,
        "ImportResourceState" => answer(provider, request, Provider::import).await,
        "MoveResourceState" => answer(provider, request, Provider::take_over).await,
        "ReadResource" => answer(provider, request, Provider::read).await,
        "PlanResourceChange" => answer(provider, request, Provider::plan).await,
        "ApplyResourceChange" => answer(provider, request, Provider::apply).await,
        "StopProvider" => answer(provider, request, Provider::stop).await,
        "/grpc.health.v1.Health/Check" => {
            answer(provider, request, |_, _: Empty| Health { status: HEALTH_SERVING }).await
        }
        "/plugin.GRPCStdio/StreamStdio" => hold_open(request).await,
        "/plugin.GRPCController/Shutdown" => {
            shutdown.cancel();
            answer(provider, request, Provider::stop).await
        }
        _ => Status::unimplemented("the provider does not have this call").into_http(),
    })
}

/// Answers with a stream that never ends. Terraform closes a connection on which no call has been under way for 30
/// minutes, and creating the cluster that the provider waits for can take longer.
async fn hold_open(request: http::Request<Incoming>) -> Response {
    let service = tower::service_fn(|_: tonic::Request<Empty>| async {
        Ok(tonic::Response::new(futures::stream::pending::<Result<Empty, Status>>()))
    });
    tonic::server::Grpc::new(ProstCodec::<Empty, Empty>::default()).server_streaming(service, request).await
}

/// Runs a call on a thread of its own, since the library blocks and Terraform makes many calls at once.
async fn answer<Question, Answer>(
    provider: Arc<Provider>,
    request: http::Request<Incoming>,
    call: fn(&Provider, Question) -> Answer,
) -> Response
where
    Question: prost::Message + Default + 'static,
    Answer: prost::Message + 'static,
{
    let service = tower::service_fn(move |request: tonic::Request<Question>| {
        let provider = provider.clone();
        let task = tokio::task::spawn_blocking(move || call(&provider, request.into_inner()));
        async { task.await.map(tonic::Response::new).map_err(|cause| Status::internal(cause.to_string())) }
    });
    let codec = ProstCodec::<Answer, Question>::default();
    tonic::server::Grpc::new(codec).max_decoding_message_size(MAX_MESSAGE_BYTES).unary(service, request).await
}
