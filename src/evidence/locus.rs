//! The evidence for every candidate of a locus, which all methods share.

use std::borrow::Cow;

use anyhow::Result;

use super::group::CandidateGroup;
use super::junction_support::{has_clear_junction, has_unchanged_copy_number};
use super::long_read::clusters::compute_length_tolerance;
use super::long_read::short_inversion::get_inversion_window;
use super::open_end::complete_candidate;
use super::revision::MAX_SHIFT;
use super::short_read::measure_repeat_context;
use super::{
    DepthProfile, DepthRatio, Observation, Pileup, ReadSupport, ShortReadSummary, breakpoints_overlap, compute_median,
    has_few_long_reads, list_candidate_tiles, list_context_tiles,
};
use crate::genome::ContigDictionary;
use crate::io::alignment::{AlignmentFile, ReadType, Tiles, Window};
use crate::variant::{Candidate, DEFAULT_MIN_AF, SvAllele, UnscoredReason};

/// Fewer reads than this may agree on an indel by chance.
const MIN_UNCLIPPED_READS: usize = 5;
/// For long and for short reads.
const MIN_DEPTH_ONLY_LENGTHS: [i64; 2] = [5_000, 1_000];

/// Loads every tile that `LocusEvidence::collect_from` reads for these loci, and those of `windows` in detail.
pub fn load_locus_tiles(
    loci: &[Vec<Candidate>],
    windows: &[Window],
    files: &[AlignmentFile],
    contigs: &ContigDictionary,
) -> Result<Tiles> {
    let alleles = || loci.iter().flatten().map(|candidate| &candidate.allele);
    let tile_ids = loci.iter().flatten().flat_map(|candidate| list_candidate_tiles(candidate, contigs));
    // With short reads, this avoids decompressing the same blocks again in the second pass.
    let is_paired = files.iter().any(AlignmentFile::has_paired_reads);
    let context_ids = loci.iter().flatten().filter(|_| is_paired).flat_map(list_context_tiles);
    let mut tiles =
        Tiles::new(tile_ids.chain(context_ids).chain(windows.iter().flat_map(Window::list_tiles)), !windows.is_empty())
            .request_excerpts(alleles().filter_map(get_inversion_window))
            .load_alignments(files, contigs)?;
    load_completed_tiles(&mut tiles, loci.iter().flatten(), files, contigs)?;
    let breakends = loci.iter().flatten().filter(|candidate| candidate.is_breakend);
    tiles.cache_tiles(breakends.flat_map(|candidate| list_candidate_tiles(candidate, contigs)), files);
    Ok(tiles)
}

/// The second pass of `load_locus_tiles`: only the reads give their type, and the other breakpoint of an open-ended allele.
pub fn load_completed_tiles<'a>(
    tiles: &mut Tiles,
    candidates: impl Iterator<Item = &'a Candidate> + Clone,
    files: &[AlignmentFile],
    contigs: &ContigDictionary,
) -> Result<()> {
    let open_ended = candidates.clone().filter(|candidate| candidate.open_end.is_some());
    let completed: Vec<_> = open_ended.map(|candidate| complete_candidate(candidate, tiles, contigs)).collect();
    let completed_ids = completed
        .iter()
        .flat_map(|candidate| list_candidate_tiles(candidate, contigs).chain(list_context_tiles(candidate)));
    let context_ids: Vec<_> =
        candidates.filter(|candidate| has_few_long_reads(candidate, tiles)).flat_map(list_context_tiles).collect();
    tiles.load_missing(completed_ids.chain(context_ids), files, contigs)
}

pub struct LocusEvidence<'a> {
    pub candidates: &'a [Candidate],
    pub tiles: &'a Tiles,
    /// For each candidate, its read counts, or the reason why it cannot be scored.
    pub supports: Vec<Result<AlleleSupport, UnscoredReason>>,
    /// Each candidate is in at most one.
    pub groups: Vec<CandidateGroup<'a>>,
}

