//! The name and column of each feature. To add one, add its name and its value at the same index of a group, or add
//! a group here. Stored models are matched to the columns by name, and give a new feature weights of 0.

use std::ops::Range;

use super::{FeatureContext, coverage, hypotheses, lengths, locus, read, support};

/// A prefix, the names that follow it, and a function that appends one value for each name.
type FeatureGroup = (&'static str, &'static [&'static str], fn(&FeatureContext, &mut Vec<f32>));

pub(super) const FEATURE_GROUPS: &[FeatureGroup] = &[
    ("depth", &coverage::DEPTH_NAMES, |context, out| out.extend(context.encode_depth())),
    ("allele", &support::ALLELE_NAMES, |context, out| out.extend(context.encode_allele())),
    ("read_count", &support::READ_COUNT_NAMES, |context, out| out.extend(context.encode_read_counts())),
    ("alt_read", &support::ALT_READ_NAMES, |context, out| out.extend(context.encode_alt_reads())),
    ("length_split", &support::LENGTH_SPLIT_NAMES, |context, out| out.extend(context.encode_size_split())),
    ("length_spread", &support::LENGTH_SPREAD_NAMES, |context, out| out.extend(context.encode_size_spread())),
    ("short_read", &coverage::SHORT_READ_NAMES, |context, out| out.extend(context.encode_short_reads())),
    ("haplotype", &locus::HAPLOTYPE_NAMES, |context, out| out.extend(context.encode_haplotypes())),
    ("assignment", &locus::ASSIGNMENT_NAMES, |context, out| out.extend(context.encode_assignment_margins())),
    ("rank", &locus::RANK_NAMES, |context, out| out.extend(context.encode_rank())),
    ("local_depth", &coverage::LOCAL_DEPTH_NAMES, |context, out| out.extend(context.encode_local_depth())),
    ("flank_depth", &coverage::FLANK_DEPTH_NAMES, |context, out| out.extend(context.encode_flank_depth())),
    ("insert_size", &coverage::INSERT_SIZE_NAMES, |context, out| out.extend(context.encode_size_likelihoods())),
    ("hypothesis", &hypotheses::HYPOTHESIS_NAMES, |context, out| out.extend(context.encode_hypothesis_matches())),
    ("subset", &hypotheses::SUBSET_NAMES, |context, out| out.extend(context.encode_subset_scores())),
    ("neighbor", &hypotheses::NEIGHBOR_NAMES, |context, out| out.extend(context.encode_neighboring_indels())),
    ("haplotype_split", &hypotheses::HAPLOTYPE_SPLIT_NAMES, |context, out| out.extend(context.encode_cluster_split())),
    ("mismapping", &support::MISMAPPING_NAMES, |context, out| out.extend(context.encode_mismapping())),
    ("background", &coverage::BACKGROUND_NAMES, |context, out| out.extend(context.encode_background())),
    ("repeat", &lengths::REPEAT_NAMES, |context, out| out.extend(context.encode_repeat())),
    ("pair_length", &lengths::POSTERIOR_NAMES, |context, out| out.extend(context.encode_pair_posterior())),
    ("joint_length", &lengths::POSTERIOR_NAMES, |context, out| out.extend(context.encode_joint_posterior())),
    ("repeat_depth", &lengths::REPEAT_DEPTH_NAMES, |context, out| out.extend(context.encode_repeat_depth())),
    ("depth_ratio", &lengths::DEPTH_RATIO_NAMES, |context, out| out.extend(context.encode_depth_ratio())),
];

pub const CANDIDATE_FEATURE_COUNT: usize = {
    let (mut count, mut index) = (0, 0);
    while index < FEATURE_GROUPS.len() {
        count += FEATURE_GROUPS[index].1.len();
        index += 1;
    }
    count
};

/// The columns of the group with this prefix.
pub(super) fn find_columns(prefix: &str) -> Range<usize> {
    let index = FEATURE_GROUPS.iter().position(|group| group.0 == prefix).expect("a group has the prefix");
    let start = FEATURE_GROUPS[..index].iter().map(|group| group.1.len()).sum();
    start..start + FEATURE_GROUPS[index].1.len()
}

/// The column names of the network's inputs `row` and `reads`.
#[derive(PartialEq)]
pub struct FeatureSchema {
    pub candidate: Vec<String>,
    pub read: Vec<String>,
}

impl FeatureSchema {
    pub fn get_current() -> Self {
        let candidate = FEATURE_GROUPS
            .iter()
            .flat_map(|(prefix, names, _)| names.iter().map(move |name| format!("{prefix}.{name}")));
        Self { candidate: candidate.collect(), read: read::READ_NAMES.map(String::from).into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn feature_names_are_unique() {
        let FeatureSchema { candidate, read } = FeatureSchema::get_current();
        for names in [candidate, read] {
            assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), names.len());
        }
    }
}
