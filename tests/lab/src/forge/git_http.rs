//! Git's smart HTTP protocol, served by the real Git.

use std::io::Read;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;

use super::state::{Brand, Caller, Refusal, State};
use crate::host::USER;
use crate::process::{locked, run};
use crate::{Reply, Request};

pub fn answer(state: &Mutex<State>, request: &Request, path: &str) -> Reply {
    let advertised = request.query().remove("service").unwrap_or_default();
    let (project, name, is_advertisement) = match path.strip_suffix("/info/refs") {
        Some(project) => (project, advertised.as_str(), true),
        None => path.rsplit_once('/').map(|(project, name)| (project, name, false)).unwrap_or_default(),
    };
    let Some(service @ ("upload-pack" | "receive-pack")) = name.strip_prefix("git-") else {
        return Reply::new(404, "Not Found");
    };
    if locked(state).wants_git_agent && !request.header("user-agent").starts_with("git/") {
        return Reply::new(203, "<html>Sign in</html>");
    }
    let mut command = {
        let mut state = locked(state);
        let Some(caller) = log_in(&state, request.header("authorization")) else {
            return text(401, "HTTP Basic: Access denied").header("www-authenticate", r#"Basic realm="Git""#);
        };
        match state.git_service(&caller, project, service) {
            Ok(command) => command,
            Err(refusal @ Refusal::Hidden) => return text(404, state.explain(&refusal)),
            Err(refusal) => return text(403, state.explain(&refusal)),
        }
    };
    command.arg("--stateless-rpc");
    let (kind, mut body) = if is_advertisement {
        command.arg("--advertise-refs");
        let line = format!("# service={name}\n");
        ("advertisement", format!("{:04x}{line}0000", line.len() + 4).into_bytes())
    } else {
        ("result", Vec::new())
    };
    let mut input = Vec::new();
    if request.header("content-encoding") != "gzip" {
        input.extend(&request.body);
    } else if GzDecoder::new(&request.body[..]).read_to_end(&mut input).is_err() {
        return text(400, "the body is not gzip");
    }
    // The exit status says nothing here: `upload-pack` fails when a shallow client ends its first round.
    body.extend(run(&mut command, &input).expect("the lab's Git starts").stdout);
    Reply::new(200, body).header("content-type", format!("application/x-{name}-{kind}"))
}

fn text(status: u16, message: &'static str) -> Reply {
    Reply::new(status, message).header("content-type", "text/plain")
}

fn log_in(state: &State, authorization: &str) -> Option<Caller> {
    let (username, secret) = match authorization.split_once(' ')? {
        ("Bearer", token) => ("bearer".to_owned(), token.to_owned()),
        ("Basic", encoded) => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
            let (username, secret) = pair.split_once(':').filter(|(username, _)| !username.is_empty())?;
            (username.to_owned(), secret.to_owned())
        }
        _ => return None,
    };
    let mut deploy_tokens = state.projects.iter().flat_map(|project| &project.deploy_tokens);
    if secret == state.token {
        // Bitbucket takes a token as a password only with the name of its user.
        let is_named = state.brand != Brand::Bitbucket || authorization.starts_with("Bearer ") || username == USER;
        is_named.then_some(Caller::User)
    } else if state.installation_tokens.contains(&secret) {
        Some(Caller::App)
    } else {
        let is_known = deploy_tokens.any(|token| token.username == username && token.secret == secret);
        is_known.then_some(Caller::DeployToken { username, secret })
    }
}