impl<'a> LocusEvidence<'a> {
    pub fn collect_from(candidates: &'a [Candidate], tiles: &'a Tiles, contigs: &'a ContigDictionary) -> Self {
        let (separate, joint): (Vec<_>, Vec<_>) =
            (0..candidates.len()).partition(|&index| candidates[index].is_evaluated_alone());
        let members = joint.iter().map(|&index| Cow::Borrowed(&candidates[index])).collect();
        let mut groups = CandidateGroup::new(joint, members, tiles, contigs).split_at_neighbors(tiles, contigs);
        groups.extend(separate.into_iter().map(|index| {
            let member = complete_candidate(&candidates[index], tiles, contigs);
            CandidateGroup::new(vec![index], vec![Cow::Owned(member)], tiles, contigs)
        }));
        let mut supports = vec![Err(UnscoredReason::NoInformativeReads); candidates.len()];
        for group in &groups {
            for (&index, member) in group.candidate_indices.iter().zip(&group.members) {
                supports[index] = member.summarize_support(group, &candidates[index].allele);
            }
        }
        Self { candidates, tiles, supports, groups }
    }
}

/// One sample's read counts for one candidate, and the tests that scoring applies after the network.
#[derive(Clone, Copy, Debug, Default)]
pub struct AlleleSupport {
    /// The allele that was scored, if the reads show another type or size than the record at its junction.
    pub revised_allele: Option<SvAllele>,
    /// As in `CandidateGroup`.
    pub exact_offset: Option<i64>,
    pub has_clear_junction: bool,
    pub alt_read_count: u32,
    /// The ALT reads that have an SV signature, and are not only clipped at a breakpoint.
    pub signature_read_count: u32,
    pub non_alt_read_count: u32,
    /// Whether short reads could not tell the allele from others of its tandem repeat.
    pub is_inside_repeat: bool,
    /// Whether depth inside the event could be compared with its flanks.
    pub has_depth: bool,
    pub has_significant_depth_change: bool,
    /// The log-odds from a change of depth that has the allele's extent; 0 if there is none, or the allele is short.
    pub bounded_depth_log_odds: f32,
    pub has_unchanged_copy_number: bool,
    /// For a record that claims only a change of depth, its log-odds from depth; 0 if depth could not be measured.
    pub depth_log_odds: Option<f32>,
    /// Whether most reads are mismapped from a paralog, and the remaining reads support the allele.
    pub has_unclipped_support: bool,
    /// The log Bayes factor that a haplotype has the allele's length, from short reads; 0 if it was not estimated.
    pub length_log_odds: f32,
    pub read_type: ReadType,
    /// The expected deviation of this SV's length in a long read; 0 for short reads.
    pub length_tolerance: i64,
}

/// A candidate with one observation for each read at its breakpoints.
pub struct CandidateEvidence<'a> {
    pub candidate: Cow<'a, Candidate>,
    pub observations: Vec<Observation>,
    pub short_read_summary: Option<ShortReadSummary>,
    pub depth: Option<DepthProfile>,
    pub depth_ratio: Option<DepthRatio>,
    /// The median over the reads.
    pub indel_rate: f32,
}

impl<'a> CandidateEvidence<'a> {
    pub(super) fn new(candidate: Cow<'a, Candidate>, pileup: &Pileup) -> Self {
        let (mut observations, mut short_read_summary) = pileup.observe_allele(&candidate.allele);
        if let Some(summary) = &mut short_read_summary {
            measure_repeat_context(&mut observations, summary, &candidate, pileup.tiles);
        }
        let indel_rate = compute_median(observations.iter().map(|read| read.indel_rate)).unwrap_or_default();
        // A breakend states no change of copy number.
        let depth = (!candidate.is_breakend).then(|| pileup.measure_depth(&candidate.allele)).flatten();
        Self {
            depth,
            depth_ratio: pileup.measure_depth_ratio(&candidate),
            candidate,
            observations,
            short_read_summary,
            indel_rate,
        }
    }

    pub fn get_allele(&self) -> &SvAllele {
        &self.candidate.allele
    }

    pub fn is_inside_repeat(&self) -> bool {
        self.observations.iter().any(|read| read.is_inside_repeat)
    }

    pub fn has_alt_signature(&self) -> bool {
        self.select_by_support(ReadSupport::Alt).next().is_some()
    }

    pub fn select_by_support(&self, support: ReadSupport) -> impl Iterator<Item = &Observation> + Clone {
        self.observations.iter().filter(move |read| read.support == support)
    }

