use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{ThreadArgs, create_usage_error, parse_method};
use crate::inference::Device;
use crate::io::alignment::AlignmentPath;
use crate::methods::{DEFAULT_METHOD, LoadedModel, Method};
use crate::train::{self, Options, SampleSpec, Settings};

/// Train a model on samples whose true SVs are known
///
/// Calls are labelled against the truth, and decoys are made from it. A tenth of the genome is held out to measure
/// the model, and the result is printed and stored in the file. An interrupted run resumes from its last epoch
/// when the same command is repeated.
#[derive(clap::Args)]
pub struct Args {
    /// Sorted, indexed BAM or CRAM of one sample; may repeat
    #[arg(long, value_name = "FILE", required_unless_present = "sets")]
    bam: Vec<String>,
    /// That sample's true SVs
    #[arg(long, value_name = "VCF", required_unless_present = "sets")]
    truth: Option<PathBuf>,
    /// Calls made from those reads; repeat for each caller
    #[arg(long, value_name = "VCF")]
    calls: Vec<PathBuf>,
    /// Regions in which the truth is complete [default: everywhere]
    #[arg(long, value_name = "BED")]
    regions: Option<PathBuf>,
    /// A table of many samples, with the columns bam, truth and, optionally, calls, regions and fraction
    #[arg(long, value_name = "TSV", conflicts_with_all = ["bam", "truth", "calls", "regions"])]
    sets: Option<PathBuf>,
    /// The reference, needed for CRAM only
    #[arg(long, value_name = "FASTA")]
    reference: Option<PathBuf>,
    /// The method to train [default: that of --init, or default]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = parse_method(|_| true))]
    method: Option<&'static dyn Method>,
    /// Fine-tune a built-in model or a file
    #[arg(long, value_name = "NAME|FILE")]
    init: Option<PathBuf>,
    /// Training device: cpu, or webgpu for any vendor's GPU. auto is the CPU, where a seed reproduces a model exactly
    #[arg(long, default_value = "auto", hide_possible_values = true, ignore_case = true)]
    device: Device,
    /// The same seed gives the same model
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    threads: ThreadArgs,
    /// The ONNX file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub fn run_command(args: Args) -> Result<()> {
    let initial_model = args.init.as_deref().map(LoadedModel::from_name_or_path).transpose()?;
    let method = args.method.or(initial_model.as_ref().map(|model| model.method)).unwrap_or(DEFAULT_METHOD);
    if let Some(model) = initial_model.as_ref().filter(|model| model.method != method) {
        return Err(create_usage_error(&format!(
            "--init {} is a model of --method {}; drop --method",
            model.model.name,
            model.method.get_name()
        )));
    }
    if let Some((option, required_method)) = args.options.find_inapplicable_option(method) {
        return Err(create_usage_error(&format!("{option} is for --method {}", required_method.get_name())));
    }
    let samples = match &args.sets {
        Some(table) => SampleSpec::read_table(table)?,
        None => vec![SampleSpec {
            bams: args.bam.iter().map(|bam| AlignmentPath::new(bam, Path::new(""))).collect(),
            truth: args.truth.unwrap_or_default(),
            calls: args.calls,
            regions: args.regions,
            fraction: None,
        }],
    };
    train::run_training(&Settings {
        samples,
        table: args.sets,
        reference: args.reference,
        method,
        initial_model: initial_model.map(|loaded| loaded.model),
        options: args.options,
        device: args.device,
        seed: args.seed,
        thread_count: args.threads.get_count(),
        output: args.output,
    })
}
