//! Edits from a VCF of known variants.

use std::path::Path;

use anyhow::{Result, bail};
use rand::RngExt;

use super::genome::{Change, Edit, Reference, Span};
use super::{Rng, sample_bases};
use crate::genome::Interval;
use crate::io::text::format_excerpt;
use crate::io::vcf::{Column, Reader, Record};
use crate::variant::{AltAllele, DeclaredSv, DeclaredSvType};

/// Exceeds the length of any insertion that a caller reports.
const MAX_INSERTION_LENGTH: i64 = 10_000_000;

/// The first sample's passing variants inside the selected regions. Records with no genotype get a random one.
pub fn read_known_variants(path: &Path, reference: &Reference, rng: &mut Rng) -> Result<Vec<Edit>> {
    let mut reader = Reader::open_file(path)?;
    let name = reader.get_name().to_string();
    let (mut edits, mut skipped_count) = (Vec::new(), 0);
    while let Some((record, line_number)) = reader.next_record()? {
        let Some(contig) = reference.find_contig(record.get_column(Column::Chrom)) else { continue };
        let ref_allele = record.get_column(Column::Ref).to_ascii_uppercase();
        let start = record.position.get_start_offset();
        let span = Span { contig, interval: Interval::new(start, start + ref_allele.len() as i64) };
        if !reference.is_selected(&span) || record.iter_failed_filters().next().is_some() {
            continue;
        }
        if reference.get_bases(&span).iter().zip(&ref_allele).any(|(&a, &b)| a != b && a != b'N' && b != b'N') {
            let (ref_allele, reference_bases) =
                (format_excerpt(&ref_allele), format_excerpt(reference.get_bases(&span)));
            bail!(
                "{name}:{line_number}: REF is {ref_allele}, but the reference has {reference_bases}; use variants of this reference"
            );
        }
        let haplotype_alleles = sample_haplotype_alleles(&record, rng);
        let alleles = record.parse_sv_alleles();
        for (index, alt) in record.iter_alts().enumerate().filter(|(index, _)| haplotype_alleles.contains(&(index + 1)))
        {
            let edit = match alleles.get(index) {
                _ if alt.iter().all(|base| b"ACGTNacgtn".contains(base)) => {
                    Some(build_sequence_edit(&span, &ref_allele, alt))
                }
                Some(AltAllele::Sv(sv)) => build_symbolic_edit(contig, sv, rng),
                _ => continue,
            };
            match edit.filter(|(span, _)| span.interval.start > 0 && reference.is_selected(span)) {
                Some((span, change)) => edits.push(Edit {
                    span,
                    change,
                    haplotypes: haplotype_alleles.map(|allele_index| allele_index == index + 1),
                }),
                None => skipped_count += 1,
            }
        }
    }
    if edits.is_empty() {
        bail!("{name}: no variant lies in the simulated regions; check the contig names and --region");
    }
    if skipped_count > 0 {
        log::warn!("{name}: skipped {skipped_count} breakends, SVs of unknown size or SVs at a region boundary");
    }
    Ok(edits)
}

/// The allele index on each haplotype.
fn sample_haplotype_alleles(record: &Record, rng: &mut Rng) -> [usize; 2] {
    let genotype = record.iter_genotypes().next().unwrap_or_default();
    let alleles: Vec<_> = Record::parse_genotype(genotype).collect();
    let mut pair = match alleles[..] {
        [] | [None] | [None, None] => [1, usize::from(rng.random_ratio(1, 3))],
        [Some(haploid)] => [haploid; 2],
        [first, second, ..] => [first.unwrap_or(0), second.unwrap_or(0)],
    };
    if !genotype.contains(&b'|') && rng.random() {
        pair.reverse();
    }
    pair
}

fn build_sequence_edit(span: &Span, ref_allele: &[u8], alt: &[u8]) -> (Span, Change) {
    let alt = alt.to_ascii_uppercase();
    let prefix_length = ref_allele.iter().zip(&alt).take_while(|(a, b)| a == b).count();
    let interval = Interval::new(span.interval.start + prefix_length as i64, span.interval.end);
    (Span { contig: span.contig, interval }, Change::Replace(alt[prefix_length..].to_vec()))
}

fn build_symbolic_edit(contig: usize, sv: &DeclaredSv, rng: &mut Rng) -> Option<(Span, Change)> {
    let change = match sv.sv_type {
        DeclaredSvType::Del => Change::Replace(Vec::new()),
        DeclaredSvType::Ins => {
            Change::Replace(sample_bases(rng, sv.size.filter(|&size| size <= MAX_INSERTION_LENGTH)? as usize))
        }
        DeclaredSvType::Dup => Change::Duplicate,
        DeclaredSvType::Inv => Change::Invert,
        DeclaredSvType::Bnd | DeclaredSvType::Other => return None,
    };
    Some((Span { contig, interval: Interval::new(sv.position.get_end_offset(), sv.end?) }, change))
}
