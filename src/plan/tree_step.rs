//! The steps that concern everything below the root Kustomization. Each keeps the deadline itself.

use std::collections::BTreeSet;

use super::{Action, Change, Place};
use crate::flux::{ChartInstall, Kind};
use crate::health::{Baseline, FilesInGit, Teardown};
use crate::object::{Object, ObjectId};

#[derive(Debug, Clone)]
pub enum TreeStep {
    /// Counts what is ready, for the run's last line.
    Count {
        root: Object,
    },
    AwaitAll {
        root: Object,
        changed_inputs: BTreeSet<ObjectId>,
        files: FilesInGit,
    },
    /// Marks the root with the objects that have to be ready again after the change.
    NoteUnchecked {
        root: Object,
        objects: BTreeSet<ObjectId>,
    },
    /// `is_repeat` says that an earlier run has left its mark on the root, and `is_noted` that this one has.
    AwaitNoRegression {
        root: Object,
        before: Baseline,
        is_repeat: bool,
        is_noted: bool,
        files: FilesInGit,
    },
    /// The objects that it deletes are listed by steps beside it.
    TearDown(Teardown),
    InstallChart(Box<ChartInstall>),
}

impl TreeStep {
    pub(super) fn change(&self) -> Option<Change> {
        match self {
            Self::AwaitNoRegression { root, is_repeat: true, .. } => Some(
                Change::new(Place::Cluster, Action::Update, root.id())
                    .noting("check what an earlier change may have broken"),
            ),
            Self::InstallChart(chart) => {
                let release = &chart.release;
                let object = format!("Helm release {}/{}", release.target_namespace(), release.release_name());
                Some(Change::new(Place::Cluster, Action::Create, object).noting(format!("for {}", release.id())))
            }
            _ => None,
        }
    }

    pub(super) fn rights(&self) -> Vec<(&'static str, Object)> {
        match self {
            Self::Count { .. } => Vec::new(),
            Self::NoteUnchecked { root, .. } => vec![("patch", root.clone())],
            // What else a chart needs is known only to helm.
            Self::InstallChart(chart) => {
                vec![("create", Object::named("v1", "Secret", chart.release.storage_namespace(), ""))]
            }
            Self::AwaitAll { root, .. } | Self::AwaitNoRegression { root, .. } => {
                let everywhere = Object::named(root.api_version(), Kind::Kustomization.name(), "", "");
                ["list", "watch", "patch"].map(|verb| (verb, everywhere.clone())).into()
            }
            Self::TearDown(teardown) => {
                let deletions = teardown.workloads().map(|workload| ("delete", workload.reference()));
                teardown.suspend.iter().map(|object| ("patch", object.clone())).chain(deletions).collect()
            }
        }
    }
}
