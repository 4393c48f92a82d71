//! Finds out which of the things that `--install-first` names the cluster still lacks.

use futures::{StreamExt, TryStreamExt, stream};

use super::Observer;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::object::ObjectId;
use crate::state::{ClusterState, FirstInstalls, Outlook, readiness};

const READS_AT_ONCE: usize = 32;

impl Observer<'_> {
    pub(super) async fn first_installs(
        &self,
        state: Option<&ClusterState>,
        outlook: &Outlook,
        files: &dyn Files,
    ) -> Result<FirstInstalls> {
        let (Some(client), Some(state)) = (self.client, state) else { return Ok(FirstInstalls::default()) };
        // A Flux that works installs everything itself, and the option may be remembered from long ago.
        if outlook.prerequisites.is_empty() || (state.follows_git() && state.sync().both().all(readiness::is_healthy)) {
            return Ok(FirstInstalls::default());
        }
        let (live, mut installs) = (client.flux_objects().await, Vec::new());
        live.unread.values().next().cloned().map_or(Ok(()), Err)?;
        // An earlier entry may have applied the object itself, which no controller has taken up before it has a status.
        let is_adopted =
            |id: &ObjectId| live.objects.get(id).is_some_and(|it| it.status.conditions.get("Ready").is_some());
        for (id, prerequisite) in outlook.prerequisites.iter().filter(|(id, _)| !is_adopted(id)) {
            let install = outlook.tree.first_install(id, prerequisite.clone()?, files)?;
            if let Some(chart) = &install.chart {
                if client.has_deployed(&chart.release).await? {
                    continue;
                }
                self.session.programs.helm_for(chart)?;
            }
            installs.push(install);
        }
        let look = async |object| Ok::<_, Error>(client.get(object).await?.map(|_| object.id()));
        let found = stream::iter(installs.iter().flat_map(|install| &install.objects)).map(look);
        let existing: Vec<_> = found.buffer_unordered(READS_AT_ONCE).try_collect().await?;
        Ok(FirstInstalls { existing: existing.into_iter().flatten().collect(), installs })
    }
}
