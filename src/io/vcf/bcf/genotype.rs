//! GT as BCF stores it: `(allele + 1) << 1 | is_phased` for each allele, where a missing allele is -1.
//!
//! From VCF 4.4 the first allele has a phase too. Text gives it as a prefix, but only if it differs from the implicit
//! phase. Before 4.4 its bit is unused.

use core::fmt::NumBuffer;

use crate::io::text::parse_unsigned;
use crate::io::vcf::Header;

/// Whether the VCF version defines the phase of the first allele.
pub fn has_first_allele_phase(header: &Header) -> bool {
    header.get_version() >= Some((4, 4))
}

/// htslib before 1.22 writes 0 as the first allele's phase in any VCF version, and cannot parse a prefix.
pub fn was_written_by_old_htslib(header: &Header) -> bool {
    header.list_htslib_versions().any(|version| version < (1, 22))
}

/// The first allele is phased if all the others are, unless it is a missing haploid allele.
fn compute_implicit_phase(codes: impl Iterator<Item = i32>) -> bool {
    let mut codes = codes.peekable();
    let is_called = codes.next().is_some_and(|code| code >> 1 > 0);
    if codes.peek().is_none() { is_called } else { codes.all(|code| code & 1 == 1) }
}

/// Appends to `codes`. `None` if `text` is not a genotype.
pub fn encode_genotype(text: &[u8], has_first_allele_phase: bool, codes: &mut Vec<i32>) -> Option<()> {
    let is_separator = |byte: &u8| b"/|".contains(byte);
    let (prefix, alleles) = text.split_at(usize::from(text.first().is_some_and(is_separator)));
    let phases = alleles.iter().filter(|byte| is_separator(byte)).map(|&byte| byte == b'|');
    let start = codes.len();
    for (allele, is_phased) in alleles.split(is_separator).zip([prefix == b"|"].into_iter().chain(phases)) {
        let allele = if matches!(allele, b"" | b".") { -1 } else { i32::from(parse_unsigned::<u16>(allele)?) };
        codes.push((allele + 1) << 1 | i32::from(is_phased));
    }
    if has_first_allele_phase && prefix.is_empty() {
        codes[start] |= i32::from(compute_implicit_phase(codes[start..].iter().copied()));
    }
    Some(())
}

pub fn write_genotype(codes: impl Iterator<Item = i32> + Clone, has_first_allele_phase: bool, line: &mut Vec<u8>) {
    let start = line.len();
    for (index, code) in codes.clone().enumerate() {
        let is_phased = code & 1 == 1;
        if index > 0 || (has_first_allele_phase && is_phased != compute_implicit_phase(codes.clone())) {
            line.push(if is_phased { b'|' } else { b'/' });
        }
        match (code >> 1) - 1 {
            allele @ 0.. => line.extend(allele.format_into(&mut NumBuffer::new()).as_bytes()),
            _ => line.push(b'.'),
        }
    }
    line.extend((line.len() == start).then_some(b'.'));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode_text(text: &str, has_first_allele_phase: bool) -> Vec<i32> {
        let mut codes = Vec::new();
        encode_genotype(text.as_bytes(), has_first_allele_phase, &mut codes).unwrap();
        codes
    }

    #[test]
    fn first_allele_phase_matches_htslib() {
        let cases: [(_, &[i32]); 11] = [
            ("0|1", &[3, 5]),
            ("0/1", &[2, 4]),
            ("|0/1", &[3, 4]),
            ("/0|1", &[2, 5]),
            ("0|1/2", &[2, 5, 6]),
            (".|.", &[1, 1]),
            ("./.", &[0, 0]),
            ("1", &[5]),
            ("/1", &[4]),
            (".", &[0]),
            ("|.", &[1]),
        ];
        for (text, codes) in cases {
            assert_eq!(encode_text(text, true), codes, "{text}");
            let mut line = Vec::new();
            write_genotype(codes.iter().copied(), true, &mut line);
            assert_eq!(line, text.as_bytes());
        }
        assert_eq!(encode_text("0|1", false), [2, 5]);
    }
}
