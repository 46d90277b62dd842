//! A reference, a sample's edits of it, and the resulting haplotype sequences.

use std::cmp::Reverse;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail};
use noodles::fasta;
use rand::RngExt;

use super::{Rng, orient_bases};
use crate::genome::{Interval, IntervalSet, normalize_contig_name, parse_region};
use crate::io::text;
use crate::variant::MIN_SV_SIZE;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub contig: usize,
    pub interval: Interval,
}

pub struct Contig {
    pub name: String,
    pub bases: Vec<u8>,
    /// The intervals to simulate.
    pub selected: IntervalSet,
}

pub struct Reference {
    pub contigs: Vec<Contig>,
    /// The selected intervals, each with the cumulative length at its end.
    selected_spans: Vec<(Span, i64)>,
}

impl Reference {
    pub fn read_fasta(path: &Path, regions: &[String]) -> Result<Self> {
        let (stream, name) = text::open_input(path)?;
        let mut reference = Self { contigs: Vec::new(), selected_spans: Vec::new() };
        for record in fasta::io::Reader::new(BufReader::new(stream)).records() {
            let record = record
                .with_context(|| format!("{name}: the file is not FASTA; pass the reference genome to --reference"))?;
            let bases = record.sequence().as_ref().to_ascii_uppercase();
            let mut selected = IntervalSet::default();
            if regions.is_empty() && !bases.is_empty() {
                selected.insert_interval(Interval::new(0, bases.len() as i64));
            }
            reference.contigs.push(Contig { name: String::from_utf8_lossy(record.name()).into(), bases, selected });
        }
        for region in regions {
            let span = reference.parse_span(region).with_context(|| {
                format!("--region {region} is not in {name}; write CONTIG or CONTIG:START-END, within the contig")
            })?;
            reference.contigs[span.contig].selected.insert_interval(span.interval);
        }
        let mut cumulative_length = 0;
        for (contig, Contig { selected, .. }) in reference.contigs.iter().enumerate() {
            for interval in selected.iter() {
                cumulative_length += interval.end - interval.start;
                reference.selected_spans.push((Span { contig, interval }, cumulative_length));
            }
        }
        if cumulative_length == 0 {
            bail!("{name}: the file has no sequence; pass the reference genome to --reference");
        }
        Ok(reference)
    }

    fn parse_span(&self, text: &str) -> Option<Span> {
        let (name, interval) = parse_region(text)?;
        let contig = self.find_contig(&name)?;
        let interval = Interval::new(interval.start, interval.end.min(self.contigs[contig].bases.len() as i64));
        (!interval.is_empty()).then_some(Span { contig, interval })
    }

    pub fn find_contig(&self, name: &[u8]) -> Option<usize> {
        let iter_names = || self.contigs.iter().map(|contig| contig.name.as_bytes());
        iter_names().position(|contig_name| contig_name == name).or_else(|| {
            iter_names().position(|contig_name| normalize_contig_name(contig_name) == normalize_contig_name(name))
        })
    }

    pub fn get_bases(&self, span: &Span) -> &[u8] {
        &self.contigs[span.contig].bases[span.interval.start as usize..span.interval.end as usize]
    }

    pub fn is_selected(&self, span: &Span) -> bool {
        self.contigs[span.contig].selected.contains_interval(span.interval)
    }

    /// Whether `span` is selected and has no assembly gap.
    pub fn is_usable(&self, span: &Span) -> bool {
        self.is_selected(span) && !self.get_bases(span).contains(&b'N')
    }

    /// A random span that starts in a selected interval, or `None` if it extends past the interval's end.
    pub fn sample_span(&self, rng: &mut Rng, length: i64) -> Option<Span> {
        let offset = rng.random_range(0..self.selected_spans.last()?.1);
        let (part, cumulative_length) = &self.selected_spans
            [self.selected_spans.partition_point(|(_, cumulative_length)| *cumulative_length <= offset)];
        let start = part.interval.end - (cumulative_length - offset);
        Some(Span { contig: part.contig, interval: Interval::new(start, start + length) })
            .filter(|span| self.is_selected(span))
    }
}

impl Span {
    pub fn len(&self) -> i64 {
        self.interval.end - self.interval.start
    }

    pub fn add_margin(&self, margin: i64) -> Self {
        Self { contig: self.contig, interval: Interval::new(self.interval.start - margin, self.interval.end + margin) }
    }

    pub fn overlaps_interval(&self, other: &Self) -> bool {
        self.contig == other.contig && self.interval.overlaps_interval(other.interval)
    }

