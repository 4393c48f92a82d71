//! What was seen on the host, in Git and in the cluster, as plain data, and what can be read from it.
//!
//! Nothing here sends a request. `engine::observe` fills these types in, and `plan` decides from them.

mod address;
mod artifact;
pub mod as_config;
mod cluster;
mod comparison;
mod credential;
mod defeated;
mod desired;
pub mod diagnosis;
mod folder;
mod followed;
mod host;
mod host_keys;
mod impact;
mod key_owner;
pub mod link;
mod live_tree;
mod neighbours;
mod observation;
mod outlook;
pub mod ownership;
mod placement;
pub mod readiness;
mod reading;
mod redirection;
mod repository;
mod sync_options;
mod waits;
mod webhook;

pub use address::Address;
pub use artifact::{History, Origin, Published};
pub use cluster::{CORE_CONTROLLERS, ClusterState, Inventory, SourceLogin};
pub use comparison::{Comparison, Comparisons, Verdict};
pub use credential::{CredentialState, OtherProject, own_credentials};
pub use desired::{Desired, ManifestInputs};
pub use folder::{locate, named_folder, objects_under};
pub use followed::{ArtifactTag, Followed, GivenSecrets, Release};
pub use host::{DeployKey, DeployToken, Hook, Owner, Project, PullRequest, TeamState};
pub use host_keys::HostKeys;
pub use impact::ClusterImpact;
pub use key_owner::KeyOwner;
pub use link::Link;
pub use live_tree::{BROKEN_BY_A_CHANGE, FirstInstalls, LiveTree, has_tree_below};
pub use neighbours::{HostCredential, Neighbour};
pub use observation::{ControllerHealth, KubeContext, Observation, ObservedCluster};
pub use outlook::Outlook;
pub use placement::Placement;
pub use reading::Reading;
pub use redirection::Redirection;
pub use repository::RepositoryState;
pub use waits::{AwaitApplied, AwaitFetch, WhenToAsk};
pub use webhook::WebhookState;
