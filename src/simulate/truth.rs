//! The files that describe a simulated sample.

use std::io::{self, Write};

use super::breakends::list_junctions;
use super::genome::{Change, Edit, Reference, Sample, Segment, Span};
use crate::genome::{Interval, IntervalSet};

/// A call within this distance of the end of a sequenced interval lacks a flank, so regions.bed excludes it.
const EDGE_MARGIN: i64 = 700;

const REARRANGEMENT_DEFINITIONS: &str = r#"##INFO=<ID=EVENT,Number=1,Type=String,Description="ID of the event that the record describes">
##INFO=<ID=MATEID,Number=.,Type=String,Description="ID of the mate breakend">"#;

const HEADER_DEFINITIONS: &str = r#"##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Type of SV">
##INFO=<ID=SVLEN,Number=1,Type=Integer,Description="Size of SV">
##INFO=<ID=END,Number=1,Type=Integer,Description="Last base of SV">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM	POS	ID	REF	ALT	QUAL	FILTER	INFO	FORMAT	simulated"#;

pub fn write_vcf(sample: &Sample, out: &mut dyn Write) -> io::Result<()> {
    let contigs = &sample.reference.contigs;
    writeln!(out, "##fileformat=VCFv4.2")?;
    for contig in contigs {
        writeln!(out, "##contig=<ID={},length={}>", contig.name, contig.bases.len())?;
    }
    if sample.edits.iter().any(|edit| matches!(edit.change, Change::Rearrange { .. })) {
        writeln!(out, "{REARRANGEMENT_DEFINITIONS}")?;
    }
    writeln!(out, "{HEADER_DEFINITIONS}")?;
    let svs = (1..).zip(sample.edits.iter().filter(|edit| edit.is_sv()));
    let mut records: Vec<_> = svs
        .flat_map(|(event_number, edit)| {
            build_records(sample.reference, edit, event_number).into_iter().map(move |record| (edit, record))
        })
        .collect();
    records.sort_by_key(|(_, record)| (record.contig, record.pos));
    for (serial_number, (edit, TruthRecord { contig, pos, id, ref_allele, alt, info })) in (1..).zip(records) {
        let (contig, [first, second]) = (&contigs[contig].name, edit.haplotypes.map(u8::from));
        let id = id.unwrap_or_else(|| format!("truth.{serial_number}"));
        writeln!(out, "{contig}\t{pos}\t{id}\t{ref_allele}\t{alt}\t.\tPASS\t{info}\tGT\t{first}|{second}")?;
    }
    Ok(())
}

struct TruthRecord {
    contig: usize,
    pos: i64,
    /// `None` for a serial number.
    id: Option<String>,
    ref_allele: String,
    alt: String,
    info: String,
}

fn build_records(reference: &Reference, edit: &Edit, event_number: usize) -> Vec<TruthRecord> {
    let Span { contig, interval: Interval { start: pos, end } } = edit.span;
    let format_bases = |interval| String::from_utf8_lossy(reference.get_bases(&Span { contig, interval })).into_owned();
    let build_record = |pos, ref_allele, alt, info| TruthRecord { contig, pos, id: None, ref_allele, alt, info };
    let (anchor, size) = (format_bases(Interval::new(pos - 1, pos)), edit.get_size());
    let build_symbolic = |sv_type| {
        let info = format!("SVTYPE={sv_type};SVLEN={size};END={end}");
        vec![build_record(pos, anchor.clone(), format!("<{sv_type}>"), info)]
    };
    let build_resolved = |bases: &[u8]| {
        let length_change = bases.len() as i64 - edit.span.len();
        let info = format!("SVTYPE={};SVLEN={}", if length_change > 0 { "INS" } else { "DEL" }, length_change.abs());
        let alt = format!("{anchor}{}", String::from_utf8_lossy(bases));
        build_record(pos, format_bases(Interval::new(pos - 1, end)), alt, info)
    };
    match &edit.change {
        Change::Duplicate => build_symbolic("DUP"),
        Change::Invert => build_symbolic("INV"),
        Change::Replace(bases) if bases.is_empty() && size > 10_000 => build_symbolic("DEL"),
        Change::Replace(bases) => vec![build_resolved(bases)],
        Change::Rearrange { segments, is_sequence_resolved } => {
            let (event_id, mut records) = (format!("event{event_number}"), Vec::new());
            if *is_sequence_resolved {
                let bases: Vec<_> = segments.iter().flat_map(|segment| segment.build_bases(reference)).collect();
                records.push(build_resolved(&bases));
            }
            if !edit.change.list_sources().is_empty() {
                records.extend(build_mate_records(reference, &edit.span, segments, &event_id));
            }
            records.iter_mut().for_each(|record| record.info += &format!(";EVENT={event_id}"));
            records
        }
        Change::Translocate { source, reverse } => {
            let name = &reference.contigs[source.contig].name;
            let mut mates =
                [format!("[{name}:{}[", source.interval.start + 1), format!("]{name}:{}]", source.interval.end)];
            if *reverse {
                mates.reverse();
            }
            let next_base = format_bases(Interval::new(pos, pos + 1));
            let info = "SVTYPE=BND".to_string();
            vec![
                build_record(pos, anchor.clone(), format!("{anchor}{}", mates[0]), info.clone()),
                build_record(pos + 1, next_base.clone(), format!("{}{next_base}", mates[1]), info),
            ]
        }
    }
}

/// Two breakend records for each junction.
fn build_mate_records(reference: &Reference, span: &Span, segments: &[Segment], event_id: &str) -> Vec<TruthRecord> {
    let mut records = Vec::new();
    for (junction_number, junction) in (1..).zip(list_junctions(span, segments)) {
        let ids = ['a', 'b'].map(|suffix| format!("{event_id}.{junction_number}{suffix}"));
        for (index, breakend) in junction.breakends.iter().enumerate() {
            let (ref_allele, alt) = junction.format_alleles(index, reference);
            let (id, info) = (Some(ids[index].clone()), format!("SVTYPE=BND;MATEID={}", ids[1 - index]));
            records.push(TruthRecord { contig: breakend.contig, pos: breakend.pos, id, ref_allele, alt, info });
        }
    }
    records
}

pub fn write_bed(reference: &Reference, covered: &[IntervalSet], out: &mut dyn Write) -> io::Result<()> {
    for (contig, intervals) in reference.contigs.iter().zip(covered) {
        for interval in intervals.iter().filter(|interval| interval.end - interval.start > 2 * EDGE_MARGIN) {
            writeln!(out, "{}\t{}\t{}", contig.name, interval.start + EDGE_MARGIN, interval.end - EDGE_MARGIN)?;
        }
    }
    Ok(())
}

/// Molecules are named `h1_N` and `h2_N`, by haplotype.
pub fn write_fasta(haplotypes: &[Vec<Vec<u8>>; 2], out: &mut dyn Write) -> io::Result<()> {
    for (haplotype, molecules) in (1..).zip(haplotypes) {
        for (serial_number, molecule) in (1..).zip(molecules) {
            writeln!(out, ">h{haplotype}_{serial_number}")?;
            molecule.chunks(80).try_for_each(|line| out.write_all(line).and_then(|()| out.write_all(b"\n")))?;
        }
    }
    Ok(())
}
