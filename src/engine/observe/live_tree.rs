//! Lists Flux's objects in the whole cluster, for the commands and options that decide from them.

use super::Observer;
use crate::error::Result;
use crate::settings::{Command, is_on};
use crate::state::{ClusterState, LiveTree, has_tree_below};

impl Observer<'_> {
    pub(super) async fn live_tree(&self, state: Option<&ClusterState>) -> Result<Option<LiveTree>> {
        let (Some(client), Some(state)) = (self.client, state) else { return Ok(None) };
        let options = &self.cluster.request.options;
        let is_needed = match self.command {
            Command::Status => !is_on(options.command.flux_only),
            Command::Uninstall => is_on(options.command.delete_workloads),
            // A dry run neither waits nor counts.
            Command::Bootstrap if is_on(options.run.dry_run) => !state.broken_by_a_change().is_empty(),
            Command::Bootstrap => state.root().as_ref().is_some_and(has_tree_below),
            _ => false,
        };
        if !is_needed {
            return Ok(None);
        }
        let read = async {
            let mut tree = LiveTree { objects: client.flux_objects().await, ..LiveTree::default() };
            if self.command == Command::Uninstall {
                tree.inventories = client.inventories(&tree.objects).await?;
            }
            Ok(Some(tree))
        };
        self.read(client, Box::pin(read)).await
    }
}
