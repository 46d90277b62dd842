use std::path::PathBuf;

use anyhow::Result;

use super::alignments::AlignmentArgs;
use super::samples::SampleArgs;
use super::{ThreadArgs, create_usage_error};
use crate::filter::{self, OverlapRule, RegionSettings, Settings};
use crate::inference::{Device, DeviceOptions, Precision};
use crate::io::atomic_file::ensure_distinct_outputs;
use crate::io::remote::redact_urls;
use crate::io::text::parse_in_range;
use crate::io::vcf::{Destination, Format, IndexKind, Source};

#[derive(clap::Args)]
pub struct Args {
    /// VCF or BCF, plain or compressed. A file may be in any order; a pipe must be sorted
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Extra positional arguments, which clap would otherwise report as an unknown subcommand.
    #[arg(hide = true)]
    extra_arguments: Vec<PathBuf>,
    #[command(flatten)]
    alignments: AlignmentArgs,
    #[command(flatten)]
    samples: SampleArgs,
    /// Write only the records in these comma-separated regions: CONTIG, CONTIG:POS, CONTIG:START-END or CONTIG:START-
    ///
    /// They get the same scores as in a run on the whole file. An indexed input is read through its index.
    #[arg(short, long, value_name = "REGIONS", conflicts_with = "regions_file")]
    regions: Option<String>,
    /// The same, from a .bed file, a VCF, or a table of contig and position, or of contig, start and end (1-based)
    #[arg(short = 'R', long, value_name = "FILE")]
    regions_file: Option<PathBuf>,
    /// Which records a region selects
    #[arg(long, value_name = "RULE", default_value = "record", ignore_case = true)]
    regions_overlap: OverlapRule,
    /// default, cnnlsv, csv-filter, nanovar, or a file from `svpipe train`
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    model: PathBuf,
    /// Where the model runs. A GPU needs ONNX Runtime, whose library ORT_DYLIB_PATH names
    #[arg(long, default_value = "auto", ignore_case = true)]
    device: Device,
    /// On a GPU, run the model in half precision, which can change the FILTER of a record at the threshold
    #[arg(long)]
    half_precision: bool,
    /// Records below this QUAL get LowScore [default: 3, which is even odds, or a published method's own threshold]
    #[arg(long, value_name = "QUAL", value_parser = parse_in_range(0.0, 60.0))]
    min_qual: Option<f64>,

    /// Translocations that fewer callers report get FewCallers, as in cnnLSV. The input must be a merge
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    min_callers: Option<u8>,
    #[command(flatten)]
    threads: ThreadArgs,
    /// Write to this file, which appears only once it is complete [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// v: VCF, z: compressed VCF, u: BCF, b: compressed BCF; z and b take a level. The suffix of -o overrides it
    #[arg(short = 'O', long, value_name = "v|z|u|b[0-9]")]
    output_type: Option<Format>,
    /// Index the output, which must be a sorted, compressed file
    #[arg(short = 'W', long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "csi")]
    write_index: Option<IndexKind>,
    /// Write record counts by filter status as JSON. MultiQC shows a file named SAMPLE_mqc.json
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Omit the version, command, model and device from the header
    #[arg(long)]
    no_version: bool,
}

pub fn run_command(args: Args) -> Result<()> {
    if !args.extra_arguments.is_empty() {
        return Err(create_usage_error(
            "there is only one INPUT; repeat --bam for each file of reads, and write -W=tbi with its =",
        ));
    }
    let (alignments, samples) = (args.alignments.into_settings()?, args.samples.into_settings());
    let path = args.output.unwrap_or("-".into());
    let format = args.output_type.unwrap_or_default().for_path(&path);
    match args.write_index {
        Some(_) if path == *"-" || format.level.is_none() => {
            return Err(create_usage_error("-W needs a named, compressed output, such as -o out.vcf.gz"));
        }
        Some(IndexKind::Tbi) if format.binary => {
            return Err(create_usage_error("BCF takes only a CSI index; use -W=csi"));
        }
        _ => {}
    }
    let destination = Destination { path, format, index: args.write_index };
    let outputs: Vec<_> = destination.list_paths().into_iter().chain(args.stats.clone()).collect();
    ensure_distinct_outputs(
        &outputs,
        &[
            alignments.list_paths(),
            samples.list_paths(),
            vec![args.input.clone(), args.model.clone()],
            args.regions_file.iter().cloned().collect(),
        ]
        .concat(),
    )?;
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|argument| redact_urls(&argument.to_string_lossy())).collect();
    let settings = Settings {
        alignments,
        regions: RegionSettings { list: args.regions, file: args.regions_file, rule: args.regions_overlap },
        model: args.model,
        device: DeviceOptions {
            device: args.device,
            precision: if args.half_precision { Precision::Half } else { Precision::Single },
        },
        min_qual: args.min_qual.map(|qual| qual as f32),
        samples,
        min_callers: args.min_callers.map(usize::from),
        thread_count: args.threads.get_count(),
        destination,
        stats: args.stats,
        command: (!args.no_version).then(|| format!("svpipe {}", arguments.join(" "))),
    };
    filter::run_filter(Source::new(&args.input), &settings)
}
