//! Output files, which appear under their names only once they are complete, and never replace an input.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::temporary_file::TemporaryPath;

/// Linux's limit for one path lookup.
const MAX_SYMLINK_COUNT: usize = 40;

pub struct AtomicFile {
    file: File,
    /// The name in messages.
    name: String,
    /// The temporary path and the final one. Devices and pipes are written directly.
    rename: Option<(TemporaryPath, PathBuf)>,
}

impl AtomicFile {
    /// `-` is standard output.
    pub fn create_file(path: &Path) -> Result<Self> {
        let name = format_output_name(path);
        Self::open_path(path, name.clone())
            .map_err(|error| anyhow!("{name}: cannot write there ({}); choose another path", error.kind()))
    }

    fn open_path(path: &Path, name: String) -> io::Result<Self> {
        if path == "-" {
            return Ok(Self { file: io::stdout().as_fd().try_clone_to_owned()?.into(), name, rename: None });
        }
        let existing = fs::metadata(path).ok();
        // `/dev/stdout` may resolve to a regular file that the shell holds open.
        if existing.as_ref().is_some_and(|file| !file.is_file() || path.starts_with("/dev/fd") || is_stdout(file)) {
            return Ok(Self { file: File::options().append(true).open(path)?, name, rename: None });
        }
        let target = resolve_symlinks(path)?;
        let (file, temporary_path) = TemporaryPath::create_file(target.parent().unwrap_or(&target), 0o666)?;
        existing.map(|metadata| file.set_permissions(metadata.permissions())).transpose()?;
        Ok(Self { file, name, rename: Some((temporary_path, target)) })
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// Discards a temporary file, but keeps a pipe or a device open.
    pub fn into_stream(self) -> Option<Self> {
        self.rename.is_none().then_some(self)
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).with_context(|| format_write_error(&self.name))
    }

    /// Writes the last bytes, and moves the file to its final path.
    pub fn write_and_commit(mut self, bytes: &[u8]) -> Result<()> {
        self.write_bytes(bytes)?;
        let Some((temporary_path, target)) = self.rename else { return Ok(()) };
        self.file
            .sync_data()
            .and_then(|()| temporary_path.rename_to(&target))
            .with_context(|| format_write_error(&self.name))
    }

    /// Creates a file, writes its content with `write_content`, and commits it.
    pub fn write_with(path: &Path, write_content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let output = Self::create_file(path)?;
        let mut writer = io::BufWriter::with_capacity(1 << 16, &output.file);
        write_content(&mut writer).and_then(|()| writer.flush()).with_context(|| format_write_error(&output.name))?;
        drop(writer);
        output.write_and_commit(&[])
    }
}

pub fn format_write_error(name: impl std::fmt::Display) -> String {
    format!("{name}: writing failed; check the free disk space")
}

fn format_output_name(path: &Path) -> String {
    if path == "-" { "<stdout>".into() } else { path.display().to_string() }
}

/// The path of the file that a shell would write for `path`. Unlike in `fs::canonicalize`, that file need not exist.
fn resolve_symlinks(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_SYMLINK_COUNT {
        let directory = path.parent().unwrap_or(&path).canonicalize()?;
        match fs::read_link(&path) {
            Ok(target) => path = directory.join(target),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            Err(_) => return Ok(directory.join(path.file_name().ok_or(io::ErrorKind::IsADirectory)?)),
        }
    }
    // A symlink loop. This returns the operating system's error for it.
    path.canonicalize()
}

fn is_stdout(file: &Metadata) -> bool {
    fs::metadata("/dev/stdout").is_ok_and(|stdout| FileIdentity::from(file) == FileIdentity::from(&stdout))
}

/// Equal for all paths of one file.
#[derive(PartialEq)]
enum FileIdentity {
    Existing { device: u64, inode: u64 },
    New(PathBuf),
}

impl From<&Metadata> for FileIdentity {
    fn from(metadata: &Metadata) -> Self {
        Self::Existing { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// Fails if one of `outputs` is the same file as another, or as one of `inputs`. `-` is a standard stream.
pub fn ensure_distinct_outputs(outputs: &[PathBuf], inputs: &[PathBuf]) -> Result<()> {
    let read_metadata = |path: &Path, stream: &str| fs::metadata(if path == "-" { Path::new(stream) } else { path });
    let inputs = inputs.iter().filter_map(|path| read_metadata(path, "/dev/stdin").ok()).filter(Metadata::is_file);
    let input_identities: Vec<_> = inputs.map(|metadata| FileIdentity::from(&metadata)).collect();
    let mut earlier_outputs = Vec::new();
    for path in outputs {
        let identity = match read_metadata(path, "/dev/stdout") {
            // A terminal or `/dev/null` can take several outputs.
            Ok(metadata) if metadata.file_type().is_char_device() => continue,
            Ok(metadata) => FileIdentity::from(&metadata),
            Err(_) => FileIdentity::New(resolve_symlinks(path).unwrap_or_else(|_| path.clone())),
        };
        let name = format_output_name(path);
        if input_identities.contains(&identity) {
            bail!("{name}: this is also an input, and would be overwritten; choose another output path");
        }
        if let Some((other_name, _)) = earlier_outputs.iter().find(|(_, other)| *other == identity) {
            bail!("the outputs {other_name} and {name} are the same file; choose a different path for each");
        }
        earlier_outputs.push((name, identity));
    }
    Ok(())
}
