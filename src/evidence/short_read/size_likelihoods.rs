//! Likelihoods of alternative sizes of an indel. Short reads seldom contain a whole SV, so called sizes are often
//! wrong.

use super::insert_size::InsertSizeModel;
use super::{MIN_ANCHOR_LENGTH, SUMMARY_RADIUS};
use crate::evidence::ChainedRead;
use crate::genome::{ContigDictionary, GenomicPosition};
use crate::io::alignment::Alignment;
use crate::variant::{MIN_SIZE_RATIO, SvAllele, compute_size_ratio};

/// The alternative sizes, as multiples of the called size.
const SIZE_FACTORS: [f32; 6] = [0.0, 0.4, 0.65, 1.5, 2.0, 3.0];
/// The likelihood floor, so that an outlier pair favors no size. A typical pair has a likelihood of about 0.1.
const OUTLIER_LIKELIHOOD: f32 = 3e-4;

#[derive(Clone, Copy, Default)]
pub struct SizeLikelihoods {
    /// The log-likelihood ratios of the spanning pairs: each alternative size against the called size, and homozygous
    /// against heterozygous.
    pub log_ratios: [f32; SIZE_FACTORS.len()],
    pub homozygous: f32,

    /// Counts of read indels that are smaller than the allele, similar to it, larger, and of the opposite sign.
    pub indel_counts: [usize; 4],
    /// The fraction of nearby reads with a MAPQ of at least 30.
    pub high_mapq_fraction: f32,
}

impl SizeLikelihoods {
    /// `lengths` are the reference lengths of the pairs that span `allele`.
    pub(super) fn new(
        records: &[(usize, &Alignment)],
        lengths: &[i64],
        allele: &SvAllele,
        insert_sizes: InsertSizeModel,
        contigs: &ContigDictionary,
    ) -> Self {
        let is_near = |record: &&Alignment| {
            let start = GenomicPosition { contig: record.segment.contig, offset: record.segment.start };
            allele.breakpoints.iter().any(|breakpoint| breakpoint.distance_to(start) < SUMMARY_RADIUS / 2)
        };
        let nearby_records = records.iter().map(|(_, record)| *record).filter(is_near);
        let high_mapq_fraction = nearby_records.clone().filter(|record| record.segment.mapq >= 30).count() as f32
            / nearby_records.count().max(1) as f32;
        let mut likelihoods = Self { high_mapq_fraction, ..Self::default() };
        let (Some(length_change), span) = (allele.get_length_change(), allele.get_span()) else { return likelihoods };

        let gapped_records =
            records.iter().filter(|(_, record)| !record.indels.is_empty() || !record.sa_segments.is_empty());
        for chain in gapped_records.flat_map(|(_, record)| ChainedRead::new(&[record], contigs).chains) {
            for indel in chain
                .find_indels_in(span.add_margin(SUMMARY_RADIUS / 2))
                .filter(|_| chain.contig == allele.breakpoints[0].contig)
            {
                likelihoods.indel_counts[match indel.length_change * length_change.signum() {
                    ..0 => 3,
                    size if compute_size_ratio(size, allele.size) >= MIN_SIZE_RATIO => 1,
                    size => 2 * usize::from(size > allele.size),
                }] += 1;
            }
        }
        // Under the fallback distribution, every insert size would appear shifted.
        if insert_sizes == InsertSizeModel::UNKNOWN {
            return likelihoods;
        }
        let width = span.len() + 4 * MIN_ANCHOR_LENGTH;
        let compute_fit = |factor: f32| {
            [0.5, 1.0].map(|allele_fraction| {
                compute_log_likelihood(
                    lengths,
                    (length_change as f32 * factor) as i64,
                    allele_fraction,
                    width,
                    insert_sizes,
                )
            })
        };
        let [one_copy, two_copies] = compute_fit(1.0);
        likelihoods.homozygous = two_copies - one_copy;

        likelihoods.log_ratios = SIZE_FACTORS
            .map(compute_fit)
            .map(|[heterozygous, homozygous]| heterozygous.max(homozygous) - one_copy.max(two_copies));
        likelihoods
    }
}

/// The log-likelihood of the `lengths` of pairs that span `width` bases, given an indel of `length_change` in
/// `allele_fraction` of the molecules.
fn compute_log_likelihood(
    lengths: &[i64],
    length_change: i64,
    allele_fraction: f32,
    width: i64,
    insert_sizes: InsertSizeModel,
) -> f32 {
    let mix_alleles = |evaluate: &dyn Fn(i64) -> f32| {
        (1.0 - allele_fraction) * evaluate(0) + allele_fraction * evaluate(length_change)
    };
    // A longer fragment spans `width` from more start positions. A softplus approximates their mean count.
    let start_position_count = mix_alleles(&|length_change| {
        let scaled_excess = 1.6 * (insert_sizes.median - (length_change + width) as f32) / insert_sizes.deviation;
        scaled_excess.max(0.0) + (-scaled_excess.abs()).exp().ln_1p()
    });
    let pair_likelihoods = lengths.iter().map(|length| {
        mix_alleles(&|length_change| (-insert_sizes.get_negative_log_likelihood(length + length_change)).exp())
    });
    pair_likelihoods.map(|likelihood| (likelihood / (start_position_count + 0.1) + OUTLIER_LIKELIHOOD).ln()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outlier_pairs_favor_no_size() {
        let compute_fit = |length_change| {
            compute_log_likelihood(
                &[5_450; 10],
                length_change,
                1.0,
                4_580,
                InsertSizeModel { median: 450.0, deviation: 50.0, is_outward: false },
            )
        };
        assert!((compute_fit(0) - compute_fit(-4_500)).abs() < 0.01);
    }

    #[test]
    fn maximum_likelihood_recovers_size_and_allele_fraction() {
        let insert_sizes = InsertSizeModel { median: 450.0, deviation: 50.0, is_outward: false };
        let lengths =
            |copy_count: i64| (0..30).map(|pair| 400 + pair * 4 - 180 * i64::from(pair % 2 < copy_count)).collect();
        let find_best_fit = |lengths: Vec<i64>| {
            let hypotheses =
                [0, 90, 180, 300].into_iter().flat_map(|length_change| [(length_change, 0.5), (length_change, 1.0)]);
            let compute_fit = |&(length_change, allele_fraction): &(i64, f32)| {
                compute_log_likelihood(&lengths, length_change, allele_fraction, 80, insert_sizes)
            };
            hypotheses.max_by(|a, b| compute_fit(a).total_cmp(&compute_fit(b))).unwrap()
        };
        assert_eq!(
            (find_best_fit(lengths(0)).0, find_best_fit(lengths(1)), find_best_fit(lengths(2))),
            (0, (180, 0.5), (180, 1.0))
        );
    }
}
