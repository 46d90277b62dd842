//! The list of methods, and the loading of a model with the method that its encoder belongs to.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::Method;
use crate::inference::{DeviceOptions, Session};
use crate::io::text::format_truncated_list;
use crate::model::Model;

pub static METHODS: &[&dyn Method] =
    &[DEFAULT_METHOD, &super::cnnlsv::CnnLsv, &super::csv_filter::CsvFilter, &super::nanovar::NanoVar];

pub const DEFAULT_METHOD: &dyn Method = &super::haplotype::HaplotypeMethod;

const MAX_MODEL_BYTES: u64 = 2 << 30;

pub fn find_method(name: &str) -> Option<&'static dyn Method> {
    METHODS.iter().copied().find(|method| method.get_name().eq_ignore_ascii_case(name))
}

/// A model, migrated to the current encoder of its method.
pub struct LoadedModel {
    pub method: &'static dyn Method,
    pub model: Model,
}

impl LoadedModel {
    /// Loads a built-in model by its method's name, or a file.
    pub fn from_name_or_path(path: &Path) -> Result<Self> {
        // A user's file may be named like a built-in model in another letter case.
        let built_in =
            path.to_str().and_then(find_method).filter(|method| path == method.get_name() || !path.is_file());
        let bytes = match built_in {
            Some(method) => Ok(method.get_spec().built_in_model.into()),
            None => read_model_file(path).map(Cow::Owned),
        };
        let name = path.display().to_string();
        bytes.and_then(|bytes| Self::from_bytes(name.clone(), bytes)).context(name)
    }

    pub fn from_built_in(method: &dyn Method) -> Result<Self> {
        Self::from_name_or_path(Path::new(method.get_name()))
    }

    pub fn from_bytes(name: String, bytes: Cow<'static, [u8]>) -> Result<Self> {
        let model = Model::parse_bytes(name, bytes)?;
        let (encoder, version) = model.get_encoder()?;
        let has_encoder = |method: &&dyn Method| {
            let (name, latest_version) = method.get_spec().encoder;
            name == encoder && version <= latest_version
        };
        let method = METHODS.iter().copied().find(has_encoder).with_context(|| {
            format!("the model needs encoder {encoder:?} version {version}, which this svpipe lacks; upgrade svpipe")
        })?;
        Ok(Self { method, model: method.migrate_model(model)? })
    }

    pub fn open_session(&self, device: DeviceOptions, thread_count: usize) -> Result<Session> {
        Session::new(&self.model, self.method.get_spec().batch_policy, device, thread_count)
    }
}

fn read_model_file(path: &Path) -> Result<Vec<u8>> {
    let metadata = std::fs::metadata(path).with_context(|| {
        let names = format_truncated_list(METHODS.iter().map(|method| method.get_name()));
        format!("there is no such model; give {names} or a file that `svpipe train` wrote")
    })?;
    if !metadata.is_file() || metadata.len() > MAX_MODEL_BYTES {
        bail!("this is not an svpipe model, which is a file of under 2 GiB; give one that `svpipe train` wrote");
    }
    Ok(std::fs::read(path)?)
}
