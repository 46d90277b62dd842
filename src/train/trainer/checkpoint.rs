//! The training state of each network after its last complete epoch, stored next to the model until that is written.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use prost::Message;

use crate::io::atomic_file::{AtomicFile, format_write_error};

const EXTENSION: &str = "state";

#[derive(Message)]
pub struct Checkpoint {
    /// A hash of the options and input files. A checkpoint is valid only for the same ones.
    #[prost(uint64, tag = 1)]
    fingerprint: u64,
    #[prost(uint64, tag = 2)]
    pub epoch_count: u64,
    #[prost(float, repeated, tag = 3)]
    pub weights: Vec<f32>,
    #[prost(bytes, tag = 4)]
    pub optimizer_state: Vec<u8>,
    /// One per epoch; empty without a validation set.
    #[prost(float, repeated, tag = 5)]
    pub validation_losses: Vec<f32>,
    /// The weights with the lowest validation loss.
    #[prost(float, repeated, tag = 6)]
    pub best_weights: Vec<f32>,
}

pub struct Checkpoints {
    /// `None` if the model goes to a pipe or a device.
    directory: Option<PathBuf>,
    fingerprint: u64,
}

impl Checkpoints {
    pub fn new(model_path: Option<&Path>, fingerprint: u64) -> Self {
        Self { directory: model_path.map(|path| path.with_added_extension("checkpoint")), fingerprint }
    }

    fn get_path(&self, name: &str) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(name).with_added_extension(EXTENSION))
    }

    /// The saved checkpoint, or an empty one if it is missing, unreadable or has another fingerprint.
    pub fn load_state(&self, name: &str) -> Checkpoint {
        match self.get_path(name).and_then(|path| Checkpoint::decode(&fs::read(path).ok()?[..]).ok()) {
            Some(checkpoint) if checkpoint.fingerprint == self.fingerprint => {
                log::info!("{name}: resuming after epoch {}", checkpoint.epoch_count);
                return checkpoint;
            }
            Some(_) => {
                log::warn!("{name}: the checkpoint is for different options or input files, so training restarts")
            }
            None => {}
        }
        Checkpoint { fingerprint: self.fingerprint, ..Checkpoint::default() }
    }

    pub fn save_state(&self, name: &str, checkpoint: &Checkpoint) -> Result<()> {
        let Some((directory, path)) = self.directory.as_ref().zip(self.get_path(name)) else { return Ok(()) };
        fs::create_dir_all(directory).with_context(|| format_write_error(directory.display()))?;
        AtomicFile::write_with(&path, |writer| writer.write_all(&checkpoint.encode_to_vec()))
    }

    /// Removes the checkpoint files, and the directory if it is then empty.
    pub fn remove_states(&self) {
        let Some(directory) = &self.directory else { return };
        for path in fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|extension| extension == EXTENSION || extension == "part") {
                fs::remove_file(path).ok();
            }
        }
        fs::remove_dir(directory).ok();
    }
}
