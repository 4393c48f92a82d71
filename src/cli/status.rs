//! `bowline status`.

use super::invocation::Invocation;
use super::{Exit, access};
use crate::error::Result;
use crate::plan::{Goal, status};
use crate::report;
use crate::settings::Output;

pub async fn run(invocation: &Invocation) -> Result<Exit> {
    let (session, mut members) = invocation.start().await?;
    let access = access::access(invocation, &session, &mut members, Goal::Status).await;
    let status =
        status::status(&session, &members[0], access.map_err(|error| error.within("the host and Git"))).await?;
    match invocation.options.run.output {
        Some(Output::Json) => report::print_status(&status)?,
        _ => report::print(&report::status_text(&status))?,
    }
    Ok(if status.problems.is_empty() { Exit::Done } else { Exit::Pending })
}
