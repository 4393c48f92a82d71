//! Bowline ties a Kubernetes cluster to a Git repository with Flux.
//!
//! The `bowline` command and its Terraform provider are both built on this library. A run has three steps:
//!
//! 1. Put the options into [`Settings`], and turn them into a [`Request`] with [`Engine::request`].
//! 2. [`Engine::plan`] reads the Git host, the repository and the cluster, and returns a [`Plan`]. It writes nothing.
//! 3. [`Plan::apply`] carries the plan out, and returns a [`Report`].
//!
//! The library never prints, prompts or handles signals. Progress and questions go to a [`Frontend`], variables come
//! from an [`Environment`], and a [`Cancel`] stops a run. The HTTP and Kubernetes clients that it uses do read the usual
//! proxy and certificate variables of the process.
//!
//! Each call that reads or writes has an `async` form, such as [`Engine::plan_async`], which works under any runtime.
//!
//! ```no_run
#![doc = include_str!("../examples/bootstrap.rs")]
//! ```

#![warn(missing_docs, clippy::print_stdout, clippy::print_stderr, clippy::exit)]

// A module imports only from the groups above its own. `tests/cli/layers.rs` checks that, and
// `docs/architecture.md` explains it.

// Basic types.
mod error;
mod files;
mod flux;
mod memo;
mod object;
mod text;
mod values;
mod yaml;

// What the user supplies.
mod credentials;
mod overlay;
mod settings;
mod templates;

// What should be in Git, and what is there now.
mod health;
mod manifests;
mod shared_text;
mod state;
mod tree;

// The decision, and its presentation.
mod plan;
mod report;

// Input and output.
mod cluster;
mod git;
mod host;
mod net;
mod programs;
mod registry;

// Observing and executing.
mod engine;

pub use engine::{Cancel, Engine, Environment, Event, Frontend, Plan, Question, Token, TokenWanted};
pub use error::{Error, ErrorKind, Result};
pub use health::Tally;
pub use plan::status::{ClusterStatus, ControllerStatus, CredentialStatus, Problem, StatusReport};
pub use plan::{Action, Change, ClusterOutcome, Goal, Outcome, Place, Report};
pub use report::{Detail, Preview, TextStyle};
pub use secrecy::SecretString;
pub use settings::{Command, OptionId, OptionSpec, Request, Scope, Settings, ValueKind, config_schema, options};
pub use text::{Mention, Text};
