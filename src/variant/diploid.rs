//! The SVs on a sample's two haplotypes, and the errors of each subset of candidate alleles against them. A subset is a
//! bit mask over allele indices.

use crate::variant::{MIN_TRUTH_SV_LENGTH, SvAllele, compute_size_ratio};

/// SVs with at least this size ratio are one allele.
const SAME_ALLELE_SIZE_RATIO: f32 = 0.95;

#[derive(Clone, Copy, PartialEq)]
pub struct PhasedSv {
    pub allele: SvAllele,
    pub haplotypes: [bool; 2],
}

/// Separately called haplotypes give a homozygous SV twice, with slightly different representations. `svs` must be
/// sorted by position.
pub fn merge_homozygous_pairs(svs: &mut Vec<PhasedSv>) {
    for index in 0..svs.len() {
        let PhasedSv { allele, haplotypes } = svs[index];
        let mut nearby_svs = svs[index + 1..]
            .iter_mut()
            .take_while(|sv| sv.allele.breakpoints[0].distance_to(allele.breakpoints[0]) <= 200);
        let duplicate = nearby_svs.find(|sv| {
            haplotypes[0] != haplotypes[1]
                && sv.haplotypes == haplotypes.map(|present| !present)
                && sv.allele.matches_allele(&allele)
                && compute_size_ratio(sv.allele.size, allele.size) >= SAME_ALLELE_SIZE_RATIO
        });
        if let Some(duplicate) = duplicate {
            duplicate.haplotypes = [false; 2];
            svs[index].haplotypes = [true; 2];
        }
    }
    svs.retain(|sv| sv.haplotypes.contains(&true));
}

/// A value for each subset, computed by `add` from that of the subset without its last element.
pub fn fold_subsets<T: Copy>(element_count: usize, empty: T, mut add: impl FnMut(T, usize, usize) -> T) -> Vec<T> {
    let mut values = Vec::with_capacity(1 << element_count);
    values.push(empty);
    for index in 0..element_count {
        for prefix_subset in 0..1 << index {
            values.push(add(values[prefix_subset], prefix_subset, index));
        }
    }
    values
}

/// All subsets of a few insertions and deletions.
pub struct AlleleSubsets<'a> {
    alleles: &'a [SvAllele],
    /// Each subset's net length change; `None` if it contains duplicate alleles.
    length_changes: Vec<Option<i64>>,
}

impl<'a> AlleleSubsets<'a> {
    pub fn new(alleles: &'a [SvAllele]) -> Self {
        let are_duplicates = |a: &SvAllele, b: &SvAllele| {
            a.is_similar_to(b) && compute_size_ratio(a.size, b.size) >= SAME_ALLELE_SIZE_RATIO
        };
        let get_duplicate_mask = |allele| {
            (0..alleles.len())
                .filter(|&allele_index| are_duplicates(allele, &alleles[allele_index]))
                .map(|allele_index| 1 << allele_index)
                .sum()
        };
        let duplicate_masks: Vec<usize> = alleles.iter().map(get_duplicate_mask).collect();
        let length_changes = fold_subsets(alleles.len(), Some(0), |sum, prefix_subset, allele_index| {
            Some(
                sum.filter(|_| prefix_subset & duplicate_masks[allele_index] == 0)?
                    + alleles[allele_index].get_length_change()?,
            )
        });
        Self { alleles, length_changes }
    }

    /// For each subset, its false positive and false negative counts. Alleles and `svs` are paired greedily by size
    /// ratio.
    pub fn count_false_and_missed(&self, svs: &[PhasedSv]) -> Vec<[u8; 2]> {
        let (alleles, svs) = (self.alleles, &svs[..svs.len().min(usize::BITS as usize)]);
        let pairs =
            (0..alleles.len()).flat_map(|allele_index| (0..svs.len()).map(move |sv_index| (allele_index, sv_index)));
        let mut pairs: Vec<_> = pairs
            .filter(|&(allele_index, sv_index)| alleles[allele_index].is_similar_to(&svs[sv_index].allele))
            .collect();
        let get_size_ratio = |&(allele_index, sv_index): &(usize, usize)| {
            compute_size_ratio(alleles[allele_index].size, svs[sv_index].allele.size)
        };
        pairs.sort_by(|a, b| get_size_ratio(b).total_cmp(&get_size_ratio(a)));
        let counted_mask: usize = (0..alleles.len())
            .filter(|&allele_index| alleles[allele_index].size >= MIN_TRUTH_SV_LENGTH)
            .map(|allele_index| 1 << allele_index)
            .sum();

        // Branchless, since there may be hundreds of subsets.
        let mut unpaired: Vec<_> = (0..self.length_changes.len()).map(|subset| (subset, usize::MAX)).collect();
        for (allele_index, sv_index) in pairs {
            for (allele_mask, sv_mask) in &mut unpaired {
                let is_paired = *allele_mask >> allele_index & *sv_mask >> sv_index & 1;
                (*allele_mask, *sv_mask) = (*allele_mask ^ is_paired << allele_index, *sv_mask ^ is_paired << sv_index);
            }
        }
        let count_unpaired = |(allele_mask, sv_mask): (usize, usize)| {
            [(allele_mask & counted_mask).count_ones(), svs.len() as u32 - sv_mask.count_zeros()]
        };
        unpaired.into_iter().map(|masks| count_unpaired(masks).map(|errors| errors as u8)).collect()
    }

