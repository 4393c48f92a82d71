//! The order of a bootstrap's writes for each [`Transition`]. `docs/architecture.md` has the same table.

use crate::plan::Transition;

/// A part of a bootstrap. One that has nothing to do for a cluster is left out of its plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// Registers a new credential on the host, and tries it.
    Credential,
    /// Gives a running cluster the Secrets that the commit needs, since it may pull that commit at any moment.
    Secrets,
    /// Takes objects over from earlier tools, and migrates those of API versions that go.
    Handover,
    /// Stops the run if another has redirected the cluster, or replaced its credential, since the plan was made.
    Confirm,
    /// Only marks the place: the group makes one commit for all of its clusters.
    Commit,
    /// Suspends the root Kustomization, whose old artifact would undo what Bowline applies. If the commit deletes the
    /// folder that the cluster syncs, this comes before it.
    Pause,
    /// Applies what Flux cannot: CRDs and roles, then Secrets, then the controllers, then the sync objects.
    Objects,
    /// Waits until the cluster has fetched the commit.
    Fetch,
    /// With `--wait=all`, has a cluster that is behind its source fetch and apply the newest commit.
    CatchUp,
    Resume,
    /// Waits until Flux has applied the commit.
    Apply,
    /// Waits for the controllers, and checks that the new ones still sync.
    Rollout,
    /// Deletes what has left Git and Flux does not prune.
    Leftovers,
    /// Revokes the old credential, and takes it out of the Secret.
    Revocation,
    Webhook,
}

pub(super) fn of(transition: Transition) -> &'static [Part] {
    use Part::*;
    match transition {
        Transition::FirstInstall => &[
            Credential, Handover, Confirm, Commit, Confirm, Objects, Fetch, Revocation, Apply, Rollout, Leftovers,
            Webhook,
        ],
        // The old credential is out of use after the fetch, whatever becomes of the user's own manifests.
        Transition::Update => {
            &[Credential, Secrets, Handover, Commit, Objects, Fetch, Revocation, Apply, Rollout, Leftovers, Webhook]
        }
        // A reconcile that was under way may put the old source back, so its credential stays until the end.
        Transition::Move | Transition::Repair => &[
            Credential, Secrets, Handover, Confirm, Commit, Pause, Confirm, Objects, Fetch, Resume, Apply, Rollout,
            Leftovers, Revocation, Webhook,
        ],
        Transition::InSync => &[Secrets, Handover, Commit, CatchUp, Rollout, Leftovers, Revocation, Webhook],
    }
}
