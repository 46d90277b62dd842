//! Parses the type, extent, size and mate of a record's SVs, in each caller's VCF dialect.

use super::{Column, Record};
use crate::genome::{Interval, Position, reverse_complement};
use crate::io::text::parse_number;
use crate::variant::{AltAllele, BreakendMate, DeclaredSv, DeclaredSvType, MIN_SV_SIZE, OpenEnd, Replacement, Side};

impl Record<'_> {
    /// Each SV, with its ALT index.
    pub fn iter_svs(&self) -> impl Iterator<Item = (usize, DeclaredSv)> + use<> {
        self.parse_sv_alleles()
            .into_iter()
            .enumerate()
            .filter_map(|(alt_index, allele)| Some((alt_index, allele.as_sv()?.clone())))
    }

    /// One entry for each ALT; empty if the record has no SV.
    pub fn parse_sv_alleles(&self) -> Vec<AltAllele> {
        if self.is_small_variant() {
            return Vec::new();
        }
        let alt_count = self.iter_alts().count();
        let svtype = self.get_info("SVTYPE");
        let mut lengths: Vec<_> = self.get_info("SVLEN").unwrap_or_default().split(|&byte| byte == b',').collect();
        // Splitting or joining records can leave an SVLEN list of the wrong length. A single value then belongs to the
        // first symbolic allele.
        if lengths.len() != alt_count {
            let mut single_length = (lengths.len() == 1).then_some(lengths[0]);
            lengths = self
                .iter_alts()
                .map(|alt| single_length.take_if(|_| alt.starts_with(b"<")).unwrap_or_default())
                .collect();
        }
        let parser =
            AlleleParser { record: self, is_biallelic: alt_count == 1, svtype, end: self.get_info_coordinate("END") };
        let mut claims = self.get_info("SVCLAIM").unwrap_or_default().split(|&byte| byte == b',');
        let alleles: Vec<_> = (self.iter_alts().zip(lengths))
            .map(|(alt, svlen)| parser.parse_alt(alt, svlen, claims.next().unwrap_or_default()))
            .collect();
        if alleles.iter().any(|allele| allele.as_sv().is_some()) { alleles } else { Vec::new() }
    }

    /// The fast path that skips SNVs and small indels without parsing them.
    fn is_small_variant(&self) -> bool {
        let has_sv_key = self.get_column(Column::Info).windows(2).any(|pair| pair == b"SV");
        are_small_alleles([Column::Ref, Column::Alt].into_iter().map(|column| self.get_column(column))) && !has_sv_key
    }

    fn get_info_coordinate(&self, key: &str) -> Option<Position> {
        self.get_info(key).and_then(parse_coordinate)
    }
}

/// Whether `alleles` (REF, then the ALTs) are all sequences shorter than `MIN_SV_SIZE`. INFO may still declare an SV.
pub(super) fn are_small_alleles<'a>(alleles: impl Iterator<Item = &'a [u8]>) -> bool {
    let is_sequence_byte =
        |byte: &u8| matches!(byte.to_ascii_uppercase(), b'A' | b'C' | b'G' | b'T' | b'N' | b',' | b'*');
    alleles.enumerate().all(|(index, allele)| {
        allele.len() < MIN_SV_SIZE as usize && (index == 0 || allele.iter().all(is_sequence_byte))
    })
}

/// The fields that all alleles of a record share, parsed once.
struct AlleleParser<'a> {
    record: &'a Record<'a>,
    is_biallelic: bool,
    svtype: Option<&'a [u8]>,
    end: Option<Position>,
}

