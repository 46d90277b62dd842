//! An ALT as truvari reads it. Nothing is normalised, so that counts do not depend on how the filter represents SVs.

use crate::genome::{ContigDictionary, GenomicPosition, Interval, Position, RegionSet};
use crate::io::text::parse_number;
use crate::io::vcf::{Column, Record, parse_bracket_mate, parse_svlen};
use crate::variant::{DeclaredSvType, LARGE_SV_THRESHOLD, Side};

/// One breakend record. The offsets equal POS and the mate's position, whatever the orientation.
#[derive(Clone, Copy)]
pub struct Breakend {
    pub positions: [GenomicPosition; 2],
    pub sides: [Side; 2],
}

pub struct EvalAllele {
    pub sv_type: DeclaredSvType,
    pub contig: usize,
    /// The reference bases that htslib assigns to the record, including the padding base.
    pub interval: Interval,
    /// 0 for a breakend.
    pub size: i64,
    /// The record itself for a breakend, and otherwise the breakends that are equivalent to it.
    pub breakends: Vec<Breakend>,
    /// The copies of this ALT in the first sample's GT.
    pub copy_count: usize,
    /// The value of `SVP_UNSCORED`.
    pub unscored_reason: Option<String>,
}

/// A passing SV that is not counted.
pub struct Exclusion {
    pub interval: Interval,
    pub reason: &'static str,
}

impl EvalAllele {
    /// `None` if the ALT at `alt_index` is no SV, or is shorter than `min_size`.
    pub fn parse_alt(
        record: &Record,
        alt_index: usize,
        alt: &[u8],
        min_size: i64,
        contigs: &mut ContigDictionary,
    ) -> Option<Result<Self, Exclusion>> {
        if matches!(alt, b"" | b"*" | b"." | b"<*>" | b"<NON_REF>") {
            return None;
        }
        let (start, ref_length) = (record.position.get_start_offset(), record.get_column(Column::Ref).len() as i64);
        let symbolic_name = alt.strip_prefix(b"<").and_then(|name| name.strip_suffix(b">"));
        let (sv_type, svlen) = (parse_sv_type(record, alt, symbolic_name), find_svlen(record, alt_index));
        // htslib extends only these alleles by SVLEN.
        let svlen_span = svlen.filter(|_| matches!(alt.get(..4), Some(b"<DEL" | b"<DUP" | b"<INV" | b"<CNV")));
        // A record has one END, which cannot describe several alleles with their own SVLEN.
        let info_end = record.get_info("END").and_then(parse_number).and_then(Position::new);
        let info_end = info_end.filter(|_| svlen.is_none() || !is_multiallelic(record));
        let length = ref_length.max(svlen_span.map_or(0, |span| span + 1));
        let interval = Interval::new(start, (start + length).max(info_end.map_or(0, Position::get_end_offset)));

        let mate = parse_bracket_mate(alt).filter(|_| sv_type == DeclaredSvType::Bnd);
        let size = match (svlen, symbolic_name) {
            _ if sv_type == DeclaredSvType::Bnd => 0,
            (Some(svlen), _) => svlen,
            (None, Some(_)) => interval.len(),
            (None, None) if alt.len() as i64 == ref_length => ref_length,
            (None, None) => (alt.len() as i64 - ref_length).abs(),
        };
        let exclude = |reason| Some(Err(Exclusion { interval, reason }));
        let lacks_size = symbolic_name.is_some() && svlen.is_none() && (sv_type == DeclaredSvType::Ins || size <= 2);
        match sv_type {
            DeclaredSvType::Bnd if mate.is_none() => return exclude("with no mate in brackets"),
            DeclaredSvType::Bnd => {}
            _ if size < min_size && lacks_size => return exclude("with no size"),
            _ if size < min_size => return None,
            _ if size > LARGE_SV_THRESHOLD => return exclude("over 50 kb"),
            _ => {}
        }

        let contig = contigs.find_or_add(record.get_column(Column::Chrom));
        let breakends = match mate {
            Some(mate) => vec![Breakend {
                positions: [(contig, record.position), (contigs.find_or_add(&mate.contig), mate.position)]
                    .map(|(contig, position)| GenomicPosition { contig, offset: position.get_end_offset() }),
                sides: mate.sides?,
            }],
            None => decompose_into_breakends(sv_type, contig, interval),
        };
        let genotype = record.iter_genotypes().next().unwrap_or_default();
        Some(Ok(Self {
            sv_type,
            contig,
            interval,
            size,
            breakends,
            copy_count: Record::parse_genotype(genotype).filter(|&allele| allele == Some(alt_index + 1)).count(),
            unscored_reason: record.get_info("SVP_UNSCORED").map(|reason| String::from_utf8_lossy(reason).into()),
        }))
    }

