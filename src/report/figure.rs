//! Builds figures in blocks of neighbouring loci. A block is compressed JSON, which the page decodes on demand.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use indicatif::ProgressBar;
use serde::Serialize;

use super::calls::{Call, group_into_loci};
use super::layout::FigureLayout;
use super::pileup::{SamplePlot, render_images};
use super::rows::build_pileup_rows;
use super::samples::SampleColumn;
use crate::cohort::Cohort;
use crate::evidence::{LocusEvidence, load_locus_tiles};
use crate::genome::ContigDictionary;
use crate::genotype::AlleleSource;
use crate::io::alignment::{Tiles, Window};
use crate::methods::Method;
use crate::scoring::{EqualCandidates, ScoreResult, Scorer, limit_min_af};
use crate::variant::Candidate;

/// The figures of a few loci compress well together, and decode without a visible delay.
const LOCI_PER_BLOCK: usize = 8;

pub struct FigureBuilder<'a> {
    pub calls: &'a [Call],
    pub columns: &'a [SampleColumn],
    pub cohort: &'a Cohort,
    pub scorer: &'a Scorer,
    pub contigs: &'a ContigDictionary,
    /// The calls that the page shows without a click. Only these get the images of `image_methods`.
    pub selected: HashSet<usize>,
    pub image_methods: &'a [&'static dyn Method],
}

pub struct FigureBlock {
    pub call_indices: Vec<usize>,
    /// The figures as JSON, compressed with gzip, in Base64.
    pub encoded: String,
}

/// A locus with at least one figure.
struct PlottedLocus {
    /// The distinct candidates of the whole locus, as the filter scored them.
    candidates: Vec<Candidate>,
    /// The index of each call of the locus, and that of its candidate.
    calls: Vec<(usize, usize)>,
    layouts: Vec<FigureLayout>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Figure<'a> {
    /// The index and breakpoints of the plotted call, then of its competitors.
    calls: Vec<(usize, [(usize, i64); 2])>,
    omitted_call_count: usize,
    panels: Vec<Panel<'a>>,
    plots: Vec<SamplePlot>,
}

#[derive(Serialize)]
struct Panel<'a> {
    contig: usize,
    name: &'a str,
    start: i64,
    end: i64,
}

