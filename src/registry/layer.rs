//! Packs a commit's files into a `.tar.gz` whose bytes depend on nothing but their paths and their content.

use std::io::{self, BufWriter, Read, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::Stream;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::net::{Deadline, timed_out};
use crate::text::text;
use crate::tree::SourceIgnore;

const CHUNK_BYTES: u64 = 256 << 10;

/// A file's size, and its bytes.
pub(super) type Content = (u64, Box<dyn Read>);

/// The packed files. They lie in a temporary file, since a registry wants their digest before their bytes.
pub struct Layer {
    file: NamedTempFile,
    pub(super) digest: String,
    pub(super) size: u64,
}

impl Layer {
    /// Packs what source-controller would take from a Git repository with these files. This blocks.
    pub fn of(files: &dyn Files, deadline: &Deadline) -> Result<Self> {
        let open = |path: &str| -> Result<Content> {
            let bytes = files.read(path)?.unwrap_or_default();
            Ok((bytes.len() as u64, Box::new(io::Cursor::new(bytes))))
        };
        Self::pack(files, open, deadline)
    }

    pub(super) fn pack(files: &dyn Files, open: impl Fn(&str) -> Result<Content>, deadline: &Deadline) -> Result<Self> {
        let (attempt, hint) = ("cannot pack the artifact", "set `TMPDIR` to a folder with room for it");
        let file = NamedTempFile::with_prefix("bowline-").context(attempt).hint(hint)?;
        let hashing = Hashing { output: BufWriter::new(file.as_file()), hash: Sha256::new(), size: 0, deadline };
        let mut archive = tar::Builder::new(GzEncoder::new(hashing, Compression::default()));
        let failed = |cause: io::Error| {
            if deadline.is_over() {
                timed_out("packing the artifact")
                    .hint(text!("raise {Timeout}, or list large files in `.sourceignore`"; Timeout))
            } else {
                Error::caused_by(cause).within(attempt).hint(hint)
            }
        };
        let ignore = SourceIgnore::new(files, None);
        for path in files.walk("")? {
            // The cluster reads the rules again, and without them it would apply its default ones.
            if ignore.excludes(&path)? && path.rsplit('/').next() != Some(".sourceignore") {
                continue;
            }
            let (size, content) = open(&path)?;
            let (mut header, mut content) = (tar::Header::new_gnu(), content.take(size));
            header.set_size(size);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, &path, &mut content).map_err(failed)?;
            if content.limit() > 0 {
                return Err(
                    Error::new(format!("`{path}` changed while it was packed")).hint("run the same command again")
                );
            }
        }
        let mut hashing = archive.into_inner().and_then(GzEncoder::finish).map_err(failed)?;
        hashing.flush().map_err(failed)?;
        let (digest, size) = (format!("sha256:{}", hex::encode(hashing.hash.finalize_reset())), hashing.size);
        drop(hashing);
        Ok(Self { file, digest, size })
    }

    /// The bytes from the start, a piece at a time.
    pub(super) fn stream(&self) -> Result<impl Stream<Item = io::Result<Bytes>> + use<>> {
        let file = self.file.reopen().context("cannot read the packed artifact")?;
        let next_chunk = move || {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            match (&file).take(CHUNK_BYTES).read_to_end(&mut chunk) {
                Ok(0) => None,
                read => Some(read.map(|_| chunk.into())),
            }
        };
        Ok(futures::stream::iter(std::iter::from_fn(next_chunk)))
    }
}

/// Hashes and counts what is written, and stops the writer once the run is out of time.
struct Hashing<'a, W> {
    output: W,
    hash: Sha256,
    size: u64,
    deadline: &'a Deadline,
}

impl<W: Write> Write for Hashing<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.deadline.is_over() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let written = self.output.write(bytes)?;
        self.hash.update(&bytes[..written]);
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
