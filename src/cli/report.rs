use std::path::PathBuf;

use anyhow::Result;
use clap::Args as _;

use super::alignments::AlignmentArgs;
use super::samples::SampleArgs;
use super::{ThreadArgs, parse_method};
use crate::io::atomic_file::ensure_distinct_outputs;
use crate::io::remote::redact_urls;
use crate::methods::Method;
use crate::report::{self, MAX_FIGURE_COUNT, Settings};

/// Write one HTML page with the totals, every SV, and alignment plots of selected calls
///
/// The page needs no network. Give the same reads, sample options and model as to the filter. Calls that svpipe has
/// not scored yet are first filtered with them.
#[derive(clap::Args)]
pub struct Args {
    /// svpipe's output, or any VCF or BCF
    #[arg(default_value = "-")]
    input: PathBuf,
    #[command(flatten)]
    alignments: AlignmentArgs,
    #[command(flatten)]
    samples: SampleArgs,
    /// The model of the filter
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    model: PathBuf,
    /// The output file
    #[arg(short, long, value_name = "HTML")]
    output: PathBuf,
    /// Plot the call with this ID; may repeat, or be a comma-separated list
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    id: Vec<String>,
    /// Plot the calls in this CONTIG or CONTIG:START-END; may repeat
    #[arg(long)]
    region: Vec<String>,
    /// Plot the N loci whose calls are nearest the threshold [default: 20, or none with --id or --region]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=MAX_FIGURE_COUNT as i64))]
    nearest: Option<u16>,
    /// Also show the input image of this method; may repeat
    #[arg(long, value_name = "METHOD", value_delimiter = ',', ignore_case = true, value_parser = parse_method(|method| !method.get_spec().image_read_types.is_empty()))]
    picture: Vec<&'static dyn Method>,
    #[command(flatten)]
    threads: ThreadArgs,
}

pub fn run_command(args: Args) -> Result<()> {
    let (alignments, samples) = (args.alignments.into_settings()?, args.samples.into_settings());
    ensure_distinct_outputs(
        std::slice::from_ref(&args.output),
        &[alignments.list_paths(), samples.list_paths(), vec![args.input.clone(), args.model.clone()]].concat(),
    )?;
    report::write_report(&Settings {
        input: args.input,
        alignments,
        samples,
        model: args.model,
        shared_arguments: list_shared_arguments(),
        ids: args.id,
        regions: args.region,
        nearest: args.nearest.map(usize::from),
        image_methods: args.picture,
        thread_count: args.threads.get_count(),
        output: args.output,
    })
}

/// The arguments of this process that the filter takes too, for the commands that the page shows.
fn list_shared_arguments() -> Vec<String> {
    let options = SampleArgs::augment_args(AlignmentArgs::augment_args(clap::Command::new("report")))
        .arg(clap::arg!(--model <MODEL>));
    let mut arguments = std::env::args_os().map(|argument| redact_urls(&argument.to_string_lossy()));
    let mut shared = Vec::new();
    while let Some(argument) = arguments.next() {
        let name = argument.strip_prefix("--").and_then(|name| name.split('=').next());
        if let Some(option) = options.get_arguments().find(|option| name.is_some() && option.get_long() == name) {
            let has_separate_value = option.get_action().takes_values() && !argument.contains('=');
            shared.extend([argument].into_iter().chain(arguments.by_ref().take(has_separate_value.into())));
        }
    }
    shared
}
