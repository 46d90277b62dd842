//! Detects a short inversion in reads that were aligned straight through it, as mismatches and small indels.

use crate::evidence::{ChainedRead, Observation, ReadSupport, SvSignature};
use crate::genome::{KmerSet, reverse_complement};
use crate::io::alignment::{Tiles, Window};
use crate::variant::{MIN_SV_SIZE, ORIENTATIONS, SvAllele};

/// Aligners split a read at a longer inversion.
const MAX_UNSPLIT_LENGTH: i64 = 500;
/// An alignment of unrelated sequences has at least this many indels per base.
const UNRELATED_INDEL_RATE: f32 = 0.05;

/// The bases that `allele` inverts, if aligners may not split reads there.
pub fn get_inversion_window(allele: &SvAllele) -> Option<Window> {
    (allele.is_inverted() && (MIN_SV_SIZE..=MAX_UNSPLIT_LENGTH).contains(&allele.get_span().len()))
        .then(|| Window { contig: allele.breakpoints[0].contig, interval: allele.get_span() })
}

/// Corrects the observations of reads that appear to contradict `allele`, from their bases inside it.
pub fn inspect_inverted_bases(
    observations: &mut [Observation],
    reads: &[ChainedRead],
    allele: &SvAllele,
    tiles: &Tiles,
) {
    let Some(window) = get_inversion_window(allele) else { return };
    let has_split_reads = observations.iter().any(|observation| observation.support == ReadSupport::Alt);
    let strands = tiles
        .get_reference_bases(&window)
        .map(|bases| [KmerSet::from_bases(&bases), KmerSet::from_bases(&reverse_complement(&bases))]);
    let (mut undecided, mut unrelated_count) = (Vec::new(), 0);
    for observation in observations.iter_mut().filter(|observation| observation.support == ReadSupport::NonAlt) {
        let Some(excerpt) = reads[observation.read_index].find_excerpt(&window) else { continue };
        let shared_counts = strands.as_ref().zip(excerpt.bases.as_ref()).map(|(strands, bases)| {
            let kmers = KmerSet::from_bases(bases);
            strands.each_ref().map(|strand| strand.count_shared(&kmers))
        });
        match shared_counts {
            Some([forward, inverted]) if inverted > 2 * forward + 3 => mark_inverted(observation, allele),
            Some([forward, inverted]) if forward > 2 * inverted + 3 => {}
            _ => {
                // If some reads are split here, the others are suspect only with far more indels than elsewhere.
                let min_rate =
                    UNRELATED_INDEL_RATE.max(if has_split_reads { 2.0 * observation.indel_rate } else { 0.0 });
                unrelated_count += usize::from(excerpt.indel_count as f32 >= min_rate * window.interval.len() as f32);
                undecided.push(observation);
            }
        }
    }
    // One read's indel count is too noisy to decide on.
    if 4 * unrelated_count >= undecided.len() {
        undecided.into_iter().for_each(|observation| observation.support = ReadSupport::Uninformative);
    }
}

fn mark_inverted(observation: &mut Observation, allele: &SvAllele) {
    let signature = SvSignature {
        breakpoints: allele.breakpoints.map(|breakpoint| breakpoint.offset),
        size: allele.size,
        inserted_length: 0,
        indel_count: 1,
        // As in a read that was split at the inversion.
        split: true,
        anchor: observation.length / 2,
        mapq: observation.mapq,
        orientations: ORIENTATIONS.map(|sides| allele.allows_orientation(sides)),
    };
    *observation = Observation {
        support: ReadSupport::Alt,
        matches: true,
        signature: Some(signature),
        junction: Some(signature),
        ..*observation
    };
}
