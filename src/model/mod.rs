//! The model file: one ONNX graph, with metadata that names its encoder, its training data and its accuracy.

pub mod half_precision;
pub mod onnx;
mod proto;

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use prost::Message;

use crate::io::alignment::ReadType;

/// The layout of the file's inputs, outputs and metadata. Every later release must open every earlier format.
pub const FORMAT_VERSION: u32 = 1;

/// The metadata keys.
pub mod key {
    pub const FORMAT: &str = "svpipe.format";
    pub const ENCODER: &str = "svpipe.encoder";
    pub const ENCODER_VERSION: &str = "svpipe.encoder_version";
    /// `long`, `short` or `long, short`: the read types that the model was trained on, and may score.
    pub const READS: &str = "svpipe.reads";
    /// The architecture of a configurable network, as JSON.
    pub const NETWORK: &str = "svpipe.network";
    /// The column names of the input `row`, separated by commas.
    pub const FEATURES: &str = "svpipe.features";
    /// The column names of the input `reads`, separated by commas.
    pub const READ_FEATURES: &str = "svpipe.read_features";
    pub const TRAINING: &str = "svpipe.training";
    pub const ACCURACY: &str = "svpipe.accuracy";
}

/// The file is not ONNX, or lacks svpipe's metadata.
#[derive(Debug)]
pub struct InvalidModel;

impl std::fmt::Display for InvalidModel {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("this is not an svpipe model; give a built-in model's name, or a file that `svpipe train` wrote")
    }
}

pub struct Model {
    /// The name or path that the user gave.
    pub name: String,
    /// The graph that is run. After a migration, it differs from the stored one.
    pub bytes: Cow<'static, [u8]>,
    pub proto: proto::ModelProto,
    /// The file as it was stored, if it was migrated.
    stored: Option<Box<Self>>,
}

impl Model {
    pub fn parse_bytes(name: String, bytes: Cow<'static, [u8]>) -> Result<Self> {
        let proto = proto::ModelProto::decode(&bytes[..]).ok().context(InvalidModel)?;
        let model = Self { name, bytes, proto, stored: None };
        let format = model.get_version(key::FORMAT)?;
        if format > FORMAT_VERSION {
            bail!("the model is of format {format}, and this svpipe reads up to {FORMAT_VERSION}; upgrade svpipe");
        }
        Ok(model)
    }

    /// Replaces the graph with a migrated one. The checksum and parameter count remain those of the stored file.
    pub fn replace_graph(self, bytes: Vec<u8>) -> Result<Self> {
        let migrated = Self::parse_bytes(self.name.clone(), bytes.into())?;
        Ok(Self { stored: Some(self.into()), ..migrated })
    }

    /// The name and version of the encoder that computes its inputs.
    pub fn get_encoder(&self) -> Result<(&str, u32)> {
        Ok((self.get_metadata(key::ENCODER).context(InvalidModel)?, self.get_version(key::ENCODER_VERSION)?))
    }

    fn get_version(&self, key: &str) -> Result<u32> {
        self.get_metadata(key).and_then(|text| text.parse().ok()).context(InvalidModel)
    }

    /// The name of each input, and its shape without the batch axis.
    pub fn list_inputs(&self) -> impl Iterator<Item = (&str, Vec<usize>)> {
        self.proto.graph.iter().flat_map(|graph| &graph.input).map(|input| {
            let tensor_type = input.value_type.iter().flat_map(|value_type| &value_type.tensor_type);
            let dimensions = tensor_type.flat_map(|tensor| &tensor.shape).flat_map(|shape| &shape.dim);
            (input.name.as_str(), dimensions.filter_map(|dimension| Some(dimension.value? as usize)).collect())
        })
    }

    pub fn list_metadata(&self) -> impl Iterator<Item = (&str, &str)> {
        self.proto.metadata_props.iter().map(|entry| (entry.key.as_str(), entry.value.as_str()))
    }

    pub fn get_metadata(&self, key: &str) -> Option<&str> {
        self.list_metadata().find_map(|(name, value)| (name == key).then_some(value))
    }

    /// Supplies a value that files of an earlier release lack. The stored bytes do not change.
    pub fn add_missing_metadata(&mut self, key: &str, value: String) {
        if self.get_metadata(key).is_none() {
            self.proto.metadata_props.push(proto::Entry { key: key.into(), value });
        }
    }

    pub fn supports_read_type(&self, read_type: ReadType) -> bool {
        self.get_metadata(key::READS).is_some_and(|names| names.contains(read_type.get_name()))
    }

    pub fn get_stored(&self) -> &Self {
        self.stored.as_deref().unwrap_or(self)
    }

    pub fn count_parameters(&self) -> usize {
        let tensors = self.get_stored().proto.graph.iter().flat_map(|graph| &graph.initializer);
        tensors.map(|tensor| tensor.raw_data.len() / size_of::<f32>()).sum()
    }

    /// Identifies the weights in an output's header.
    pub fn compute_checksum(&self) -> String {
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&self.get_stored().bytes))
    }
}
