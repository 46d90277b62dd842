//! Selects the calls whose figures the page shows without a click.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::calls::{Call, PASS};
use super::{MAX_FIGURE_COUNT, Settings};
use crate::genome::{Interval, normalize_contig_name, parse_region};
use crate::io::vcf::LOW_SCORE;
use crate::scoring::DEFAULT_MIN_QUAL;
use crate::variant::MAX_DISTANCE;

const DEFAULT_NEAREST_COUNT: usize = 20;

pub fn select_calls(calls: &[Call], settings: &Settings, min_qual: Option<f32>) -> Result<Vec<usize>> {
    let find_calls = |predicate: &dyn Fn(&Call) -> bool| {
        (0..calls.len()).filter(|&index| predicate(&calls[index])).collect::<Vec<_>>()
    };
    let mut selected = Vec::new();
    for id in settings.ids.iter().map(|id| id.trim()) {
        let matches = find_calls(&|call| call.id == id || call.id.split(';').any(|part| part == id));
        ensure!(!matches.is_empty(), "no SV has the ID {id:?}; check --id against the ID column");
        selected.extend(matches);
    }
    for text in &settings.regions {
        let (contig, region) = parse_region(text)
            .with_context(|| format!("--region {text:?} is not a region; write CONTIG or CONTIG:START-END"))?;
        let contig = normalize_contig_name(&contig);
        let matches = find_calls(&|call| {
            // POS 0 denotes the telomere, which no region can name.
            region.overlaps_interval(Interval::new(call.pos.get_start_offset(), call.end.get_end_offset().max(1)))
                && normalize_contig_name(call.chrom.as_bytes()) == contig
        });
        ensure!(!matches.is_empty(), "no SV lies in --region {text}; check the contig's name and the positions");
        selected.extend(matches);
    }
    let default_count = if settings.has_selection() { 0 } else { DEFAULT_NEAREST_COUNT };
    let threshold = min_qual.unwrap_or_else(|| estimate_threshold(calls));
    selected.extend(select_near_threshold(calls, threshold, settings.nearest.unwrap_or(default_count)));
    let mut unique_indices = HashSet::new();
    selected.retain(|&index| unique_indices.insert(index));
    ensure!(
        selected.len() <= MAX_FIGURE_COUNT,
        "{} calls are selected, and a page plots up to {MAX_FIGURE_COUNT}; select fewer",
        selected.len()
    );
    Ok(selected)
}

/// The value nearest to the default between the highest `LowScore` QUAL and the lowest other QUAL.
fn estimate_threshold(calls: &[Call]) -> f32 {
    let iter_quals = |is_low: bool| {
        calls.iter().filter(move |call| (call.status == LOW_SCORE) == is_low).filter_map(|call| call.qual)
    };
    iter_quals(false).fold(DEFAULT_MIN_QUAL, f32::min).max(iter_quals(true).fold(0.0, f32::max))
}

/// One call per site, since competing calls share its figure.
fn select_near_threshold(calls: &[Call], threshold: f32, count: usize) -> Vec<usize> {
    let compute_logit = |qual: f32| (10f32.powf(qual / 10.0) - 1.0).max(1e-3).ln();
    let mut scored: Vec<_> = calls.iter().enumerate().filter_map(|(index, call)| Some((index, call.qual?))).collect();
    scored.sort_by_cached_key(|&(index, qual)| {
        let is_decided_by_qual = [PASS, LOW_SCORE].contains(&calls[index].status);
        (!is_decided_by_qual, ((compute_logit(qual) - compute_logit(threshold)).abs() * 1e3) as i64)
    });
    let get_start = |index: usize| calls[index].candidate.as_ref().map(|candidate| candidate.allele.breakpoints[0]);
    let mut selected: Vec<usize> = Vec::new();
    for (index, _) in scored {
        let is_distant = |&other: &usize| {
            get_start(other).zip(get_start(index)).is_none_or(|(a, b)| a.distance_to(b) > 2 * MAX_DISTANCE)
        };
        if selected.len() < count && selected.iter().all(is_distant) {
            selected.push(index);
        }
    }
    selected
}
