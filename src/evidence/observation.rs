//! Compares one read with one SV.

use super::long_read::chain::{AlignmentChain, ChainedRead};
use super::signature::{SvSignature, find_best_indel_run, find_best_junction, find_breakpoint_clip};
use crate::genome::{GenomicPosition, Interval};

use crate::variant::{JUNCTION_TOLERANCE, MIN_SIZE_RATIO, SvAllele, SvType, compute_size_ratio};

/// The aligned bases that an informative read needs on each side of a breakpoint.
const MIN_ANCHOR_LENGTH: i64 = 150;
pub(super) const MIN_CLIP_LENGTH: i64 = 100;
/// Shorter clips are adapters or low-quality read ends.
const MIN_OVERHANG: i64 = 150;
const CLIP_TOLERANCE: i64 = 200;
/// Aligners write shorter insertions in full, so clips beside one are no evidence.
const MIN_CLIPPED_INSERTION: i64 = 300;
/// A read across either breakpoint contradicts a longer SV; for a shorter one it must span both.
const MAX_SPANNABLE_LENGTH: i64 = 2_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadSupport {
    /// The read neither supports nor contradicts the SV.
    #[default]
    Uninformative,
    NonAlt,
    /// The read is clipped at a breakpoint.
    Clipped,
    Alt,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    /// The read's index in its pileup.
    pub read_index: usize,
    pub name_hash: u64,
    pub mapq: u8,
    pub reverse: bool,
    pub indel_rate: f32,
    /// The read's numbers of segments and of alignment chains.
    pub segment_count: usize,
    pub chain_count: usize,
    /// Whether the signature comes only from the mate's position.
    pub is_pair_signature: bool,
    pub support: ReadSupport,
    pub signature: Option<SvSignature>,
    /// The read's junction that the SV states. `signature` prefers a run of indels.
    pub junction: Option<SvSignature>,
    /// Whether that junction borders an inserted copy, after which the read returns to the breakpoint.
    pub borders_copy: bool,
    /// Whether the signature matches the SV, even if the mapping quality is 0.
    pub matches: bool,
    /// The size ratio of the best single indel.
    pub single_indel_ratio: f32,
    /// Whether the read crosses each breakpoint.
    pub crosses_breakpoints: [bool; 2],
    /// For a long read, whether it spans the SV with a margin that includes a tandem copy. For a short read, whether
    /// the read itself, and not only its fragment, crosses a breakpoint.
    pub spans_flanks: bool,
    /// The reference interval over which a short read, or its pair if the insert size tells, aligns as the reference.
    pub reference_span: Interval,
    /// Whether that interval ends inside a tandem repeat at the SV, where both alleles give such reads.
    pub is_inside_repeat: bool,
    /// The length of a clip at a breakpoint, or 0.
    pub clip_length: i64,
    /// The bases of a long read beyond each end of this chain, and the chain's reference length.
    pub overhangs: [i64; 2],
    pub length: i64,
}

impl Observation {
    /// `None` if no chain of `read` is near a breakpoint of `allele`.
    pub fn new(read_index: usize, read: &ChainedRead, allele: &SvAllele) -> Option<Self> {
        let junction = find_best_junction(read, allele);
        let is_near = |chain: &AlignmentChain| {
            let extent = Interval::new(chain.start.min(chain.end), chain.start.max(chain.end));
            let is_near_breakpoint = |breakpoint: &GenomicPosition| {
                let window = breakpoint.get_window(JUNCTION_TOLERANCE);
                breakpoint.contig == chain.contig
                    && (extent.distance_to(window) == 0 || chain.find_indels_in(window).next().is_some())
            };
            allele.breakpoints.iter().any(is_near_breakpoint)
        };
        let chains = read.chains.iter().filter(|chain| is_near(chain));
        let observations = chains.map(|chain| Self::from_chain(read_index, read, chain, junction, allele));
        observations.max_by_key(|observation| {
            (observation.support, observation.matches, observation.spans_flanks, observation.mapq)
        })
    }

    fn from_chain(
        read_index: usize,
        read: &ChainedRead,
        chain: &AlignmentChain,
        junction: Option<SvSignature>,
        allele: &SvAllele,
    ) -> Self {
        let (contig, span) = (allele.breakpoints[0].contig, allele.get_span());
        let (run, single_indel_ratio) = find_best_indel_run(chain, allele);
        let run_matches = run.is_some_and(|run| compute_size_ratio(run.size, allele.size) >= MIN_SIZE_RATIO);
        let matches = run_matches || junction.is_some();
        let signature = if run_matches { run } else { junction.or(run) };

        let crosses_breakpoints = allele.breakpoints.map(|breakpoint| {
            chain.spans_window(breakpoint.contig, breakpoint.get_window(0), breakpoint.get_window(MIN_ANCHOR_LENGTH))
        });
        let spans_allele = |margin| {
            allele.breakpoints[1].contig == contig && chain.spans_window(contig, span, span.add_margin(margin))
        };
        let is_spannable = allele.get_length_change().is_some() && span.len() <= MAX_SPANNABLE_LENGTH;
        let is_informative =
            if is_spannable { spans_allele(MIN_ANCHOR_LENGTH) } else { crosses_breakpoints.contains(&true) };
        let clip_length = find_breakpoint_clip(chain, allele, MIN_CLIP_LENGTH, CLIP_TOLERANCE);
        // With a clip much longer than the insertion, the read would have aligned to the other flank.
        let ends_inside = allele.get_length_change() >= Some(MIN_CLIPPED_INSERTION)
            && clip_length > 0
            && clip_length <= allele.size * 13 / 10 + 500;
        let support = match () {
            () if chain.mapq == 0 => ReadSupport::Uninformative,
            () if matches => ReadSupport::Alt,
            () if ends_inside && allele.sv_type == SvType::Insertion => ReadSupport::Clipped,
            () if is_informative && !ends_inside => ReadSupport::NonAlt,
            () => ReadSupport::Uninformative,
        };
        let tandem_copy_margin = if allele.sv_type == SvType::Insertion { allele.size.min(3_000) } else { 0 };
        let borders_copy = allele.get_length_change().is_some()
            && read.junctions.iter().any(|found| found.is_bypassed && allele.states_junction(&found.junction));
        Self {
            read_index,
            name_hash: read.name_hash,
            junction,
            borders_copy,
            mapq: chain.mapq,
            reverse: chain.reverse,
            indel_rate: read.indel_rate,
            segment_count: read.segment_count,
            chain_count: read.chains.len(),
            is_pair_signature: false,
            support,
            signature,
            matches,
            single_indel_ratio,
            crosses_breakpoints,
            spans_flanks: spans_allele(500 + tandem_copy_margin),
            reference_span: Interval::default(),
            is_inside_repeat: false,
            clip_length,
            overhangs: chain.clips,
            length: (chain.end - chain.start).abs(),
        }
    }

    /// The signature of an ALT read's alignment; a mate or a clip gives only approximate breakpoints.
    pub fn get_aligned_signature(&self) -> Option<SvSignature> {
        self.signature.filter(|_| self.support == ReadSupport::Alt && !self.is_pair_signature)
    }

    /// The number of ends of a long read that are clipped by at least `MIN_OVERHANG`.
    pub fn count_clipped_ends(&self) -> usize {
        self.overhangs.iter().filter(|&&bases| bases >= MIN_OVERHANG).count()
    }

    pub fn contradicts_alt(&self) -> bool {
        self.support == ReadSupport::NonAlt && !self.is_inside_repeat
    }

    pub fn supports_alt(&self) -> bool {
        self.support >= ReadSupport::Clipped
    }
}