impl AlleleParser<'_> {
    fn parse_alt(&self, alt: &[u8], svlen: &[u8], claim: &[u8]) -> AltAllele {
        let mut allele = self.parse_extent(alt, parse_svlen(svlen));
        if let AltAllele::Sv(sv) = &mut allele {
            sv.open_end = match sv.sv_type {
                DeclaredSvType::Ins if sv.size.is_none() || svlen.starts_with(b">") => Some(OpenEnd::Length),
                DeclaredSvType::Bnd if alt.starts_with(b".") || alt.ends_with(b".") => Some(OpenEnd::Mate),
                DeclaredSvType::Del | DeclaredSvType::Dup => {
                    let is_copy_number = self.svtype.and_then(OpenEnd::from_type_name) == Some(OpenEnd::Direction);
                    (is_copy_number || alt.starts_with(b"<CN") || claim.eq_ignore_ascii_case(b"D"))
                        .then_some(OpenEnd::Junctions)
                }
                // The reference allele, and alleles of a tandem repeat or of a stated total copy number.
                DeclaredSvType::Other if alt.starts_with(b"<CN") && alt != b"<CNV>" => None,
                DeclaredSvType::Other => [strip_angle_brackets(alt), self.svtype.unwrap_or_default()]
                    .into_iter()
                    .find_map(OpenEnd::from_type_name),
                _ => None,
            }
            .filter(|_| sv.mate.is_none());
        }
        allele
    }

    fn parse_extent(&self, alt: &[u8], svlen: Option<i64>) -> AltAllele {
        let declared_type = self.svtype.and_then(DeclaredSvType::from_name);
        match alt {
            b"" | b"*" | b"." | b"<*>" | b"<NON_REF>" => AltAllele::Placeholder,
            _ if alt.iter().any(|byte| b"[]".contains(byte)) => self.build_breakend(parse_bracket_mate(alt)),
            [b'.', ..] | [.., b'.'] => self.build_breakend(None),
            [b'<', name @ .., b'>'] | name @ b"SV" => match (DeclaredSvType::from_name(name), declared_type) {
                (Some(DeclaredSvType::Dup), Some(DeclaredSvType::Ins)) => {
                    self.build_sized_allele(DeclaredSvType::Ins, svlen)
                }
                (Some(DeclaredSvType::Bnd), _) | (None, Some(DeclaredSvType::Bnd)) => {
                    self.build_breakend(self.parse_symbolic_mate())
                }
                (symbolic_type, _) => {
                    self.build_sized_allele(symbolic_type.or(declared_type).unwrap_or(DeclaredSvType::Other), svlen)
                }
            },
            _ => self.parse_sequence_alt(alt, declared_type, svlen),
        }
    }

    fn parse_sequence_alt(&self, alt: &[u8], declared_type: Option<DeclaredSvType>, svlen: Option<i64>) -> AltAllele {
        let reference = self.record.get_column(Column::Ref);
        let (replacement, is_inverted) = trim_shared_bases(self.record.position, reference, alt).unzip();
        let ref_length = reference.len() as i64;
        let length_change = alt.len() as i64 - ref_length;
        let sv_type =
            match declared_type {
                Some(
                    sv_type @ (DeclaredSvType::Del | DeclaredSvType::Ins | DeclaredSvType::Dup | DeclaredSvType::Inv),
                ) if self.is_biallelic => sv_type,
                _ if is_inverted == Some(true) => DeclaredSvType::Inv,
                _ if length_change > 0 => DeclaredSvType::Ins,
                _ if length_change < 0 => DeclaredSvType::Del,
                _ => return AltAllele::Small,
            };
        let sequence_size = if sv_type == DeclaredSvType::Inv {
            Some(ref_length).filter(|&size| size > 1)
        } else {
            Some(length_change.abs())
        };
        match self.build_sized_allele(sv_type, svlen.or(sequence_size.filter(|&size| size > 0))) {
            AltAllele::Sv(sv) if sv_type != DeclaredSvType::Inv && sv.size.unwrap_or(0) < MIN_SV_SIZE => {
                AltAllele::Small
            }
            // The sequences of a duplication do not give its span.
            AltAllele::Sv(sv) if sv_type != DeclaredSvType::Dup => AltAllele::Sv(DeclaredSv { replacement, ..sv }),
            allele => allele,
        }
    }

    fn build_sized_allele(&self, sv_type: DeclaredSvType, size: Option<i64>) -> AltAllele {
        let (position, start) = (self.record.position, self.record.position.get_end_offset());
        let span = self.end.map(|end| end.get_end_offset() - start);
        let size = size.or(span.filter(|&span| span > 1 && sv_type != DeclaredSvType::Ins));
        // A record has one END, which cannot apply to several alleles.
        let span = span.filter(|&span| span > 1 && self.is_biallelic);
        let end =
            if sv_type == DeclaredSvType::Ins { Some(start) } else { size.map(|size| start + span.unwrap_or(size)) };
        AltAllele::Sv(DeclaredSv { sv_type, position, end, size, mate: None, replacement: None, open_end: None })
    }

    fn build_breakend(&self, mate: Option<BreakendMate>) -> AltAllele {
        let position = self.record.position;
        let same_contig_mate = mate.as_ref().filter(|mate| mate.contig == self.record.get_column(Column::Chrom));
        let size = same_contig_mate.map(|mate| mate.position.distance_to(position));
        AltAllele::Sv(DeclaredSv {
            sv_type: DeclaredSvType::Bnd,
            position,
            end: Some(position.get_end_offset()),
            size,
            mate,
            replacement: None,
            open_end: None,
        })
    }

    fn parse_symbolic_mate(&self) -> Option<BreakendMate> {
        let record = self.record;
        let pos2 = record.get_info_coordinate("POS2");
        let position = record.get_info_coordinate("CHR2_POS").or(pos2).or(self.end)?;
        let mate =
            BreakendMate { contig: record.get_info("CHR2")?.to_vec(), position, sides: None, inserted_length: 0 };
        (pos2 != Some(record.position)).then_some(mate)
    }
}

