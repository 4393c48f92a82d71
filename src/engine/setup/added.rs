//! Loads the manifests of an added controller from a file, a folder or a URL.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::files::{read_file, read_text};
use crate::manifests::added::AddedManifests;
use crate::net::Http;
use crate::overlay::{self, Kustomize};
use crate::settings::OptionId;
use crate::settings::Source;
use crate::text::text;
use crate::yaml::MAX_MANIFEST_BYTES;

impl AddedManifests {
    pub async fn load(name: &str, source: &Source, http: &Http, kustomize: &dyn Kustomize) -> Result<Self> {
        let mut loaded = Self::default();
        match source {
            // The URL may be signed, so it is not repeated.
            Source::Url(url) => {
                let origin = format!("the source of `{name}`");
                let found =
                    http.download(url, MAX_MANIFEST_BYTES).await.context(format_args!("cannot download {origin}"))?;
                let found = found.ok_or_else(|| Error::new(format!("{origin} was not found")).hint("check its URL"))?;
                loaded.add_file(found.body, &origin, url.ends_with(".gz"))?;
            }
            Source::Path(folder) if folder.is_dir() => loaded.add_folder(folder, kustomize)?,
            Source::Path(file) => {
                let is_packed = file.extension().is_some_and(|extension| extension == "gz");
                loaded.add_file(
                    read_file(file, OptionId::ComponentsExtra, MAX_MANIFEST_BYTES)?,
                    &file.display().to_string(),
                    is_packed,
                )?;
            }
        }
        if loaded.crds.is_empty() && loaded.manifests.is_empty() {
            return Err(Error::new(format!("the source of `{name}` holds no manifests"))
                .hint(text!("check {ComponentsExtra}"; ComponentsExtra)));
        }
        Ok(loaded)
    }

    fn add_file(&mut self, mut bytes: Vec<u8>, origin: &str, is_packed: bool) -> Result<()> {
        if is_packed {
            let packed = std::mem::take(&mut bytes);
            let mut unpacked = flate2::read::MultiGzDecoder::new(&packed[..]).take(MAX_MANIFEST_BYTES as u64 + 1);
            unpacked.read_to_end(&mut bytes).context(format_args!("cannot unpack {origin}"))?;
            check_size(bytes.len(), origin)?;
        }
        self.add_text(&String::from_utf8(bytes).context(origin).hint("save the file as UTF-8")?, origin)
    }

    fn add_folder(&mut self, folder: &Path, kustomize: &dyn Kustomize) -> Result<()> {
        let origin = folder.display().to_string();
        let (mut files, mut size) = (BTreeMap::new(), 0);
        for entry in ignore::WalkBuilder::new(folder).standard_filters(false).hidden(true).build() {
            let path = entry.context(&origin)?.into_path();
            let extension = path.extension().unwrap_or_default();
            let is_manifest = ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
            if path.is_file() && (is_manifest || path.ends_with("Kustomization")) {
                let text = read_text(&path, OptionId::ComponentsExtra, MAX_MANIFEST_BYTES)?;
                size += text.len();
                check_size(size, &origin)?;
                files.insert(path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().replace('\\', "/"), text);
            }
        }
        if overlay::find(&files, "")?.is_some() {
            let built = overlay::build(&files, "", kustomize).context(&origin);
            let built = built.hint("run `kustomize build` on the folder yourself, and pass the result")?;
            return built.objects.iter().try_for_each(|object| self.add(object, &origin));
        }
        files.iter().try_for_each(|(name, text)| self.add_text(text, &format!("{origin}/{name}")))
    }
}

fn check_size(size: usize, origin: &str) -> Result<()> {
    if size > MAX_MANIFEST_BYTES {
        return Err(Error::new(format!("{origin} holds more than the limit of {} MiB", MAX_MANIFEST_BYTES >> 20))
            .hint(text!("check that {ComponentsExtra} names the right source"; ComponentsExtra)));
    }
    Ok(())
}
