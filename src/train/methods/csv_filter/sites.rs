//! The sites that CSV-Filter trains on: true deletions and insertions, and random negative sites.

use std::collections::BTreeMap;

use rand::RngExt;
use rand_distr::Poisson;

use crate::genome::{GenomicPosition, Interval};
use crate::methods::Method;
use crate::methods::csv_filter::CsvFilter;
use crate::random::Rng;
use crate::train::dataset::{DataSplit, TrainingSample};
use crate::train::methods::LabeledSite;
use crate::variant::{LARGE_SV_THRESHOLD, MIN_TRUTH_SV_LENGTH, SvAllele, SvType};

/// The flank of an insertion's window. A negative site nearer to a true SV would have almost that SV's image.
const MIN_NEGATIVE_DISTANCE: i64 = 1024;
/// A negative site is sampled within this distance of its true SV, so that it has read coverage.
const NEGATIVE_SAMPLING_RADIUS: i64 = 1_000_000;
const MAX_SAMPLING_ATTEMPTS: usize = 200;

/// Each true deletion and insertion, and a random negative site for each.
pub fn sample_sites(sample_index: usize, sample: &TrainingSample, rng: &mut Rng) -> Vec<LabeledSite> {
    let contigs = &sample.reads.contigs;
    // The window length is visible in the image. One Poisson rate for all sizes would leak the label, so each
    // power-of-two size bin has one.
    let mut alleles_by_size_bin = BTreeMap::<_, Vec<_>>::new();
    for true_allele in sample.truth.svs.iter().map(|sv| sv.allele) {
        if CsvFilter.supports_allele(&true_allele)
            && true_allele.size >= MIN_TRUTH_SV_LENGTH
            && sample.truth.is_confident(&true_allele, contigs)
        {
            alleles_by_size_bin.entry(true_allele.size.ilog2()).or_default().push(true_allele);
        }
    }
    let mut sites = Vec::new();
    for true_alleles in alleles_by_size_bin.values() {
        let compute_mean = |transform: &dyn Fn(f64) -> f64| {
            true_alleles.iter().map(|allele| transform(allele.size as f64)).sum::<f64>() / true_alleles.len() as f64
        };
        let mean = compute_mean(&|size| size);
        let variance = compute_mean(&|size| (size - mean).powi(2)).max(mean);
        let size_distribution = Poisson::new(2.0 * mean * variance / (mean + variance)).expect("sizes are positive");
        for true_allele in true_alleles {
            let mut attempts = (0..MAX_SAMPLING_ATTEMPTS).map(|_| {
                let size = (rng.sample(size_distribution) as i64).clamp(1, LARGE_SV_THRESHOLD);
                let start = GenomicPosition {
                    offset: true_allele.breakpoints[0].offset
                        + rng.random_range(-NEGATIVE_SAMPLING_RADIUS..NEGATIVE_SAMPLING_RADIUS),
                    ..true_allele.breakpoints[0]
                };
                let end = GenomicPosition {
                    offset: start.offset + if true_allele.sv_type == SvType::Deletion { size } else { 0 },
                    ..start
                };
                SvAllele { sv_type: true_allele.sv_type, breakpoints: [start, end], size }
            });
            let negative = attempts.find(|allele| is_valid_negative(allele, sample));
            let pair = [(*true_allele, true)].into_iter().chain(negative.map(|allele| (allele, false)));
            sites.extend(pair.map(|(allele, is_true)| LabeledSite {
                sample_index,
                allele,
                is_true,
                split: DataSplit::from_allele(&allele, contigs),
            }));
        }
    }
    sites
}

/// Whether `allele` is in the confident regions, and `MIN_NEGATIVE_DISTANCE` or more from every true SV.
fn is_valid_negative(allele: &SvAllele, sample: &TrainingSample) -> bool {
    let (contigs, start) = (&sample.reads.contigs, allele.breakpoints[0]);
    let get_interval = |allele: &SvAllele| Interval::new(allele.breakpoints[0].offset, allele.breakpoints[1].offset);
    let is_distant =
        |sv: &SvAllele| sv.is_junction() || get_interval(sv).distance_to(get_interval(allele)) >= MIN_NEGATIVE_DISTANCE;
    let neighbors = sample.truth.find_starting_in(start.contig, start.get_window(10 * LARGE_SV_THRESHOLD));
    (0..contigs.get_length(start.contig) - allele.size).contains(&start.offset)
        && sample.truth.is_confident(allele, contigs)
        && neighbors.iter().all(|sv| is_distant(&sv.allele))
}
