//! What one call's figure shows: its reference intervals, its competing calls and its samples.

use std::collections::BTreeSet;

use super::calls::{Call, PASS};
use super::samples::SampleColumn;
use crate::genome::{ContigDictionary, GenomicPosition, Interval};
use crate::io::alignment::Window;
use crate::variant::SvAllele;
use crate::variant::locus::compute_locus_window;

/// A longer event has one panel for each breakpoint.
const MAX_SINGLE_PANEL_SPAN: i64 = 10_000;
const MIN_FLANK: i64 = 600;
const BREAKPOINT_PANEL_RADIUS: i64 = 3 * MIN_FLANK;
const MAX_CALLS_PER_FIGURE: usize = 40;
pub const MAX_PLOTTED_SAMPLES: usize = 8;

pub struct FigureLayout {
    /// The plotted call, then those that compete with it, each as its index and allele.
    pub calls: Vec<(usize, SvAllele)>,
    /// The competing calls over `MAX_CALLS_PER_FIGURE`.
    pub omitted_call_count: usize,
    pub panels: Vec<Window>,
    /// By ascending index in the list of `SampleColumn`s, with the index in `Cohort::samples`.
    pub samples: Vec<(usize, usize)>,
}

impl FigureLayout {
    /// `locus` lists the calls of the locus of `call_index`. `None` if the call has no candidate.
    pub fn new(
        calls: &[Call],
        call_index: usize,
        locus: &[usize],
        columns: &[SampleColumn],
        contigs: &ContigDictionary,
    ) -> Option<Self> {
        let get_allele = |index: usize| Some((index, calls[index].candidate.as_ref()?.allele));
        let (call, (_, allele)) = (&calls[call_index], get_allele(call_index)?);
        let others = locus.iter().copied().filter(|&index| index != call_index && Some(index) != call.representative);
        let mut competitors: Vec<_> =
            others.filter_map(get_allele).filter(|(_, other)| is_competitor(&allele, other)).collect();
        competitors.sort_by_key(|&(index, _)| calls[index].status != PASS);
        let mut plotted: Vec<_> = [(call_index, allele)]
            .into_iter()
            .chain(call.representative.and_then(get_allele))
            .chain(competitors)
            .collect();
        let omitted_call_count = plotted.len().saturating_sub(MAX_CALLS_PER_FIGURE);
        plotted.truncate(MAX_CALLS_PER_FIGURE);

        let mut panels = compute_panels(&allele, plotted.iter().map(|(_, allele)| allele));
        for Window { contig, interval } in &mut panels {
            let start = interval.start.max(0);
            *interval = Interval::new(start, interval.end.min(contigs.get_length(*contig)).max(start + 1));
        }
        Some(Self { calls: plotted, omitted_call_count, panels, samples: select_samples(call, columns) })
    }

    pub fn get_call(&self) -> (usize, SvAllele) {
        self.calls[0]
    }
}

fn is_competitor(allele: &SvAllele, other: &SvAllele) -> bool {
    let [window, other_window] = [allele, other].map(|allele| {
        compute_locus_window(allele.breakpoints[0].offset, if allele.is_junction() { 0 } else { allele.size })
    });
    let is_near = |end: &GenomicPosition| other.get_span().distance_to(end.get_window(BREAKPOINT_PANEL_RADIUS)) == 0;
    // A record far inside a long event is outside the panels.
    let is_visible =
        allele.size <= MAX_SINGLE_PANEL_SPAN || other.is_junction() || allele.breakpoints.iter().any(is_near);
    allele.breakpoints[0].contig == other.breakpoints[0].contig && window.distance_to(other_window) == 0 && is_visible
}

fn compute_panels<'a>(allele: &SvAllele, plotted: impl Iterator<Item = &'a SvAllele>) -> Vec<Window> {
    let [first, last] = allele.breakpoints;
    if first.distance_to(last) > MAX_SINGLE_PANEL_SPAN {
        let build_panel =
            |end: GenomicPosition| Window { contig: end.contig, interval: end.get_window(BREAKPOINT_PANEL_RADIUS) };
        return allele.breakpoints.map(build_panel).into();
    }
    let nearby = plotted
        .flat_map(|other| other.breakpoints)
        .filter(|end| end.distance_to(first).min(end.distance_to(last)) <= BREAKPOINT_PANEL_RADIUS);
    let span = nearby.fold(allele.get_span(), |span, end| span.merge_with(end.get_window(0)));
    vec![Window { contig: first.contig, interval: span.add_margin(MIN_FLANK.max(span.len() / 4)) }]
}

/// Those with alignments and the highest QUAL.
fn select_samples(call: &Call, columns: &[SampleColumn]) -> Vec<(usize, usize)> {
    let Some(values) = &call.samples else { return vec![(0, 0)] };
    let mut selected = BTreeSet::new();
    for index in values.iter_indices_by_qual().chain(0..columns.len()) {
        if selected.len() == MAX_PLOTTED_SAMPLES {
            break;
        }
        selected.extend(columns[index].sample_index.map(|sample_index| (index, sample_index)));
    }
    selected.into_iter().collect()
}
