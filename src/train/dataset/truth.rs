//! A sample's true SVs, and the regions in which they are complete.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::genome::{ContigDictionary, GenomicPosition, Interval, RegionSet};
use crate::io::alignment::AlignmentFiles;
use crate::io::bed::read_bed;
use crate::io::contig_map::ContigMap;
use crate::io::vcf::{Column, Reader, Record};
use crate::variant::diploid::{PhasedSv, merge_homozygous_pairs};
use crate::variant::{DeclaredSv, LARGE_SV_THRESHOLD, MIN_TRUTH_SV_LENGTH, SvAllele, SvType};

pub struct TruthSet {
    /// Sorted by breakpoints.
    pub svs: Vec<PhasedSv>,
    /// The confident regions; `None` is the whole genome.
    regions: Option<RegionSet>,
    /// A truth set with no SV of a class cannot label calls of that class.
    has_small_indels: bool,
    has_inversions: bool,
    has_junctions: bool,
}

/// Calls `visit` with the record and ALT index of each SV allele that is on a contig of `reads`.
pub fn read_svs(
    path: &Path,
    reads: &AlignmentFiles,
    mut visit: impl FnMut(&Record, usize, &DeclaredSv, SvAllele) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::open_file(path)?;
    let (name, contigs) = (reader.get_name().to_string(), &reads.contigs);
    let mut contig_map = ContigMap::new(&reader, Arc::clone(contigs), reads.files[0].get_name())?;
    while let Some((record, line_number)) = reader.next_record()? {
        for (alt_index, sv) in record.iter_svs() {
            let contig = contig_map
                .resolve_contig(record.get_column(Column::Chrom), record.position)
                .with_context(|| format!("{name}:{line_number}"))?;
            if let Ok(allele) = SvAllele::from_declared(&sv, contig, contigs) {
                visit(&record, alt_index, &sv, allele).with_context(|| format!("{name}:{line_number}"))?;
            }
        }
    }
    contig_map.check_any_found()
}

impl TruthSet {
    pub fn from_files(path: &Path, regions: Option<&Path>, reads: &AlignmentFiles) -> Result<Self> {
        let mut svs = Vec::new();
        read_svs(path, reads, |record, alt_index, _, allele| {
            let haplotypes = record.get_truth_haplotypes(alt_index)?;
            svs.extend(haplotypes.contains(&true).then_some(PhasedSv { allele, haplotypes }));
            Ok(())
        })?;
        if svs.is_empty() {
            bail!("{}: no passing SV in it lies on the reads' contigs; give this sample's truth", path.display());
        }
        svs.sort_by_key(|sv| sv.allele.breakpoints);
        merge_homozygous_pairs(&mut svs);
        let has_any = |predicate: fn(&SvAllele) -> bool| svs.iter().any(|sv| predicate(&sv.allele));
        Ok(Self {
            regions: regions.map(read_bed).transpose()?,
            has_small_indels: has_any(|allele| {
                allele.get_length_change().is_some() && allele.size < MIN_TRUTH_SV_LENGTH
            }),
            has_inversions: has_any(|allele| allele.sv_type == SvType::Inversion),
            has_junctions: has_any(SvAllele::is_junction),
            svs,
        })
    }

    /// The true SVs that start in `range`.
    pub fn find_starting_in(&self, contig: usize, range: Interval) -> &[PhasedSv] {
        let find_index =
            |offset| self.svs.partition_point(|sv| sv.allele.breakpoints[0] < GenomicPosition { contig, offset });
        &self.svs[find_index(range.start)..find_index(range.end)]
    }

    /// Every true SV that could match `allele`.
    pub fn find_match_candidates(&self, allele: &SvAllele) -> &[PhasedSv] {
        self.find_starting_in(
            allele.breakpoints[0].contig,
            allele.breakpoints[0].get_window(LARGE_SV_THRESHOLD + allele.size),
        )
    }

    /// Every true SV that could overlap a large `allele`.
    pub fn find_overlap_candidates(&self, allele: &SvAllele) -> &[PhasedSv] {
        self.find_starting_in(
            allele.breakpoints[0].contig,
            Interval::new(allele.breakpoints[0].offset - 10 * LARGE_SV_THRESHOLD, allele.breakpoints[1].offset),
        )
    }

    pub fn is_confident(&self, allele: &SvAllele, contigs: &ContigDictionary) -> bool {
        let is_in_regions = |regions: &RegionSet, breakpoint: &GenomicPosition| {
            regions.contains_interval(
                contigs.get_name(breakpoint.contig).as_bytes(),
                Interval::new(breakpoint.offset, breakpoint.offset),
            )
        };
        self.regions
            .as_ref()
            .is_none_or(|regions| allele.breakpoints.iter().all(|breakpoint| is_in_regions(regions, breakpoint)))
    }

    /// Whether the truth set would list `allele` if it were real.
    pub fn covers_sv_type(&self, allele: &SvAllele) -> bool {
        match allele.sv_type {
            SvType::Inversion => self.has_inversions,
            // A long insertion copied from another locus has real junctions to that locus.
            SvType::Junction(_) => {
                let mut nearby = allele
                    .breakpoints
                    .iter()
                    .flat_map(|breakpoint| self.find_starting_in(breakpoint.contig, breakpoint.get_window(1_000)));
                self.has_junctions
                    && !nearby.any(|sv| sv.allele.sv_type == SvType::Insertion && sv.allele.size >= 1_000)
            }
            _ => self.has_small_indels || allele.size >= MIN_TRUTH_SV_LENGTH,
        }
    }
}
