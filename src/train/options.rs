//! Training hyperparameters. The defaults depend on the method; `docs/models.md` lists them.

use std::path::PathBuf;

use crate::io::text::parse_in_range;
use crate::methods::cnnlsv::CnnLsv;
use crate::methods::csv_filter::CsvFilter;
use crate::methods::{DEFAULT_METHOD, Method};
use crate::nn::Backbone;

const CSV_FILTER_HEADING: &str = "Options of --method csv-filter";

#[derive(clap::Args, serde::Serialize)]
pub struct Options {
    /// Number of training epochs [default: the method's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    epochs: Option<u16>,
    /// Examples per gradient step [default: the method's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=8192))]
    batch_size: Option<u16>,
    /// Peak learning rate [default: the method's]
    #[arg(long, value_name = "RATE", value_parser = parse_in_range(1e-9, 10.0))]
    pub learning_rate: Option<f64>,
    /// Number of networks in the ensemble, for --method default [default: 4]
    #[arg(long, value_name = "N", conflicts_with = "init", value_parser = clap::value_parser!(u8).range(1..=32))]
    pub members: Option<u8>,
    /// Keep false calls that resemble true ones (no label noise filter), for --method cnnlsv
    #[arg(long)]
    pub no_cleaning: bool,
    /// The backbone [default: resnet18 at width 0.3125]
    #[arg(long, help_heading = CSV_FILTER_HEADING, conflicts_with = "init", ignore_case = true)]
    pub backbone: Option<Backbone>,
    /// Multiplier of the backbone's channel counts; the best published is resnet50 at 2 [default: 1 with --backbone]
    #[arg(long, help_heading = CSV_FILTER_HEADING, value_name = "FACTOR", conflicts_with = "init", value_parser = parse_in_range(0.01, 2.0))]
    pub width: Option<f64>,
    /// Multiplier of the block count in each backbone stage [default: 1]
    #[arg(long, help_heading = CSV_FILTER_HEADING, value_name = "FACTOR", conflicts_with = "init", value_parser = parse_in_range(0.01, 1.5))]
    pub depth: Option<f64>,
    /// Initialise the backbone from pretrained weights, such as ImageNet's
    #[arg(long, help_heading = CSV_FILTER_HEADING, value_name = "SAFETENSORS", conflicts_with = "init", requires = "backbone")]
    pub pretrained: Option<PathBuf>,
    /// Epochs of self-supervised VICReg pretraining [default: 1, or 0 with --init or --pretrained]
    #[arg(long, help_heading = CSV_FILTER_HEADING, value_name = "N")]
    pub pretrain_epochs: Option<u16>,
    /// Number of leading backbone stages to freeze; the stem is the first
    #[arg(long, help_heading = CSV_FILTER_HEADING, value_name = "STAGES")]
    pub freeze: Option<u8>,
    /// Use one dense layer as the head, without the attention-residual modules
    #[arg(long, help_heading = CSV_FILTER_HEADING, conflicts_with = "init")]
    pub no_attention: bool,
}

impl Options {
    pub fn get_epochs(&self, default: usize) -> usize {
        self.epochs.map_or(default, usize::from)
    }

    pub fn get_batch_size(&self, default: usize) -> usize {
        self.batch_size.map_or(default, usize::from)
    }

    /// The first given option that does not apply to `method`, and the method that it requires.
    pub fn find_inapplicable_option(&self, method: &'static dyn Method) -> Option<(&'static str, &'static dyn Method)> {
        let method_options = [
            ("--members", self.members.is_some(), DEFAULT_METHOD),
            ("--no-cleaning", self.no_cleaning, &CnnLsv),
            ("--backbone", self.backbone.is_some(), &CsvFilter),
            ("--width", self.width.is_some(), &CsvFilter),
            ("--depth", self.depth.is_some(), &CsvFilter),
            ("--pretrain-epochs", self.pretrain_epochs.is_some(), &CsvFilter),
            ("--freeze", self.freeze.is_some(), &CsvFilter),
            ("--no-attention", self.no_attention, &CsvFilter),
        ];
        method_options
            .into_iter()
            .find(|&(_, is_given, required_method)| is_given && required_method != method)
            .map(|(name, _, required_method)| (name, required_method))
    }
}