impl FigureBuilder<'_> {
    /// Plots every call if `plots_all`, and otherwise the selected calls and their competitors.
    pub fn build_blocks(
        &self,
        plots_all: bool,
        thread_count: usize,
        progress: &ProgressBar,
    ) -> Result<Vec<FigureBlock>> {
        let loci = self.lay_out_loci(plots_all);
        progress.set_length(loci.iter().map(|locus| locus.layouts.len() as u64).sum());
        let (chunks, next_index) = (loci.chunks(LOCI_PER_BLOCK).collect::<Vec<_>>(), AtomicUsize::new(0));
        let run_worker = || {
            let mut results = Vec::new();
            while let index = next_index.fetch_add(1, Ordering::Relaxed)
                && let Some(chunk) = chunks.get(index)
            {
                let result = self.build_block(chunk);
                match &result {
                    Ok(block) => progress.inc(block.call_indices.len() as u64),
                    Err(_) => next_index.store(chunks.len(), Ordering::Relaxed),
                }
                results.push((index, result));
            }
            results
        };
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..thread_count.min(chunks.len())).map(|_| scope.spawn(run_worker)).collect();
            let joined = workers.into_iter().map(|worker| worker.join());
            joined.flat_map(|result| result.unwrap_or_else(|payload| std::panic::resume_unwind(payload))).collect()
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn lay_out_loci(&self, plots_all: bool) -> Vec<PlottedLocus> {
        let loci = group_into_loci(self.calls);
        let lay_out_figure = |index, locus| FigureLayout::new(self.calls, index, locus, self.columns, self.contigs);
        let mut is_plotted = vec![plots_all; self.calls.len()];
        for locus in &loci {
            let selected = locus.iter().filter(|index| self.selected.contains(index));
            let layouts = selected.filter_map(|&index| lay_out_figure(index, locus));
            layouts.flat_map(|layout| layout.calls).for_each(|(index, _)| is_plotted[index] = true);
        }
        let plotted_loci = loci.iter().filter(|locus| locus.iter().any(|&index| is_plotted[index])).map(|locus| {
            let candidates = locus.iter().filter_map(|&index| self.calls[index].candidate.clone());
            let (equal_candidates, candidates) = EqualCandidates::merge_candidates(candidates.collect());
            let plotted = locus.iter().filter(|&&index| is_plotted[index]);
            PlottedLocus {
                candidates,
                calls: locus
                    .iter()
                    .enumerate()
                    .map(|(rank, &index)| (index, equal_candidates.get_distinct_index(rank)))
                    .collect(),
                layouts: plotted.filter_map(|&index| lay_out_figure(index, locus)).collect(),
            }
        });
        plotted_loci.collect()
    }

    fn build_block(&self, loci: &[PlottedLocus]) -> Result<FigureBlock> {
        let layouts = || loci.iter().flat_map(|locus| &locus.layouts);
        let mut figures: Vec<Vec<_>> =
            loci.iter().map(|locus| locus.layouts.iter().map(|layout| self.create_figure(layout)).collect()).collect();
        for sample in layouts().flat_map(|layout| layout.samples.iter().copied()).collect::<BTreeSet<_>>() {
            for (locus, figures) in loci.iter().zip(&mut figures) {
                if locus.layouts.iter().any(|layout| layout.samples.contains(&sample)) {
                    self.plot_sample(locus, sample, figures)?;
                }
            }
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(&figures.iter().flatten().collect::<Vec<_>>())?)?;
        let call_indices = layouts().map(|layout| layout.get_call().0).collect();
        Ok(FigureBlock { call_indices, encoded: BASE64_STANDARD.encode(encoder.finish()?) })
    }

    /// Scores the locus again, since the assignment of reads to alleles depends on the scores.
    fn plot_sample(
        &self,
        locus: &PlottedLocus,
        (column, sample_index): (usize, usize),
        figures: &mut [Figure],
    ) -> Result<()> {
        let sample = &self.cohort.samples[sample_index];
        let candidates = limit_min_af(std::slice::from_ref(&locus.candidates), sample.min_af);
        let tiles = self.load_tiles(locus, &candidates, sample_index)?;
        let evidence = [LocusEvidence::collect_from(&candidates[0], &tiles, self.contigs)];
        // `--genotype` replaces the genotypes that told the filter whose calls these are, so both sources are tried.
        let mut sources = [AlleleSource::Catalogue, AlleleSource::OwnCalls];
        sources.rotate_left(
            locus.calls.iter().any(|&(index, _)| self.calls[index].calling_samples.contains(&sample_index)).into(),
        );
        let scores = sources
            .iter()
            .map(|&source| Ok(self.scorer.score_evidence(&evidence, &[source], &sample.ploidy)?.remove(0)));
        let scores = scores.collect::<Result<Vec<_>>>()?;
        for (layout, figure) in
            locus.layouts.iter().zip(figures).filter(|(layout, _)| layout.samples.contains(&(column, sample_index)))
        {
            let (index, score) = self.find_written_score(locus, layout.get_call().0, column, &scores);
            let (rows, read_type) = build_pileup_rows(&evidence[0], index, score);
            let images = render_images(self.list_image_methods(layout), layout.get_call().1, read_type, &tiles)?;
            figure.plots.push(SamplePlot::new(column, rows, read_type, &layout.panels, &tiles, images));
        }
        Ok(())
    }

    /// The candidate whose counts the call has in the VCF. All records of one allele have those of the record that
    /// represents it in the sample.
    fn find_written_score<'s>(
        &self,
        locus: &PlottedLocus,
        call_index: usize,
        column: usize,
        scores: &'s [Vec<ScoreResult>],
    ) -> (usize, &'s ScoreResult) {
        let call = &self.calls[call_index];
        let written_counts =
            call.samples.as_ref().map_or([call.info.dv, call.info.dr], |values| values.get_counts(column));
        let own_index = locus.calls.iter().find(|&&(index, _)| index == call_index).map_or(0, |&(_, index)| index);
        let same_allele = locus
            .calls
            .iter()
            .filter(|&&(index, _)| call.info.allele.is_some() && self.calls[index].info.allele == call.info.allele);
        let mut options = scores.iter().flat_map(|scores| {
            let representative = scores[own_index].as_ref().ok().and_then(|score| score.representative);
            let indices =
                representative.into_iter().chain([own_index]).chain(same_allele.clone().map(|&(_, index)| index));
            indices.map(move |index| (index, &scores[index]))
        });
        let has_written_counts = |(_, score): &(usize, &ScoreResult)| {
            score.as_ref().is_ok_and(|score| {
                [score.genotype.alt_read_count, score.genotype.non_alt_read_count].map(Some) == written_counts
            })
        };
        options.find(has_written_counts).unwrap_or((own_index, &scores[0][own_index]))
    }

    fn create_figure(&self, layout: &FigureLayout) -> Figure<'_> {
        let calls =
            layout.calls.iter().map(|(index, allele)| (*index, allele.breakpoints.map(|end| (end.contig, end.offset))));
        let panels = layout.panels.iter().map(|&Window { contig, interval }| Panel {
            contig,
            name: self.contigs.get_name(contig),
            start: interval.start,
            end: interval.end,
        });
        Figure {
            calls: calls.collect(),
            omitted_call_count: layout.omitted_call_count,
            panels: panels.collect(),
            plots: Vec::new(),
        }
    }

    fn list_image_methods(&self, layout: &FigureLayout) -> impl Iterator<Item = &'static dyn Method> {
        let (index, allele) = layout.get_call();
        let methods = if self.selected.contains(&index) { self.image_methods } else { &[] };
        methods.iter().copied().filter(move |method| method.supports_allele(&allele))
    }

    fn load_tiles(&self, locus: &PlottedLocus, candidates: &[Vec<Candidate>], sample_index: usize) -> Result<Tiles> {
        let mut windows = self.scorer.request_windows(candidates);
        for layout in &locus.layouts {
            windows.extend(
                self.list_image_methods(layout).flat_map(|method| method.request_windows(&layout.get_call().1)),
            );
            windows.extend(layout.panels.iter().cloned());
        }
        load_locus_tiles(candidates, &windows, &self.cohort.samples[sample_index].files, self.contigs)
    }
}
