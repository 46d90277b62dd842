use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::create_usage_error;
use crate::eval;
use crate::io::text::parse_in_range;

/// Compare the passing calls of a VCF with a truth set
///
/// Calls are matched by the rules of `truvari bench --passonly --pctseq 0`. The exit status is 1 if a metric is below
/// its minimum, or if a minimum is given and over half of the counted calls are unscored as NoReads or NoContig.
#[derive(clap::Args)]
pub struct Args {
    /// VCF or BCF, plain or compressed, in any order
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The truth set of the sample
    #[arg(long, value_name = "VCF")]
    truth: PathBuf,
    /// Confident regions of the truth set [default: the whole genome]
    #[arg(long, value_name = "BED")]
    regions: Option<PathBuf>,
    /// Let a duplication match an insertion
    #[arg(long)]
    dup_to_ins: bool,
    /// Fail if F1 is below this
    #[arg(long, value_name = "FRACTION", value_parser = parse_in_range(0.0, 1.0))]
    min_f1: Option<f64>,
    /// Fail if precision is below this
    #[arg(long, value_name = "FRACTION", value_parser = parse_in_range(0.0, 1.0))]
    min_precision: Option<f64>,
    /// Fail if recall is below this
    #[arg(long, value_name = "FRACTION", value_parser = parse_in_range(0.0, 1.0))]
    min_recall: Option<f64>,
    /// Write JSON instead of the table
    #[arg(long)]
    json: bool,
}

pub fn run_command(args: &Args) -> Result<()> {
    if [Some(&args.input), Some(&args.truth), args.regions.as_ref()]
        .iter()
        .flatten()
        .filter(|path| **path == "-")
        .count()
        > 1
    {
        return Err(create_usage_error("only one input can be standard input; give the others by path"));
    }
    let result = eval::evaluate_calls(&args.input, &args.truth, args.regions.as_deref(), args.dup_to_ins)?;
    let text = if args.json { serde_json::to_string(&result)? + "\n" } else { result.to_string() };
    let write_result = std::io::stdout().write_all(text.as_bytes());

    let total = &result.total;
    let thresholds = [
        ("f1", total.f1, args.min_f1),
        ("precision", total.precision, args.min_precision),
        ("recall", total.recall, args.min_recall),
    ];
    let failures = thresholds.into_iter().filter_map(|(name, value, minimum)| {
        minimum
            .filter(|&minimum| value < minimum)
            .map(|minimum| format!("{name} is {value:.6}, below --min-{name} {minimum}"))
    });
    let mut failures: Vec<_> = failures.collect();
    let (unscored_count, call_count) = (result.count_calls_without_reads(), result.count_calls());
    if thresholds.iter().any(|(.., minimum)| minimum.is_some()) && 2 * unscored_count > call_count {
        failures.push(format!(
            "{unscored_count} of the {call_count} counted calls are unscored as NoReads or NoContig, so the metrics \
             do not measure the filter; check that its --bam covers the calls, or limit --regions to where it does"
        ));
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(write_result?)
}
