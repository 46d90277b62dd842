//! One-to-one matching of calls to truth alleles, in descending order of score.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indicatif::ProgressBar;

use super::allele::{Breakend, EvalAllele};
use crate::genome::Interval;
use crate::variant::{DeclaredSvType, MAX_DISTANCE, MIN_SIZE_RATIO, compute_size_ratio};

/// truvari widens each of two breakends by 100 bases, and requires an overlap.
const BREAKEND_DISTANCE_LIMIT: i64 = 200;

/// Higher is better: the bits of a non-negative score, then the distances between the starts and between the ends.
type MatchRank = (u64, Reverse<[i64; 2]>);

/// Returns the index of each truth allele's call. Both slices must be sorted by start.
///
/// The result equals that of sorting all pairs by rank and taking them greedily, but no pair is stored. A chain
/// follows each allele to its best unmatched partner until two alleles select each other; greedy matching must take
/// that pair. Each allele enters the chain once.
pub fn match_alleles(
    truth: &[EvalAllele],
    calls: &[EvalAllele],
    dup_to_ins: bool,
    progress: &ProgressBar,
) -> Vec<Option<usize>> {
    let mut sets = [truth, calls].map(AlleleSet::new);
    let mut chain = Vec::new();
    for truth_index in progress.wrap_iter(0..truth.len()) {
        chain.extend(sets[0].partners[truth_index].is_none().then_some(truth_index));
        while let Some(&index) = chain.last() {
            // The chain alternates between truth alleles and calls.
            let (side, other_side) = ((chain.len() - 1) % 2, chain.len() % 2);
            match sets[other_side].find_best_match(&sets[side].alleles[index], dup_to_ins) {
                Some(partner) if chain.ends_with(&[partner, index]) => {
                    sets[side].partners[index] = Some(partner);
                    sets[other_side].partners[partner] = Some(index);
                    chain.truncate(chain.len() - 2);
                }
                Some(partner) => chain.push(partner),
                None => chain.truncate(chain.len() - 1),
            }
        }
    }
    let [truth_set, _] = sets;
    truth_set.partners
}

/// The alleles of one file.
struct AlleleSet<'a> {
    alleles: &'a [EvalAllele],
    /// Indices in order of start, by contig and by the power of two that bounds the interval's length. So one long
    /// interval does not widen the search among short ones.
    bins: BTreeMap<(usize, u64), Vec<usize>>,
    partners: Vec<Option<usize>>,
}

impl<'a> AlleleSet<'a> {
    fn new(alleles: &'a [EvalAllele]) -> Self {
        let mut bins = BTreeMap::<_, Vec<_>>::new();
        for (index, allele) in alleles.iter().enumerate() {
            let max_length = allele.interval.len().unsigned_abs().next_power_of_two();
            bins.entry((allele.contig, max_length)).or_default().push(index);
        }
        Self { alleles, bins, partners: vec![None; alleles.len()] }
    }

    /// The best unmatched allele for `query`. Among equal ranks it is the last, as in truvari.
    fn find_best_match(&self, query: &EvalAllele, dup_to_ins: bool) -> Option<usize> {
        let window = query.interval.add_margin(MAX_DISTANCE);
        let bins = self.bins.range((query.contig, 0)..=(query.contig, u64::MAX));
        let nearby = bins.flat_map(|(&(_, max_length), indices)| {
            let count_before = |offset| indices.partition_point(|&index| self.alleles[index].interval.start < offset);
            &indices[count_before(window.start - max_length as i64)..count_before(window.end)]
        });
        let unmatched = nearby.filter(|&&index| self.partners[index].is_none());
        let ranked = unmatched.filter_map(|&index| Some((rank_match(query, &self.alleles[index], dup_to_ins)?, index)));
        ranked.max().map(|(_, index)| index)
    }
}

/// `None` if the alleles do not match. It is symmetric, without which the chain could cycle.
fn rank_match(a: &EvalAllele, b: &EvalAllele, dup_to_ins: bool) -> Option<MatchRank> {
    if a.sv_type == DeclaredSvType::Bnd || b.sv_type == DeclaredSvType::Bnd {
        let pairs = a.breakends.iter().flat_map(|first| b.breakends.iter().map(move |second| (first, second)));
        return pairs.filter_map(|(first, second)| rank_breakend_match(first, second)).max();
    }
    let get_type = |allele: &EvalAllele| match allele.sv_type {
        DeclaredSvType::Dup if dup_to_ins => DeclaredSvType::Ins,
        sv_type => sv_type,
    };
    let is_match = get_type(a) == get_type(b)
        && a.interval.add_margin(MAX_DISTANCE).overlaps_interval(b.interval)
        && compute_size_ratio(a.size, b.size) >= MIN_SIZE_RATIO;
    is_match.then(|| {
        let size_ratio = a.size.min(b.size) as f64 / a.size.max(b.size) as f64;
        let score = (size_ratio + compute_reciprocal_overlap(a, b)) / 3.0 * 100.0;
        let distances = [a.interval.start - b.interval.start, a.interval.end - b.interval.end].map(i64::abs);
        (score.to_bits(), Reverse(distances))
    })
}

fn rank_breakend_match(a: &Breakend, b: &Breakend) -> Option<MatchRank> {
    let distances = [0, 1].map(|end| a.positions[end].distance_to(b.positions[end]));
    (a.sides == b.sides && distances.iter().all(|&distance| distance < BREAKEND_DISTANCE_LIMIT)).then(|| {
        let mean_distance = (distances[0] + distances[1]) as f64 / 2.0;
        (((1.0 - mean_distance / BREAKEND_DISTANCE_LIMIT as f64) * 100.0).to_bits(), Reverse(distances))
    })
}

/// An insertion is widened to its length.
fn compute_reciprocal_overlap(a: &EvalAllele, b: &EvalAllele) -> f64 {
    let [a, b]: [Interval; 2] = [a, b].map(|allele| {
        allele.interval.add_margin(if allele.sv_type == DeclaredSvType::Ins { allele.size / 2 } else { 0 })
    });
    a.compute_overlap(b) as f64 / a.len().max(b.len()).max(1) as f64
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn chain_matching_equals_greedy_matching_of_sorted_pairs() {
        let mut rng = <rand::rngs::Xoshiro256PlusPlus as rand::SeedableRng>::seed_from_u64(1);
        let [truth, calls] = [300, 400].map(|count| {
            // Coarse coordinates make many ranks equal.
            let alleles = (0..count).map(|index| {
                let (start, size) = (index / 20 * 300, rng.random_range(1..30) * 50);
                EvalAllele {
                    sv_type: DeclaredSvType::Del,
                    contig: 0,
                    interval: Interval::new(start, start + size + 1),
                    size,
                    breakends: Vec::new(),
                    copy_count: 1,
                    unscored_reason: None,
                }
            });
            alleles.collect::<Vec<_>>()
        });
        let pairs = (0..truth.len()).flat_map(|truth_index| (0..calls.len()).map(move |index| (truth_index, index)));
        let mut ranked: Vec<_> =
            pairs.filter_map(|pair| Some((rank_match(&truth[pair.0], &calls[pair.1], false)?, pair))).collect();
        ranked.sort();
        let mut expected = vec![None; truth.len()];
        for (_, (truth_index, call_index)) in ranked.into_iter().rev() {
            if expected[truth_index].is_none() && !expected.contains(&Some(call_index)) {
                expected[truth_index] = Some(call_index);
            }
        }
        assert!(expected.iter().flatten().count() > 200);
        assert_eq!(match_alleles(&truth, &calls, false, &ProgressBar::hidden()), expected);
    }
}