    /// The empty spans at the start and the end.
    pub fn get_endpoints(&self) -> [Self; 2] {
        [self.interval.start, self.interval.end]
            .map(|offset| Self { contig: self.contig, interval: Interval::new(offset, offset) })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// An insertion, a deletion or a substitution.
    Replace(Vec<u8>),
    Duplicate,
    Invert,
    /// A long copy from elsewhere, which reads show as two junctions.
    Translocate {
        source: Span,
        reverse: bool,
    },
    /// Replaces the span with `segments`.
    Rearrange {
        segments: Vec<Segment>,
        /// Whether the truth set has a record with the REF and ALT sequences, in addition to any breakends.
        is_sequence_resolved: bool,
    },
}

impl Change {
    /// The spans that the change copies from.
    pub fn list_sources(&self) -> Vec<&Span> {
        match self {
            Self::Replace(_) | Self::Duplicate | Self::Invert => Vec::new(),
            Self::Translocate { source, .. } => vec![source],
            Self::Rearrange { segments, .. } => segments
                .iter()
                .filter_map(|segment| if let Segment::Copy { source, .. } = segment { Some(source) } else { None })
                .collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Novel(Vec<u8>),
    Copy { source: Span, reverse: bool },
}

impl Segment {
    fn len(&self) -> i64 {
        match self {
            Self::Novel(bases) => bases.len() as i64,
            Self::Copy { source, .. } => source.len(),
        }
    }

    pub fn build_bases(&self, reference: &Reference) -> Vec<u8> {
        match self {
            Self::Novel(bases) => bases.clone(),
            Self::Copy { source, reverse } => orient_bases(reference.get_bases(source), *reverse),
        }
    }
}

pub const GENOTYPES: [[bool; 2]; 3] = [[true, false], [false, true], [true, true]];

#[derive(Clone, Debug)]
pub struct Edit {
    pub span: Span,
    pub change: Change,
    pub haplotypes: [bool; 2],
}

impl Edit {
    pub fn get_size(&self) -> i64 {
        match &self.change {
            Change::Replace(bases) => (bases.len() as i64 - self.span.len()).abs(),
            Change::Duplicate | Change::Invert => self.span.len(),
            Change::Translocate { source, .. } => source.len(),
            Change::Rearrange { segments, .. } => self.span.len().max(segments.iter().map(Segment::len).sum()),
        }
    }

    pub fn is_sv(&self) -> bool {
        self.get_size() >= MIN_SV_SIZE
    }
}

pub struct Sample<'a> {
    pub reference: &'a Reference,
    pub edits: Vec<Edit>,
    /// Sites that are sequenced although they have no variant.
    pub controls: Vec<Span>,
}

impl<'a> Sample<'a> {
    pub fn new(reference: &'a Reference, edits: Vec<Edit>) -> Self {
        Self { reference, edits, controls: Vec::new() }
    }

    /// Drops the smaller of two edits that overlap on a haplotype, merges identical edits, and sorts the rest.
    pub fn resolve_overlaps(&mut self, first_haplotype_only: bool) {
        self.edits.sort_by_key(|edit| Reverse(edit.get_size()));
        let mut occupied = vec![[IntervalSet::default(), IntervalSet::default()]; self.reference.contigs.len()];
        for edit in &mut self.edits {
            edit.haplotypes[1] &= !first_haplotype_only;
            let interval =
                Interval::new(edit.span.interval.start, edit.span.interval.end.max(edit.span.interval.start + 1));
            for (is_present, occupied) in edit.haplotypes.iter_mut().zip(&mut occupied[edit.span.contig]) {
                *is_present &= !occupied.overlaps_interval(interval);
                if *is_present {
                    occupied.insert_interval(interval);
                }
            }
        }
        self.edits.retain(|edit| edit.haplotypes.contains(&true));
        self.edits.sort_by_key(|edit| (edit.span.contig, edit.span.interval.start));
        self.edits.dedup_by(|second, first| {
            let is_identical = first.span == second.span && first.change == second.change;
            if is_identical {
                first.haplotypes = [true; 2];
            }
            is_identical
        });
    }

    /// For each contig, the intervals to sequence.
    pub fn compute_covered_intervals(&self, margin: Option<i64>) -> Vec<IntervalSet> {
        let contigs = &self.reference.contigs;
        let Some(margin) = margin else { return contigs.iter().map(|contig| contig.selected.clone()).collect() };
        let mut sites: Vec<_> = self.controls.iter().map(|span| span.add_margin(margin)).collect();
        for edit in self.edits.iter().filter(|edit| edit.is_sv()) {
            // An aligner bridges a long event only between long flanks.
            let margin = margin + edit.get_size().min(2 * margin);
            sites.extend(edit.span.get_endpoints().map(|end| end.add_margin(margin)));
            for source in edit.change.list_sources() {
                sites.extend(source.get_endpoints().map(|end| end.add_margin(margin)));
            }
        }
        let mut covered = vec![IntervalSet::default(); contigs.len()];
        for Span { contig, interval } in sites {
            for part in contigs[contig].selected.find_overlapping(interval) {
                covered[contig]
                    .insert_interval(Interval::new(part.start.max(interval.start), part.end.min(interval.end)));
            }
        }
        covered
    }

