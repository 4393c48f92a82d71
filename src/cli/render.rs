//! `bowline render`.

use super::Exit;
use super::invocation::Invocation;
use crate::error::{Error, Result};
use crate::{plan, report};

pub async fn run(invocation: &Invocation) -> Result<Exit> {
    let (session, members) = invocation.start().await?;
    let [member] = &members[..] else {
        return Err(Error::usage("the config file has several clusters").hint("pick one with `--name`"));
    };
    report::print(&plan::render(&session, &member.request).await?)?;
    Ok(Exit::Done)
}
