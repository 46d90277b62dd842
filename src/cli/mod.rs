//! The command line: one file for each command.

mod alignments;
mod completions;
mod eval;
mod filter;
mod model;
mod report;
mod samples;
mod simulate;
#[cfg(feature = "train")]
mod train;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use log::LevelFilter;

use crate::io::text::parse_in_range;
use crate::logging::init_logger;
use crate::methods::{METHODS, Method, find_method};

/// Check structural-variant calls against the reads
///
/// Reads a VCF, scores each SV against long or short reads, and writes the same records with a new QUAL. A record that
/// the reads contradict gets FILTER LowScore, and a duplicate of a better record gets Redundant.
#[derive(Parser)]
#[command(name = "svpipe", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true, after_help = USAGE_EXAMPLE)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: filter::Args,
    /// Also print the model, the device, the counts and each QUAL that a rule overrode
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
    /// Print only errors: no warnings and no progress
    #[arg(short, long, global = true, display_order = 100, conflicts_with = "verbose")]
    quiet: bool,
}

const USAGE_EXAMPLE: &str = "Example:
  bcftools merge -m id --force-samples a.vcf.gz b.vcf.gz | svpipe --bam reads.bam | bcftools view -f PASS,.";

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "train")]
    Train(Box<train::Args>),
    Simulate(Box<simulate::Args>),
    Eval(eval::Args),
    Report(Box<report::Args>),
    Model(model::Args),
    Completions(completions::Args),
}

impl Cli {
    pub fn from_environment() -> Self {
        // bcftools takes an optional value with no `=`, which clap cannot parse.
        Self::parse_from(std::env::args_os().map(|argument| match argument.to_str() {
            Some("-Wcsi") => "-W=csi".into(),
            Some("-Wtbi") => "-W=tbi".into(),
            _ => argument,
        }))
    }

    pub fn run_command(self) -> Result<()> {
        init_logger(match (self.quiet, self.verbose) {
            (true, _) => LevelFilter::Error,
            (_, true) => LevelFilter::Debug,
            _ => LevelFilter::Info,
        });
        match self.command {
            None => filter::run_command(self.filter),
            #[cfg(feature = "train")]
            Some(Command::Train(args)) => train::run_command(*args),
            Some(Command::Simulate(args)) => simulate::run_command(*args),
            Some(Command::Eval(args)) => eval::run_command(&args),
            Some(Command::Report(args)) => report::run_command(*args),
            Some(Command::Model(args)) => model::run_command(&args),
            Some(Command::Completions(args)) => completions::run_command(&args),
        }
    }
}

/// An error that exits with status 2, like those of clap.
fn create_usage_error(message: &str) -> anyhow::Error {
    Cli::command().error(ErrorKind::ArgumentConflict, message).into()
}

/// Parses the name, or the encoder's name, of one of the methods that `is_allowed` accepts.
fn parse_method(is_allowed: fn(&dyn Method) -> bool) -> impl TypedValueParser<Value = &'static dyn Method> {
    let specs = METHODS.iter().filter(|method| is_allowed(**method)).map(|method| method.get_spec());
    let values = specs.map(|spec| PossibleValue::new(spec.name).alias(spec.encoder.0).help(spec.summary));
    let find_by_encoder =
        |name: &str| METHODS.iter().copied().find(|method| method.get_spec().encoder.0.eq_ignore_ascii_case(name));
    PossibleValuesParser::new(values)
        .try_map(move |name| find_method(&name).or(find_by_encoder(&name)).ok_or("no such method"))
}

fn parse_fraction(text: &str) -> Result<f64, String> {
    parse_in_range(0.001, 1.0)(text)
}

#[derive(clap::Args)]
struct ThreadArgs {
    /// Number of worker threads; the result does not depend on it [default: the cores available]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: Option<u16>,
}

impl ThreadArgs {
    /// bcftools users write 0 for "no extra threads".
    fn get_count(&self) -> usize {
        let get_core_count = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(get_core_count, |count| usize::from(count).max(1))
    }
}
