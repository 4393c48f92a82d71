//! Works out what `status` reports: each difference between host, Git and cluster, and the command that fixes it.

mod checks;
mod findings;

pub use checks::Check;
pub use findings::{Credential, Problem, Status, StatusReport};
