//! A VCF input that can be read more than once.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::{IndexedVcf, Reader};
use crate::io::temporary_file::TemporaryPath;
use crate::io::text;

pub struct Source {
    path: PathBuf,
    /// The buffered content of a pipe, and the pipe's name.
    copy: Option<(TemporaryPath, String)>,
}

impl Source {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), copy: None }
    }

    /// A temporary file that stands for part of the input `name`.
    pub fn from_copy(path: TemporaryPath, name: String) -> Self {
        Self { path: path.get_path().into(), copy: Some((path, name)) }
    }

    pub fn open_index(&self, reader: &Reader) -> Result<Option<IndexedVcf>> {
        if self.copy.is_some() { Ok(None) } else { IndexedVcf::open_file(&self.path, reader) }
    }

    pub fn is_pipe(&self) -> bool {
        self.copy.is_none() && (self.path == Path::new("-") || !self.path.is_file())
    }

    /// Copies a pipe to a temporary file.
    pub fn into_rereadable(mut self) -> Result<Self> {
        if self.is_pipe() {
            const WRITE_ERROR: &str =
                "cannot buffer the piped input; set TMPDIR to a directory with free space, or pass a file";
            let (mut stream, name) = text::open_input(&self.path)?;
            let (mut file, path) = TemporaryPath::create_private_file().context(WRITE_ERROR)?;
            let mut buffer = vec![0; 1 << 16];
            while let count @ 1.. = stream
                .read(&mut buffer)
                .map_err(|error| anyhow!("{name}: {}", text::format_corruption_error(&error)))?
            {
                file.write_all(&buffer[..count]).context(WRITE_ERROR)?;
            }
            self.copy = Some((path, name));
        }
        Ok(self)
    }

    pub fn open_reader(&self) -> Result<Reader> {
        match &self.copy {
            Some((path, name)) => Reader::new(Box::new(File::open(path.get_path())?), name.clone()),
            None => Reader::open_file(&self.path),
        }
    }
}
