//! The counts of a run, and the warnings that follow from them.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use super::annotate::FilterStatus;
use crate::cohort::Cohort;
use crate::io::text::format_truncated_list;
use crate::variant::UnscoredReason;

/// Calls made from the same reads nearly all have a supporting read. Two individuals share little over half of their SVs.
const MAX_UNSUPPORTED_FRACTION: f64 = 0.25;
const MIN_CALLS_FOR_MISMATCH_WARNING: u64 = 20;

#[derive(Default)]
pub struct Summary {
    status_counts: BTreeMap<FilterStatus, u64>,
    /// By sample index: the number of scored calls, and the number of those with no supporting read.
    support_counts: BTreeMap<usize, [u64; 2]>,
}

impl Summary {
    pub fn count_status(&mut self, status: FilterStatus) {
        *self.status_counts.entry(status).or_default() += 1;
    }

    pub fn count_support(&mut self, sample_index: usize, is_supported: bool) {
        self.add_support(sample_index, [1, u64::from(!is_supported)]);
    }

    fn add_support(&mut self, sample_index: usize, counts: [u64; 2]) {
        self.support_counts
            .entry(sample_index)
            .or_default()
            .iter_mut()
            .zip(counts)
            .for_each(|(total, count)| *total += count);
    }

    pub fn merge_counts(&mut self, other: &Self) {
        other.status_counts.iter().for_each(|(&status, count)| *self.status_counts.entry(status).or_default() += count);
        other.support_counts.iter().for_each(|(&sample_index, &counts)| self.add_support(sample_index, counts));
    }

    pub fn count_records(&self) -> u64 {
        self.status_counts.values().sum()
    }

    pub fn get_count(&self, status: FilterStatus) -> u64 {
        self.status_counts.get(&status).copied().unwrap_or(0)
    }

    pub fn count_unscored(&self) -> u64 {
        self.list_unscored_reasons().map(|(_, count)| count).sum()
    }

    fn list_unscored_reasons(&self) -> impl Iterator<Item = (UnscoredReason, u64)> {
        self.status_counts.iter().filter_map(|(status, &count)| match status {
            FilterStatus::Unscored(reason) => Some((*reason, count)),
            _ => None,
        })
    }

    pub fn log_summary(&self, cohort: &Cohort) {
        cohort.samples.iter().flat_map(|sample| &sample.files).for_each(|file| file.log_warnings());
        let (record_count, unscored_count) = (self.count_records(), self.count_unscored());
        if unscored_count > 0 {
            let reasons = format_truncated_list(
                self.list_unscored_reasons().map(|(reason, count)| format!("{reason:?} {count}")),
            );
            log::warn!("{unscored_count} of {record_count} SVs are unscored and keep their FILTER ({reasons})");
        }
        for (&sample_index, &[scored_count, unsupported_count]) in &self.support_counts {
            if scored_count >= MIN_CALLS_FOR_MISMATCH_WARNING
                && unsupported_count as f64 > MAX_UNSUPPORTED_FRACTION * scored_count as f64
            {
                let files =
                    format_truncated_list(cohort.samples[sample_index].files.iter().map(|file| file.get_name()));
                log::warn!(
                    "no read supports {unsupported_count} of {scored_count} calls; {files} may be from another sample"
                );
            }
        }
        if std::io::stderr().is_terminal() || log::log_enabled!(log::Level::Debug) {
            let [pass_count, redundant_count, low_score_count] =
                [FilterStatus::Pass, FilterStatus::Redundant, FilterStatus::LowScore]
                    .map(|status| self.get_count(status));
            let few_callers = Some(self.get_count(FilterStatus::FewCallers))
                .filter(|&few_callers| few_callers > 0)
                .map_or(String::new(), |few_callers| format!("{few_callers} FewCallers, "));
            log::info!(
                "{record_count} SVs: {pass_count} PASS, {redundant_count} Redundant, {low_score_count} LowScore, {few_callers}{unscored_count} unscored"
            );
        }
    }
}