    /// Whether the signatures of `self` and `other` overlap in most of the reads that match both.
    pub fn has_same_signature(&self, other: &Self, read_indices: impl Iterator<Item = usize>) -> bool {
        let get_signature = |evidence: &Self, read_index: usize| {
            evidence.find_observation(read_index).filter(|observation| observation.matches)?.signature
        };
        let pairs = read_indices.filter_map(|index| get_signature(self, index).zip(get_signature(other, index)));
        pairs.map(|(a, b)| if breakpoints_overlap(a.breakpoints, b.breakpoints) { 1 } else { -1 }).sum::<i32>() > 0
    }

    pub fn find_observation(&self, read_index: usize) -> Option<&Observation> {
        let index = self.observations.binary_search_by_key(&read_index, |read| read.read_index).ok()?;
        Some(&self.observations[index])
    }

    fn summarize_support(&self, group: &CandidateGroup, declared: &SvAllele) -> Result<AlleleSupport, UnscoredReason> {
        let (allele, pileup) = (self.get_allele(), &group.pileup);
        let is_revised = allele.sv_type != declared.sv_type || (allele.size - declared.size).abs() > MAX_SHIFT;
        let alt_read_count = self.observations.iter().filter(|read| read.supports_alt()).count() as u32;
        let non_alt_read_count = self.observations.iter().filter(|read| read.contradicts_alt()).count() as u32;
        // Both imprecise breakpoints of a homozygous deletion may lie where there are no reads.
        if alt_read_count + non_alt_read_count == 0 && self.depth.is_none() && self.depth_ratio.is_none() {
            return Err(match pileup.has_reads(allele) {
                true => UnscoredReason::NoInformativeReads,
                false => UnscoredReason::NoReads,
            });
        }
        let haplotype_lengths = self.short_read_summary.and_then(|summary| summary.haplotype_lengths);
        Ok(AlleleSupport {
            revised_allele: is_revised.then_some(*allele),
            exact_offset: group.exact_offset,
            has_clear_junction: has_clear_junction(self),
            alt_read_count,
            signature_read_count: self.select_by_support(ReadSupport::Alt).count() as u32,
            non_alt_read_count,
            is_inside_repeat: self.is_inside_repeat(),
            has_depth: self.depth.is_some(),
            has_significant_depth_change: self.has_significant_depth_change(),
            bounded_depth_log_odds: (self
                .get_long_event_depth()
                .and_then(|depth| depth.compute_bounded_log_odds(allele)))
            .unwrap_or(0.0),
            has_unchanged_copy_number: has_unchanged_copy_number(self),
            depth_log_odds: self.candidate.claims_only_depth().then(|| {
                // Half of the DNA, or less where rare alleles are expected.
                let min_fraction = (self.candidate.min_af / DEFAULT_MIN_AF / 2.0).clamp(0.2, 0.5);
                self.depth_ratio.map_or(0.0, |depth| depth.compute_log_odds(allele, min_fraction))
            }),
            has_unclipped_support: self.has_unclipped_support(),
            length_log_odds: haplotype_lengths.map_or(0.0, |lengths| lengths.from_pairs_and_depth.presence_log_odds),
            read_type: pileup.read_type,
            length_tolerance: match pileup.read_type {
                ReadType::Long => compute_length_tolerance(allele.size, self.indel_rate),
                ReadType::Short => 0,
            },
        })
    }

    /// A short event that changes depth also has junction reads, unless it is a misstated part of a tandem repeat.
    fn get_long_event_depth(&self) -> Option<DepthRatio> {
        let min_length = MIN_DEPTH_ONLY_LENGTHS[usize::from(self.short_read_summary.is_some())];
        self.depth_ratio.filter(|_| self.get_allele().size >= min_length)
    }

    pub fn has_significant_depth_change(&self) -> bool {
        self.get_long_event_depth().is_some_and(|depth| depth.has_significant_change(self.get_allele()))
    }

    /// Reads from a paralog that the reference lacks are clipped at both ends of the copy.
    fn has_unclipped_support(&self) -> bool {
        let informative = self.observations.iter().filter(|read| read.support != ReadSupport::Uninformative);
        let [unclipped, clipped] =
            [0, 2].map(|end_count| informative.clone().filter(move |read| read.count_clipped_ends() == end_count));
        let is_alt = |read: &&Observation| read.support == ReadSupport::Alt && read.single_indel_ratio >= 0.85;
        let (alt_count, unclipped_count) = (unclipped.clone().filter(is_alt).count(), unclipped.count());
        clipped.count() > unclipped_count && alt_count >= MIN_UNCLIPPED_READS.max(unclipped_count * 2 / 5)
    }
}