    /// The contiguous sequences of one haplotype that derive from the `covered` intervals.
    pub fn build_molecules(&self, haplotype: usize, covered: &[IntervalSet]) -> Vec<Vec<u8>> {
        let mut builder =
            MoleculeBuilder { reference: self.reference, covered, molecules: Vec::new(), current: Vec::new() };
        let mut edits = self.edits.iter().filter(|edit| edit.haplotypes[haplotype]).peekable();
        for (contig, Contig { bases, .. }) in self.reference.contigs.iter().enumerate() {
            let mut offset = 0;
            while let Some(Edit { span, change, .. }) = edits.next_if(|edit| edit.span.contig == contig) {
                builder.append_span(&Span { contig, interval: Interval::new(offset, span.interval.start) }, false);
                match change {
                    Change::Replace(bases) if covered[contig].overlaps_interval(span.add_margin(1).interval) => {
                        builder.current.extend(bases)
                    }
                    Change::Replace(_) => {}
                    Change::Duplicate => (0..2).for_each(|_| builder.append_span(span, false)),
                    Change::Invert => builder.append_span(span, true),
                    Change::Translocate { source, reverse } => builder.append_span(source, *reverse),
                    Change::Rearrange { segments, .. } => {
                        segments.iter().for_each(|segment| builder.append_segment(segment))
                    }
                }
                offset = span.interval.end;
            }
            builder.append_span(&Span { contig, interval: Interval::new(offset, bases.len() as i64) }, false);
            builder.finish_molecule();
        }
        builder.molecules
    }
}

struct MoleculeBuilder<'a> {
    reference: &'a Reference,
    covered: &'a [IntervalSet],
    molecules: Vec<Vec<u8>>,
    current: Vec<u8>,
}

impl MoleculeBuilder<'_> {
    fn append_segment(&mut self, segment: &Segment) {
        match segment {
            Segment::Novel(bases) => self.current.extend(bases),
            Segment::Copy { source, reverse } => self.append_span(source, *reverse),
        }
    }

    /// Appends the covered parts of a span, and starts a new molecule at each uncovered interval.
    fn append_span(&mut self, span: &Span, reverse: bool) {
        let overlapping = self.covered[span.contig].find_overlapping(span.interval);
        let mut parts: Vec<_> = overlapping.map(|part| part.intersect_with(span.interval)).collect();
        let orient_interval =
            |interval: Interval| if reverse { (interval.end, interval.start) } else { (interval.start, interval.end) };
        if reverse {
            parts.reverse();
        }
        let (mut offset, final_offset) = orient_interval(span.interval);
        for interval in parts {
            let (entry_offset, exit_offset) = orient_interval(interval);
            if entry_offset != offset {
                self.finish_molecule();
            }
            let bases = self.reference.get_bases(&Span { contig: span.contig, interval });
            self.current.extend(orient_bases(bases, reverse));
            offset = exit_offset;
        }
        if offset != final_offset {
            self.finish_molecule();
        }
    }

    fn finish_molecule(&mut self) {
        if !self.current.is_empty() {
            self.molecules.push(std::mem::take(&mut self.current));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_produce_the_expected_haplotypes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, ">a\nAAACCGTTTT\n>b\nggat\n").unwrap();
        let reference = Reference::read_fasta(file.path(), &[]).unwrap();
        let build_edit = |interval, change, haplotypes| Edit { span: Span { contig: 0, interval }, change, haplotypes };
        let translocation =
            Change::Translocate { source: Span { contig: 1, interval: Interval::new(0, 3) }, reverse: true };
        let edits = vec![
            build_edit(Interval::new(3, 6), Change::Invert, [true, false]),
            build_edit(Interval::new(4, 5), Change::Replace(vec![]), [true, true]),
            build_edit(Interval::new(1, 1), translocation, [false, true]),
            build_edit(Interval::new(8, 10), Change::Duplicate, [true, false]),
        ];
        let mut sample = Sample::new(&reference, edits);
        sample.resolve_overlaps(false);
        let covered = sample.compute_covered_intervals(None);
        assert_eq!(sample.build_molecules(0, &covered), [&b"AAACGGTTTTTT"[..], b"GGAT"]);
        assert_eq!(sample.build_molecules(1, &covered), [&b"ATCCAACGTTTT"[..], b"GGAT"]);
    }
}
