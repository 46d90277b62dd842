//! Counts and metrics, in total and by SV type and size.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::EvalAllele;
use crate::variant::{DeclaredSvType, UnscoredReason};

/// The lower bound and label of each size bin.
const SIZE_BINS: [(i64, &str); 6] =
    [(0, "any"), (50, "50-99"), (100, "100-299"), (300, "300-999"), (1_000, "1000-9999"), (10_000, "10000-50000")];

#[derive(Serialize)]
pub struct Metrics {
    pub tp: usize,
    pub fp: usize,
    #[serde(rename = "fn")]
    pub false_negatives: usize,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

impl Metrics {
    /// A ratio with denominator 0 is 0, so that an empty file fails any minimum.
    pub fn new([tp, fp, false_negatives]: [usize; 3]) -> Self {
        let compute_fraction = |part: usize, rest: usize| part as f64 / (part + rest).max(1) as f64;
        Self {
            tp,
            fp,
            false_negatives,
            precision: compute_fraction(tp, fp),
            recall: compute_fraction(tp, false_negatives),
            f1: compute_fraction(2 * tp, fp + false_negatives),
        }
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "precision {:.4}, recall {:.4}, F1 {:.4}", self.precision, self.recall, self.f1)
    }
}

#[derive(Serialize)]
pub struct MetricsTable {
    #[serde(flatten)]
    pub total: Metrics,
    /// The fraction of true positives with as many copies of the ALT as the truth. `None` if a file has no samples.
    gt_concordance: Option<f64>,
    /// The counted calls that have `SVP_UNSCORED`.
    unscored: usize,
    unscored_by_reason: BTreeMap<String, usize>,
    by_type_and_size: Vec<Stratum>,
}

#[derive(Serialize)]
struct Stratum {
    #[serde(rename = "type")]
    sv_type: &'static str,
    size: &'static str,
    #[serde(flatten)]
    metrics: Metrics,
}

#[derive(Default)]
pub(super) struct MetricsBuilder {
    /// TP, FP and FN counts by SV type and size bin.
    strata: BTreeMap<(DeclaredSvType, usize), [usize; 3]>,
    concordant_count: usize,
    unscored_by_reason: BTreeMap<String, usize>,
}

impl MetricsBuilder {
    pub fn count_truth_allele(&mut self, allele: &EvalAllele, matching_call: Option<&EvalAllele>) {
        let [true_positives, _, false_negatives] = self.get_counts(allele);
        let Some(call) = matching_call else { return *false_negatives += 1 };
        *true_positives += 1;
        self.concordant_count += usize::from(call.copy_count == allele.copy_count);
        self.count_unscored(call);
    }

    pub fn count_false_positive(&mut self, call: &EvalAllele) {
        let [_, false_positives, _] = self.get_counts(call);
        *false_positives += 1;
        self.count_unscored(call);
    }

    fn get_counts(&mut self, allele: &EvalAllele) -> &mut [usize; 3] {
        let bin_index = SIZE_BINS.iter().rposition(|&(min_size, _)| allele.size >= min_size).unwrap_or(0);
        self.strata.entry((allele.sv_type, bin_index)).or_default()
    }

    fn count_unscored(&mut self, call: &EvalAllele) {
        if let Some(reason) = &call.unscored_reason {
            *self.unscored_by_reason.entry(reason.clone()).or_default() += 1;
        }
    }

    pub fn build_table(self, has_genotypes: bool) -> MetricsTable {
        let total = Metrics::new([0, 1, 2].map(|column| self.strata.values().map(|counts| counts[column]).sum()));
        let strata = self.strata.into_iter().map(|((sv_type, bin_index), counts)| Stratum {
            sv_type: sv_type.get_name(),
            size: SIZE_BINS[bin_index].1,
            metrics: Metrics::new(counts),
        });
        MetricsTable {
            gt_concordance: has_genotypes.then(|| self.concordant_count as f64 / total.tp.max(1) as f64),
            total,
            unscored: self.unscored_by_reason.values().sum(),
            unscored_by_reason: self.unscored_by_reason,
            by_type_and_size: strata.collect(),
        }
    }
}

impl MetricsTable {
    /// The true and false positives.
    pub fn count_calls(&self) -> usize {
        self.total.tp + self.total.fp
    }

    /// The counted calls that pass only because the filter had no alignments for them.
    pub fn count_calls_without_reads(&self) -> usize {
        let reasons = [UnscoredReason::NoReads, UnscoredReason::NoContig];
        reasons.iter().filter_map(|reason| self.unscored_by_reason.get(&format!("{reason:?}"))).sum()
    }
}

impl fmt::Display for MetricsTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "{:<5} {:<11} {:>7} {:>7} {:>7} {:>9} {:>7} {:>7}",
            "type", "size", "tp", "fp", "fn", "precision", "recall", "f1"
        )?;
        let strata = self.by_type_and_size.iter().map(|stratum| (stratum.sv_type, stratum.size, &stratum.metrics));
        for (sv_type, size, Metrics { tp, fp, false_negatives, precision, recall, f1 }) in
            [("all", "any", &self.total)].into_iter().chain(strata)
        {
            writeln!(
                f,
                "{sv_type:<5} {size:<11} {tp:>7} {fp:>7} {false_negatives:>7} {precision:>9.4} {recall:>7.4} {f1:>7.4}"
            )?;
        }
        let concordance = self.gt_concordance.map_or("NA".into(), |fraction| format!("{fraction:.4}"));
        writeln!(f, "\ngt_concordance {concordance}")?;
        write!(f, "unscored       {} of {} calls", self.unscored, self.count_calls())?;
        self.unscored_by_reason.iter().try_for_each(|(reason, count)| write!(f, ", {count} {reason}"))?;
        writeln!(f)
    }
}