    /// For each subset, whether its alleles sum to the net length changes of both haplotypes, with no SV unused.
    pub fn find_haplotype_matches(&self, svs: &[PhasedSv]) -> Vec<bool> {
        let is_close = |sum: i64, net_change: i64| (sum - net_change).abs() <= 10.max(net_change.abs() / 20);
        let net_changes = [0, 1].map(|haplotype| {
            svs.iter().filter(|sv| sv.haplotypes[haplotype]).filter_map(|sv| sv.allele.get_length_change()).sum::<i64>()
        });
        let list_matching_subsets = |net_change: i64| match net_change {
            0 => vec![0],
            _ => (1..self.length_changes.len())
                .filter(|&subset| self.length_changes[subset].is_some_and(|sum| is_close(sum, net_change)))
                .collect(),
        };
        let mut is_match = vec![false; self.length_changes.len()];
        let [first, second] = if is_close(net_changes[0], net_changes[1]) { [net_changes[0], 0] } else { net_changes }
            .map(list_matching_subsets);
        for subset in first.iter().flat_map(|first| second.iter().map(move |second| first | second)) {
            is_match[subset] = subset > 0;
        }
        for allele_index in
            (0..self.alleles.len()).filter(|&allele_index| self.alleles[allele_index].size < MIN_TRUTH_SV_LENGTH)
        {
            (0..is_match.len()).for_each(|subset| is_match[subset | 1 << allele_index] |= is_match[subset]);
        }
        is_match.iter().zip(&self.length_changes).map(|(is_match, sum)| *is_match && sum.is_some()).collect()
    }

    /// For each subset, its error count: 0 if it matches both haplotypes' net length changes, in any representation.
    pub fn count_errors(&self, svs: &[PhasedSv]) -> impl Iterator<Item = u8> + use<> {
        let outcomes = self.count_false_and_missed(svs).into_iter().zip(self.find_haplotype_matches(svs));
        outcomes.map(
            |([false_count, missed_count], matches_haplotypes)| {
                if matches_haplotypes { 0 } else { false_count + missed_count }
            },
        )
    }

    /// For each subset, the minimum absolute difference between `net_change` and the sum of any of its subsets.
    pub fn compute_length_residuals(&self, net_change: i64) -> Vec<i64> {
        let mut residuals: Vec<_> =
            self.length_changes.iter().map(|sum| sum.map_or(i64::MAX, |sum| (sum - net_change).abs())).collect();
        for allele_index in 0..self.alleles.len() {
            (0..residuals.len()).for_each(|subset| {
                residuals[subset | 1 << allele_index] = residuals[subset | 1 << allele_index].min(residuals[subset])
            });
        }
        residuals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_errors(alleles: &[(i64, i64)], svs: &[(i64, i64, [bool; 2])]) -> Vec<u8> {
        let alleles: Vec<_> =
            alleles.iter().map(|&(offset, length_change)| SvAllele::from_indel(0, offset, length_change)).collect();
        let sv = |&(offset, length_change, haplotypes)| PhasedSv {
            allele: SvAllele::from_indel(0, offset, length_change),
            haplotypes,
        };
        AlleleSubsets::new(&alleles).count_errors(&svs.iter().map(sv).collect::<Vec<_>>()).collect()
    }

    #[test]
    fn sv_matches_one_allele_of_its_type() {
        assert_eq!(
            count_errors(&[(900, 80), (900, 130), (900, -90)], &[(1000, 100, [true; 2])]),
            [1, 0, 0, 1, 2, 1, 1, 2]
        );
    }

    #[test]
    fn sv_matches_the_allele_closest_in_size() {
        let svs = [(1000, -56, [true, false]), (1000, -84, [false, true])];
        assert_eq!(count_errors(&[(1000, -70), (1000, -56)], &svs), [2, 1, 1, 0]);
    }

    #[test]
    fn fragments_match_only_if_both_haplotype_sums_match() {
        let errors = count_errors(
            &[(1000, 90), (1200, 112), (1000, -300)],
            &[(1100, 200, [true, false]), (900, -300, [false, true])],
        );
        assert_eq!((errors[0b011], errors[0b111]), (4, 0));
    }

    #[test]
    fn duplicate_alleles_are_not_summed() {
        assert_eq!(count_errors(&[(1000, 100), (1010, 101)], &[(1000, 200, [true; 2])]), [1, 2, 2, 3]);
    }

    #[test]
    fn allele_below_min_truth_length_is_never_false() {
        assert_eq!(count_errors(&[(1000, 35)], &[]), [0, 0]);
    }
}
