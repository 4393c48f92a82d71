//! Git over SSH, served by the real Git.

use std::collections::HashMap;
use std::error::Error;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::client::GexParams;
use russh::kex::dh::groups::{DH_GROUP14, DhGroup};
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session, VerifiedPublicKey, run_stream};
use russh::{Channel, ChannelId, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, MethodKind};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::state::{Caller, State};
use crate::Call;
use crate::host::without_comment;
use crate::net::Listener;
use crate::net::http::Log;
use crate::process::locked;

const STDERR: u32 = 1;

pub fn listen(state: Arc<Mutex<State>>, log: Log) -> Listener {
    Listener::start(move |stream| {
        let mut config = Config {
            keys: locked(&state).host_keys.clone(),
            methods: [MethodKind::PublicKey][..].into(),
            auth_rejection_time: Duration::ZERO,
            ..Config::default()
        };
        if locked(&state).has_small_ssh_group {
            config.preferred.kex = vec![russh::kex::DH_GEX_SHA256].into();
        }
        let login = Login { state: Arc::clone(&state), log: Arc::clone(&log), caller: None, channels: HashMap::new() };
        async move { run_stream(Arc::new(config), stream, login).await?.await }
    })
}

struct Login {
    state: Arc<Mutex<State>>,
    log: Log,
    caller: Option<Caller>,
    channels: HashMap<ChannelId, Channel<Msg>>,
}

impl Handler for Login {
    type Error = russh::Error;

    async fn lookup_dh_gex_group(&mut self, _: &GexParams) -> Result<Option<DhGroup>, Self::Error> {
        Ok(Some(DH_GROUP14))
    }

    async fn auth_publickey(&mut self, user: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        let key = without_comment(&key.public_key.to_openssh()?);
        let state = locked(&self.state);
        if user != "git" || !state.knows_key(&key) {
            return Ok(Auth::reject());
        }
        self.caller = Some(if state.user_keys.contains(&key) { Caller::UserKey } else { Caller::DeployKey(key) });
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.channels.insert(channel.id(), channel);
        reply.accept().await;
        Ok(())
    }

    async fn exec_request(&mut self, id: ChannelId, line: &[u8], session: &mut Session) -> Result<(), Self::Error> {
        let (Some(channel), Some(caller)) = (self.channels.remove(&id), &self.caller) else {
            return session.channel_failure(id);
        };
        let line = String::from_utf8_lossy(line);
        let (name, path) = line.split_once(' ').unwrap_or_default();
        let path = path.trim_matches(['\'', '/']);
        let mut state = locked(&self.state);
        let service = match name.strip_prefix("git-") {
            Some(service @ ("upload-pack" | "receive-pack")) => {
                state.git_service(caller, path, service).map_err(|refusal| state.explain(&refusal))
            }
            _ => Err("This host serves only Git."),
        };
        let call = Call { method: "SSH".to_owned(), target: format!("/{path}/{name}") };
        let log = Arc::clone(&self.log);
        tokio::spawn(async move {
            let (input, output) = channel.split();
            let status = match service {
                Ok(command) => serve(command.into(), input, &output, call, log).await.unwrap_or(1),
                Err(reason) => output.extended_data_bytes(STDERR, format!("ERROR: {reason}\n")).await.map(|()| 1)?,
            };
            output.exit_status(status).await?;
            output.eof().await?;
            output.close().await
        });
        session.channel_success(id)
    }
}

async fn serve(
    mut command: Command,
    mut input: ChannelReadHalf,
    output: &ChannelWriteHalf<Msg>,
    call: Call,
    log: Log,
) -> Result<u32, Box<dyn Error + Send + Sync>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut git = command.spawn()?;
    let (mut stdin, stdout) = git.stdin.take().zip(git.stdout.take()).expect("both are piped");
    tokio::spawn(async move {
        let mut push = call.is_push().then_some(call);
        while let Some(message) = input.wait().await {
            match message {
                ChannelMsg::Data { data } => {
                    // A client that only lists the references sends a flush packet and no command.
                    locked(&log).extend(push.take().filter(|_| !data.starts_with(b"0000")));
                    if stdin.write_all(&data).await.is_err() {
                        break;
                    }
                }
                ChannelMsg::Eof | ChannelMsg::Close => break,
                _ => {}
            }
        }
    });
    output.data(stdout).await?;
    Ok(u32::from(!git.wait().await?.success()))
}
