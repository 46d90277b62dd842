//! The path or URL of an alignment file and of its index.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::io::is_older_than;
use crate::io::remote::{RemoteFile, is_url, redact_urls};
use crate::io::temporary_file::TemporaryPath;
use crate::io::text::format_truncated_list;

/// Either path may be a URL with credentials, so messages must use `get_name`.
#[derive(Clone)]
pub struct AlignmentPath {
    path: PathBuf,
    index: Option<PathBuf>,
}

impl AlignmentPath {
    /// Parses `FILE` or `FILE##idx##INDEX`, each relative to `directory`.
    pub fn new(text: &str, directory: &Path) -> Self {
        let resolve_path = |text: &str| if is_url(text) { text.into() } else { directory.join(text) };
        match text.split_once("##idx##") {
            Some((path, index)) => Self { path: resolve_path(path), index: Some(resolve_path(index)) },
            None => Self { path: resolve_path(text), index: None },
        }
    }

    pub fn get_name(&self) -> String {
        format_name(&self.path)
    }

    pub fn is_url_or_exists(&self) -> bool {
        as_url(&self.path).is_some() || self.path.exists()
    }

    /// The path of the file and every candidate path of its index.
    pub fn list_paths(&self) -> Vec<PathBuf> {
        [vec![self.path.clone()], self.list_index_candidates(&["csi", "bai", "crai"])].concat()
    }

    pub(super) fn open_source(&self) -> Result<ByteSource> {
        if let Some(url) = as_url(&self.path) {
            return RemoteFile::open_url(url).map(ByteSource::Remote);
        }
        if !fs::metadata(&self.path).context("cannot open it; check the path")?.is_file() {
            bail!("this is not a regular file; reads must come from a sorted, indexed BAM or CRAM on disk or at a URL");
        }
        Ok(ByteSource::Local(self.path.clone()))
    }

    /// Does not resolve symlinks, because workflow managers stage the file and its index as separate symlinks.
    pub(super) fn find_index(&self, extensions: &[&str]) -> Result<IndexFile> {
        let candidates = self.list_index_candidates(extensions);
        for candidate in &candidates {
            let name = format_name(candidate);
            match as_url(candidate) {
                Some(url) if let Some(copy) = download_index(url).context(name.clone())? => {
                    return Ok(IndexFile { name, path: copy.get_path().into(), _copy: Some(copy) });
                }
                None if candidate.exists() => {
                    if is_older_than(candidate, &self.path) {
                        log::warn!("{name} is older than its reads; if they changed, run `samtools index`");
                    }
                    return Ok(IndexFile { name, path: candidate.clone(), _copy: None });
                }
                _ => {}
            }
        }
        bail!(
            "no index found (looked for {}); run `samtools index`, or name one as FILE##idx##INDEX",
            format_truncated_list(candidates.iter().map(|path| format_name(path)))
        );
    }

    fn list_index_candidates(&self, extensions: &[&str]) -> Vec<PathBuf> {
        // The extension precedes a URL's query.
        let (path, query) = match as_url(&self.path).and_then(|url| Some(url.split_at(url.find('?')?))) {
            Some((url, query)) => (Path::new(url), query),
            None => (self.path.as_path(), ""),
        };
        let appended = extensions.iter().map(|extension| path.with_added_extension(extension));
        let candidates =
            appended.chain(extensions.iter().map(|extension| path.with_extension(extension))).map(|mut path| {
                path.as_mut_os_string().push(query);
                path
            });
        self.index.clone().map_or_else(|| candidates.collect(), |index| vec![index])
    }
}

fn as_url(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| is_url(text))
}

fn format_name(path: &Path) -> String {
    redact_urls(&path.to_string_lossy())
}

/// `None` if the server has no such file. S3 denies access to a missing key.
fn download_index(url: &str) -> Result<Option<TemporaryPath>> {
    let is_missing =
        |error: &io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied);
    let remote_file = match RemoteFile::open_url(url) {
        Err(error) if error.downcast_ref().is_some_and(is_missing) => return Ok(None),
        result => result?,
    };
    let (mut file, copy) =
        TemporaryPath::create_private_file().context("cannot create a temporary file; set TMPDIR")?;
    io::copy(&mut remote_file.create_reader(), &mut file).context("cannot download it to TMPDIR")?;
    Ok(Some(copy))
}

/// An index on the local disk.
pub(super) struct IndexFile {
    pub name: String,
    pub path: PathBuf,
    _copy: Option<TemporaryPath>,
}

pub(super) trait ReadAndSeek: Read + Seek {}

impl<T: Read + Seek> ReadAndSeek for T {}

pub(super) type ByteReader = Box<dyn ReadAndSeek>;

/// The bytes of an alignment file.
pub(super) enum ByteSource {
    Local(PathBuf),
    Remote(Arc<RemoteFile>),
}

impl ByteSource {
    pub fn open_reader(&self) -> Result<ByteReader> {
        Ok(match self {
            Self::Local(path) => Box::new(File::open(path).context("cannot open it; check the path")?),
            Self::Remote(file) => Box::new(file.create_reader()),
        })
    }

    pub fn is_cram(&self) -> Result<bool> {
        let mut magic = Vec::new();
        self.open_reader()?.take(4).read_to_end(&mut magic).context("cannot read it")?;
        match magic[..] {
            [b'C', b'R', b'A', b'M'] => Ok(true),
            [0x1f, 0x8b, ..] => Ok(false),
            _ => bail!("this is not BAM or CRAM; make a BAM with `samtools sort`, then run `samtools index`"),
        }
    }

    /// Returns the file's length. Fails unless the file ends with its format's end-of-file marker.
    pub fn check_eof_marker(&self, marker: &[u8]) -> Result<u64> {
        let (mut reader, mut trailer) = (self.open_reader()?, Vec::new());
        if reader.seek(SeekFrom::End(-(marker.len() as i64))).is_ok() {
            reader.read_to_end(&mut trailer)?;
        }
        if trailer != marker {
            bail!("the file is truncated: its end-of-file block is missing; copy or make it again");
        }
        Ok(reader.stream_position()?)
    }
}
