//! The title of a deploy key or deploy token, which proves that it belongs to one installation of Flux.

use sha2::{Digest, Sha256};

use crate::manifests::FluxFolder;

const PREFIX: &str = "bowline:";
/// Hosts allow 255 characters for the whole title.
const LONGEST_PATH: usize = 100;

/// Titles read `bowline:PATH:NAMESPACE:CLUSTER-UID:SUFFIX`. The suffix is there because Gitea wants them unique.
pub struct KeyOwner {
    place: String,
    /// The place that the cluster is leaving, if its titles count too.
    earlier_place: Option<String>,
    uid: String,
    /// How flux starts and ends a title for this path, around the branch and the Secret's name.
    by_flux: (String, String),
}

impl KeyOwner {
    pub fn new(folder: &FluxFolder, uid: &str) -> Self {
        let path = folder.cluster.to_string();
        let path = if path.len() > LONGEST_PATH { hex::encode(Sha256::digest(&path)) } else { path };
        let by_flux = (format!("{}-", folder.namespace), format!("-{}", folder.cluster.in_flux_form()));
        Self {
            place: format!("{PREFIX}{path}:{}:", folder.namespace),
            earlier_place: None,
            uid: uid.to_owned(),
            by_flux,
        }
    }

    /// The same owner, who also owns what is titled for it in this other folder.
    pub fn coming_from(self, folder: &FluxFolder) -> Self {
        Self { earlier_place: Some(Self::new(folder, &self.uid).place), ..self }
    }

    pub fn title(&self, unique: &str) -> String {
        format!("{}{}:{}", self.place, self.uid, &hex::encode(Sha256::digest(unique))[..8])
    }

    /// A title for a key that the user supplied, which [`KeyOwner::owns_title`] never claims.
    pub fn title_for_supplied(&self, unique: &str) -> String {
        format!("supplied-to-{}", self.title(unique))
    }

    pub fn is_supplied(title: &str) -> bool {
        Self::without_supplied_mark(title).is_some()
    }

    pub fn without_supplied_mark(title: &str) -> Option<&str> {
        title.strip_prefix("supplied-to-")
    }

    pub fn owns_title(&self, title: &str) -> bool {
        let was_here = self.earlier_place.as_ref().is_some_and(|place| is_at(title, place));
        (self.is_on_this_path(title) || was_here) && !self.is_another_clusters(title)
    }

    /// Whether the title is of any cluster that syncs, or once synced, this path.
    pub fn is_on_this_path(&self, title: &str) -> bool {
        is_at(title, &self.place)
    }

    /// Whether flux made the title for this path. It names no cluster, so it is no proof that a key is ours.
    pub fn was_made_by_flux(&self, title: &str) -> bool {
        title.starts_with(&self.by_flux.0) && title.ends_with(&self.by_flux.1)
    }

    pub fn is_on_earlier_path(&self, title: &str) -> bool {
        title.starts_with(PREFIX) && !self.is_another_clusters(title) && !self.is_on_this_path(title)
    }

    pub fn is_another_clusters(&self, title: &str) -> bool {
        title.starts_with(PREFIX) && title.rsplit(':').nth(1) != Some(&self.uid)
    }
}

fn is_at(title: &str, place: &str) -> bool {
    title.strip_prefix(place).is_some_and(|rest| rest.matches(':').count() == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_owner(path: &str, uid: &str) -> KeyOwner {
        KeyOwner::new(&FluxFolder { cluster: path.parse().unwrap(), namespace: "flux-system".parse().unwrap() }, uid)
    }

    #[test]
    fn a_stored_title_is_claimed_only_by_its_own_path_and_cluster() {
        let title = "bowline:clusters/prod:flux-system:uid-1:2d711642";
        assert_eq!(key_owner("clusters/prod", "uid-1").title("x"), title);
        assert!(key_owner("clusters/prod", "uid-1").owns_title(title));
        assert!(
            !key_owner("clusters/prod", "uid-2").owns_title(title)
                && !key_owner("clusters/pro", "uid-1").owns_title(title)
        );
    }

    #[test]
    fn a_supplied_key_is_never_claimed_and_a_long_path_fits() {
        let key_owner = key_owner(&"a/".repeat(400), "0b0e2bd6-6f0c-4d0e-9c55-0d5f3c1b7a11");
        assert!(!key_owner.owns_title(&key_owner.title_for_supplied("x")));
        assert!(key_owner.owns_title(&key_owner.title("x")) && key_owner.title_for_supplied("x").len() <= 255);
    }
}