    /// truvari's `coords_within`: an insertion needs a base after it, and an exact span may have its padding outside.
    pub fn is_within(&self, chrom: &[u8], regions: &RegionSet) -> bool {
        let Interval { start, end } = self.interval;
        let padded = Interval::new(start, end + i64::from(self.sv_type == DeclaredSvType::Ins));
        let mut overlapping =
            regions.get_intervals(chrom).into_iter().flat_map(|intervals| intervals.find_overlapping(self.interval));
        overlapping.any(|region| {
            region.contains_interval(padded) || region.end == end && (start..=start + 1).contains(&region.start)
        })
    }
}

fn is_multiallelic(record: &Record) -> bool {
    record.iter_alts().nth(1).is_some()
}

/// SVTYPE takes precedence over ALT, unless there are several ALTs.
fn parse_sv_type(record: &Record, alt: &[u8], symbolic_name: Option<&[u8]>) -> DeclaredSvType {
    if alt.iter().any(|byte| b"[]".contains(byte)) || alt.starts_with(b".") || alt.ends_with(b".") {
        return DeclaredSvType::Bnd;
    }
    let declared_name = record.get_info("SVTYPE").filter(|_| !is_multiallelic(record));
    if declared_name.is_some() || symbolic_name.is_some() {
        let mut names = declared_name.into_iter().chain(symbolic_name);
        return names.find_map(DeclaredSvType::from_name).unwrap_or(DeclaredSvType::Other);
    }
    match alt.len().cmp(&record.get_column(Column::Ref).len()) {
        std::cmp::Ordering::Greater => DeclaredSvType::Ins,
        std::cmp::Ordering::Less => DeclaredSvType::Del,
        std::cmp::Ordering::Equal => DeclaredSvType::Other,
    }
}

/// If SVLEN does not have one value per ALT, a single value belongs to the first symbolic ALT.
fn find_svlen(record: &Record, alt_index: usize) -> Option<i64> {
    let values: Vec<_> = record.get_info("SVLEN")?.split(|&byte| byte == b',').collect();
    match values[..] {
        _ if values.len() == record.iter_alts().count() => parse_svlen(values[alt_index]),
        [value] if record.iter_alts().position(|alt| alt.starts_with(b"<")) == Some(alt_index) => parse_svlen(value),
        _ => None,
    }
}

/// Both records of each junction. As in truvari, a duplication is tandem and an insertion has no junction.
fn decompose_into_breakends(sv_type: DeclaredSvType, contig: usize, interval: Interval) -> Vec<Breakend> {
    let (pos, end) = (interval.start + 1, interval.end);
    let junctions: &[[(i64, Side); 2]] = match sv_type {
        DeclaredSvType::Del => &[[(pos, Side::Left), (end + 1, Side::Right)]],
        DeclaredSvType::Dup => &[[(pos + 1, Side::Right), (end, Side::Left)]],
        DeclaredSvType::Inv => {
            &[[(pos, Side::Left), (end, Side::Left)], [(pos + 1, Side::Right), (end + 1, Side::Right)]]
        }
        _ => &[],
    };
    let records = junctions.iter().flat_map(|&[first, second]| [[first, second], [second, first]]);
    let breakends = records.map(|ends| Breakend {
        positions: ends.map(|(offset, _)| GenomicPosition { contig, offset }),
        sides: ends.map(|(_, side)| side),
    });
    breakends.collect()
}
