//! Per-read evidence for an SV allele.

mod depth;
mod group;
mod haplotype_fit;
mod junction_support;
mod locus;
mod long_read;
mod observation;
mod open_end;

mod revision;
mod short_read;
mod signature;

use crate::genome::{ContigDictionary, GenomicPosition};
use crate::io::alignment::{
    Alignment, ReadSubsample, ReadType, Segment, TileId, Tiles, collect_distinct, find_common_cutoffs,
};
use crate::variant::{Candidate, Junction, SvAllele};
pub use depth::{DepthProfile, DepthRatio};
pub use group::CandidateGroup;
#[cfg(any(fuzzing, test))]
pub use locus::load_completed_tiles;
pub use locus::{AlleleSupport, CandidateEvidence, LocusEvidence, load_locus_tiles};
pub use long_read::chain::ChainedRead;
pub use long_read::clusters::{HaplotypeCluster, IndelCluster, SpanningRead, compute_length_tolerance, get_sort_key};
pub use long_read::junctions::ReadJunction;
pub use observation::{Observation, ReadSupport};

pub use short_read::{HaplotypeLengths, LengthPosterior, LocalDepth, ShortReadSummary, SizeLikelihoods};
pub use signature::{SvSignature, breakpoints_overlap};

/// Reads within this distance of a breakpoint are fetched.
const FLANK: i64 = short_read::SEARCH_RADIUS;
/// With fewer long reads than this in every tile, short reads are more informative.
const MIN_LONG_READS: usize = 4;
/// Assumed where the breakpoints have no reads. A long one understates the precision of depth.
const DEFAULT_FRAGMENT_LENGTH: i64 = 10_000;

fn list_flanking_tiles(allele: &SvAllele, flank: i64) -> impl Iterator<Item = TileId> {
    allele
        .breakpoints
        .into_iter()
        .flat_map(move |breakpoint| TileId::list_covering(breakpoint.contig, breakpoint.get_window(flank)))
}

fn list_breakpoint_tiles(allele: &SvAllele) -> impl Iterator<Item = TileId> {
    list_flanking_tiles(allele, FLANK)
}

/// The tiles needed to score `candidate`: those at its breakpoints, and the depth samples. Never a long SV's whole span.
fn list_candidate_tiles(candidate: &Candidate, contigs: &ContigDictionary) -> impl Iterator<Item = TileId> {
    list_flanking_tiles(&candidate.allele, FLANK + revision::MAX_SHIFT)
        .chain(DepthProfile::list_sample_tiles(&candidate.allele, contigs))
        .chain(DepthRatio::list_tiles(candidate, contigs))
}

/// The further tiles that short reads need.
fn list_context_tiles(candidate: &Candidate) -> impl Iterator<Item = TileId> + use<> {
    short_read::get_context_window(&candidate.allele, revision::MAX_SHIFT)
        .into_iter()
        .flat_map(|window| window.list_tiles())
}

/// True for every member of a group whose pileup has short reads.
fn has_few_long_reads(candidate: &Candidate, tiles: &Tiles) -> bool {
    let start = candidate.allele.breakpoints[0];
    TileId::list_covering(start.contig, start.get_window(1))
        .all(|id| tiles[id].long.count_alignments() < MIN_LONG_READS)
}

/// The reads at the breakpoints of a group of alleles: long reads if there are enough, and otherwise short reads.
pub struct Pileup<'a> {
    /// Sorted by name hash.
    alignments: Vec<&'a Alignment>,
    /// Each long read, chained from its records. Empty for short reads.
    pub reads: Vec<ChainedRead<'a>>,
    pub read_type: ReadType,
    /// The median number of bases in a read or pair.
    fragment_length: i64,
    tiles: &'a Tiles,
    contigs: &'a ContigDictionary,
}

