use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::parse_fraction;
use crate::io::text::parse_in_range;
use crate::simulate::{self, Platform, Settings, SpikeInSpec};

/// Simulate reads of a sample with known SVs from a reference
///
/// Writes reads.fq, truth.vcf and regions.bed into the output directory. Paired reads are interleaved.
#[derive(clap::Args)]
pub struct Args {
    /// The reference genome, plain or compressed
    #[arg(long, value_name = "FASTA")]
    reference: PathBuf,
    /// The output directory
    #[arg(short, long, value_name = "DIRECTORY")]
    output: PathBuf,
    /// Simulate only this CONTIG or CONTIG:START-END; may repeat
    #[arg(long)]
    region: Vec<String>,
    /// Known variants to apply, with the genotypes of the first sample
    #[arg(long, value_name = "VCF")]
    variants: Option<PathBuf>,
    /// Add random sites; may repeat
    ///
    /// KIND is ins, del, dup, inv, bnd (a segment copied from elsewhere), delins (a deletion with inserted bases),
    /// delpair (two similar deletions 30 to 100 bp apart), invflank (an inversion with deleted or duplicated flanks),
    /// invdup (an inverted duplication), dispersed (a dispersed duplication), reciprocal (an exchange of two
    /// segments), paralog (a diverged copy, whose reads map to its source), repeat (one or two alleles of a tandem
    /// repeat), tangle (the same after many mutations, with one truth record per haplotype) or empty (no variant, but
    /// sequenced under --margin). Sizes are log-uniform from MIN to MAX.
    #[arg(long, value_name = "KIND:COUNT[:MIN-MAX]")]
    plant: Vec<SpikeInSpec>,
    /// The reference's tandem repeats, for --plant repeat and tangle
    #[arg(long, value_name = "BED")]
    repeats: Option<PathBuf>,
    /// The sequencing platform
    #[arg(long, default_value = "hifi", ignore_case = true)]
    platform: Platform,
    /// Mean depth, both haplotypes together
    #[arg(long, default_value_t = 30.0, value_parser = parse_in_range(0.1, 10_000.0))]
    depth: f64,
    /// Median read length [default: the platform's]
    #[arg(long, value_name = "BASES", value_parser = parse_in_range(50.0, 100_000.0))]
    read_length: Option<f64>,
    /// Errors per base in a median read [default: the platform's]
    #[arg(long, value_name = "RATE", value_parser = parse_in_range(0.0, 0.2))]
    error_rate: Option<f64>,
    /// Mean fragment length, for illumina [default: 450]
    #[arg(long, value_name = "BASES", value_parser = parse_in_range(100.0, 1_500.0))]
    insert_size: Option<f64>,
    /// Standard deviation of the fragment length, for illumina [default: a fifth of the mean]
    #[arg(long, value_name = "BASES", value_parser = parse_in_range(1.0, 500.0))]
    insert_deviation: Option<f64>,
    /// How much depth varies with GC content, sequence and position, for illumina; 0 is uniform [default: 0.15]
    #[arg(long, value_name = "SIGMA", value_parser = parse_in_range(0.0, 0.6))]
    depth_bias: Option<f64>,
    /// Give this fraction of the reads an artefact that splits their alignment
    ///
    /// The classes are fold-back, ligation, local-chimera, concatemer and low-quality; the FASTQ comment names a read's
    /// class. They replace the default chimeras, which are simpler and make up 1% to 6% of the reads, by platform.
    /// For illumina they are ligation, fold-back, adapter, low-quality and duplicate, and the default is 0.03.
    #[arg(long, value_name = "FRACTION", value_parser = parse_in_range(0.0, 1.0))]
    artefacts: Option<f64>,
    /// Draw this fraction of the reads from the first haplotype, and the rest from the reference
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction)]
    fraction: Option<f64>,
    /// Sequence only this flank length around each site, which is many times faster
    #[arg(long, value_name = "BASES", value_parser = clap::value_parser!(i64).range(1_000..=10_000_000))]
    margin: Option<i64>,
    /// Write haplotypes.fa, for another read simulator, instead of reads.fq
    #[arg(long, conflicts_with_all = ["platform", "depth", "read_length", "error_rate", "artefacts"])]
    haplotypes: bool,
    /// The random seed; the same seed and options give identical files
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run_command(args: Args) -> Result<()> {
    let is_short = args.platform == Platform::Illumina;
    ensure!(
        is_short || [args.insert_size, args.insert_deviation, args.depth_bias] == [None; 3],
        "--insert-size, --insert-deviation and --depth-bias describe paired reads; add --platform illumina"
    );
    let (min_length, max_length) = if is_short { (50.0, 300.0) } else { (500.0, 100_000.0) };
    if let Some(length) = args.read_length {
        ensure!(
            (min_length..=max_length).contains(&length),
            "--read-length {length}: for this --platform, give a length from {min_length} to {max_length}"
        );
    }
    simulate::run_simulation(&Settings {
        reference: args.reference,
        regions: args.region,
        variants: args.variants,
        repeats: args.repeats,
        spike_ins: args.plant,
        platform: args.platform,
        depth: args.depth,
        read_length: args.read_length,
        error_rate: args.error_rate,
        insert_size: args.insert_size,
        insert_deviation: args.insert_deviation,
        depth_bias: args.depth_bias,
        artefact_fraction: args.artefacts,
        fraction: args.fraction,
        margin: args.margin,
        haplotypes: args.haplotypes,
        seed: args.seed,
        output_directory: args.output,
    })
}