fn strip_angle_brackets(alt: &[u8]) -> &[u8] {
    alt.strip_circumfix(b"<", b">").unwrap_or(alt)
}

/// The bases that differ, left-aligned, and whether those of `alt` are the reverse complement. `None` if an allele is
/// only a padding base, or none differ.
fn trim_shared_bases(position: Position, reference: &[u8], alt: &[u8]) -> Option<(Replacement, bool)> {
    if reference.len().min(alt.len()) < 2 {
        return None;
    }
    let is_equal = |(a, b): &(&u8, &u8)| a.eq_ignore_ascii_case(b);
    let suffix_length = reference.iter().rev().zip(alt.iter().rev()).take_while(is_equal).count();
    let (reference, alt) = (&reference[..reference.len() - suffix_length], &alt[..alt.len() - suffix_length]);
    let prefix_length = reference.iter().zip(alt).take_while(is_equal).count();
    let (deleted, inserted) = (&reference[prefix_length..], &alt[prefix_length..]);
    // An inverted haplotype may have SNVs.
    let is_inverted = deleted.len() == inserted.len()
        && deleted.len() as i64 >= MIN_SV_SIZE
        && 10 * reverse_complement(&deleted.to_ascii_uppercase()).iter().zip(inserted).filter(is_equal).count()
            >= 9 * deleted.len();
    let start = position.get_start_offset().max(0) + prefix_length as i64;
    let span = Interval::new(start, start + deleted.len() as i64);
    (deleted.len() + inserted.len() > 0)
        .then_some((Replacement { span, inserted: prefix_length..alt.len() }, is_inverted))
}

/// Reads `t[p[`, `t]p]`, `]p]t` or `[p[t` (VCF specification, section 5.4).
pub fn parse_bracket_mate(alt: &[u8]) -> Option<BreakendMate> {
    let parts: Vec<_> = alt.split(|byte| b"[]".contains(byte)).collect();
    let [before, location, after] = parts[..] else { return None };
    // The last colon, since contig names may hold colons.
    let colon = memchr::memrchr(b':', location)?;
    let local_side = if before.is_empty() { Side::Right } else { Side::Left };
    let mate_side = if alt.contains(&b'[') { Side::Right } else { Side::Left };
    Some(BreakendMate {
        contig: location[..colon].to_vec(),
        position: parse_coordinate(&location[colon + 1..])?,
        sides: Some([local_side, mate_side]),
        inserted_length: (before.len() + after.len()).saturating_sub(1) as i64,
    })
}

fn parse_coordinate(text: &[u8]) -> Option<Position> {
    parse_number(text).and_then(Position::new)
}

pub fn parse_svlen(text: &[u8]) -> Option<i64> {
    // NanoVar writes a lower bound as `>1615`; GATK-SV writes -1, and others 0 or 999999999, for "unknown".
    let size = parse_number::<f64>(text.strip_prefix(b">").unwrap_or(text))?.abs();
    ((2.0..=Position::MAX.get_end_offset() as f64).contains(&size) && size != 999_999_999.0)
        .then_some(size.round() as i64)
}

#[cfg(test)]
mod tests;