impl<'a> Pileup<'a> {
    pub fn new<'t>(
        alleles: impl Iterator<Item = &'t SvAllele>,
        tiles: &'a Tiles,
        contigs: &'a ContigDictionary,
    ) -> Self {
        let mut tile_ids: Vec<_> = alleles.flat_map(list_breakpoint_tiles).collect();
        tile_ids.sort_unstable();
        tile_ids.dedup();
        let is_short = tile_ids.iter().all(|&id| tiles[id].long.count_alignments() < MIN_LONG_READS)
            && tile_ids.iter().any(|&id| tiles[id].short.count_alignments() > tiles[id].long.count_alignments());
        let read_type = if is_short { ReadType::Short } else { ReadType::Long };
        let mut pileup =
            Self { alignments: Vec::new(), reads: Vec::new(), read_type, fragment_length: 0, tiles, contigs };
        pileup.alignments = collect_distinct(tile_ids.into_iter().map(|id| pileup.get_subsample(id)), [u64::MAX; 2]);
        let lengths = pileup.alignments.iter().map(|record| get_fragment_length(record));
        pileup.fragment_length = compute_median(lengths).unwrap_or(DEFAULT_FRAGMENT_LENGTH).max(1);
        if !is_short {
            let records_by_read = pileup.alignments.chunk_by(|a, b| a.name_hash == b.name_hash);
            pileup.reads = records_by_read.map(|records| ChainedRead::new(records, contigs)).collect();
            long_read::amplicon::mark_primer_ends(&mut pileup.reads);
        }
        pileup
    }

    fn get_subsample(&self, id: TileId) -> &'a ReadSubsample {
        self.tiles[id].get_subsample(self.read_type)
    }

    /// One observation for each read or pair near the breakpoints of `allele`, sorted by name hash.
    pub fn observe_allele(&self, allele: &SvAllele) -> (Vec<Observation>, Option<ShortReadSummary>) {
        let list_subsamples = || list_breakpoint_tiles(allele).map(|id| self.get_subsample(id));
        let mut records = collect_distinct(list_subsamples(), find_common_cutoffs(list_subsamples()));
        if self.read_type == ReadType::Short {
            let is_near = |segment: &Segment, breakpoint: &GenomicPosition| {
                segment.contig == breakpoint.contig
                    && segment.get_interval().distance_to(breakpoint.get_window(FLANK)) == 0
            };
            records.retain(|record| allele.breakpoints.iter().any(|breakpoint| is_near(&record.segment, breakpoint)));
            // Both lists are sorted by name hash.
            let mut read_index = 0;
            let indexed_records = records.into_iter().map(|record| {
                read_index +=
                    self.alignments[read_index..].iter().take_while(|other| other.name_hash < record.name_hash).count();
                (read_index, record)
            });
            let indexed_records: Vec<_> = indexed_records.collect();
            let (observations, summary) =
                short_read::observe_fragments(&indexed_records, allele, self.tiles, self.contigs);
            return (observations, Some(summary));
        }
        records.dedup_by_key(|record| record.name_hash);
        let read_indices = records
            .iter()
            .filter_map(|record| self.reads.binary_search_by_key(&record.name_hash, |read| read.name_hash).ok());
        let mut observations: Vec<_> =
            read_indices.filter_map(|index| Observation::new(index, &self.reads[index], allele)).collect();
        long_read::short_inversion::inspect_inverted_bases(&mut observations, &self.reads, allele, self.tiles);
        (observations, None)
    }

    /// Calls `visit` with each junction of each read.
    fn visit_junctions(&self, mut visit: impl FnMut(&Junction)) {
        let mut visit_read = |read: &ChainedRead| read.junctions.iter().for_each(|found| visit(&found.junction));
        match self.read_type {
            ReadType::Long => self.reads.iter().for_each(visit_read),
            ReadType::Short => {
                self.alignments.iter().for_each(|record| visit_read(&ChainedRead::new(&[record], self.contigs)))
            }
        }
    }

    /// The fraction of the reads or pairs at a point that also cover a second point `length` bases away.
    pub fn compute_spanning_fraction(&self, length: i64) -> f32 {
        let lengths = self.alignments.iter().map(|record| get_fragment_length(record).max(1) as f32);
        lengths.map(|fragment_length| (1.0 - length as f32 / fragment_length).max(0.0)).sum::<f32>()
            / self.alignments.len().max(1) as f32
    }

    /// The records of one read or pair.
    pub fn get_alignments(&self, name_hash: u64) -> &[&'a Alignment] {
        &self.alignments[self.alignments.partition_point(|record| record.name_hash < name_hash)
            ..self.alignments.partition_point(|record| record.name_hash <= name_hash)]
    }

    pub fn measure_depth(&self, allele: &SvAllele) -> Option<DepthProfile> {
        DepthProfile::measure_depth(allele, self.tiles, self.contigs)
    }

    pub fn measure_depth_ratio(&self, candidate: &Candidate) -> Option<DepthRatio> {
        DepthRatio::measure_depth(candidate, self.fragment_length, self.tiles, self.contigs)
    }

    pub fn has_reads(&self, allele: &SvAllele) -> bool {
        list_breakpoint_tiles(allele).any(|id| self.get_subsample(id).count_alignments() > 0)
    }
}

fn get_fragment_length(record: &Alignment) -> i64 {
    record.read_length * if record.mate.is_some() { 2 } else { 1 }
}

/// The upper median; `None` if `values` is empty.
pub fn compute_median<T: Copy + PartialOrd>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values: Vec<_> = values.into_iter().collect();
    let middle = values.len() / 2;
    let compare = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, compare).1)
}

fn compute_mean(values: impl Iterator<Item = f32>) -> Option<f32> {
    let (count, sum) = values.fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    (count > 0).then(|| sum / count as f32)
}
