//! `--stats`: the counts of a run, as MultiQC's custom content.

use std::path::Path;

use serde_json::{Value, json};

use super::annotate::FilterStatus;
use super::summary::Summary;

/// MultiQC reads a file whose name ends in `_mqc.json`. What comes before that names the sample.
pub fn build_multiqc_json(summary: &Summary, path: &Path) -> Value {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let sample =
        [".json", "_mqc", ".svpipe"].iter().fold(&*name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name));
    json!({
        "id": "svpipe",
        "section_name": "svpipe",
        "description": "Structural-variant calls by filter status.",
        "plot_type": "bargraph",
        "pconfig": { "id": "svpipe_verdicts", "title": "svpipe: filter status", "ylab": "Records" },
        "data": { sample: {
            "Real": summary.get_count(FilterStatus::Pass),
            "Redundant": summary.get_count(FilterStatus::Redundant),
            "LowScore": summary.get_count(FilterStatus::LowScore),
            "FewCallers": summary.get_count(FilterStatus::FewCallers),
            "Unscored": summary.count_unscored(),
        } },
    })
}
