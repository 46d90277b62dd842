//! One data line, split into columns but not parsed further.

use anyhow::{Result, bail};

use super::bcf::values::{parse_integer, split_values};
use crate::genome::{Interval, Position};
use crate::io::text::{format_excerpt, parse_number, parse_unsigned};

#[derive(Clone, Copy)]
pub enum Column {
    Chrom,
    Pos,
    Id,
    Ref,
    Alt,
    Qual,
    Filter,
    Info,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub line: &'a [u8],
    pub position: Position,
    /// The end offset of each fixed column.
    ends: [usize; 8],
}

impl<'a> Record<'a> {
    pub fn parse_bytes(line: &'a [u8]) -> Result<Self> {
        let (ends, tab_count) = find_column_ends(line);
        if line.starts_with(b"#") {
            bail!("a header line, {}, follows a record; join VCFs with `bcftools concat`", format_excerpt(line));
        }
        if tab_count < 7 {
            bail!(
                "{} is not a VCF record: it has {} of the 8 required tab-separated columns; repair or remove the line",
                format_excerpt(line),
                tab_count + 1
            );
        }
        let mut record = Self { line, position: Position::default(), ends };
        match parse_position(record.get_column(Column::Pos)) {
            Some(position) => record.position = position,
            _ => bail!(
                "POS {} is not a position; repair or remove the line",
                format_excerpt(record.get_column(Column::Pos))
            ),
        }
        Ok(record)
    }

    pub fn get_column(&self, column: Column) -> &'a [u8] {
        let index = column as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous] + 1);
        &self.line[start..self.ends[index]]
    }

    /// The line up to and including the tab before QUAL.
    pub fn get_prefix_before_qual(&self) -> &'a [u8] {
        &self.line[..=self.ends[Column::Alt as usize]]
    }

    /// The line from the tab after INFO on.
    pub fn get_suffix_after_info(&self) -> &'a [u8] {
        &self.line[self.ends[Column::Info as usize]..]
    }

    /// FORMAT, then each sample column.
    pub fn iter_format_and_samples(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.get_suffix_after_info().split(|&byte| byte == b'\t').skip(1)
    }

    /// Each sample's GT, or `.` where there is none.
    pub fn iter_genotypes(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let get_first_field = |column: &'a [u8]| column.split(|&byte| byte == b':').next().unwrap_or_default();
        let mut columns = self.iter_format_and_samples();
        let has_genotypes = columns.next().map(get_first_field) == Some(b"GT");
        columns.map(move |column| if has_genotypes { get_first_field(column) } else { b"." })
    }

    /// The index and GT of each sample with an ALT. Nearly every GT of a merge is `./.` or `0/0`, which need no parsing.
    pub fn iter_alt_genotypes(&self) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        self.iter_genotypes().enumerate().filter(|(_, text)| text.iter().any(|byte| matches!(byte, b'1'..=b'9')))
    }

    pub fn iter_alts(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.get_column(Column::Alt).split(|&byte| byte == b',')
    }

    /// The entries of FILTER or INFO.
    pub fn iter_entries(&self, column: Column) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.get_column(column).split(|&byte| byte == b';').filter(|entry| !matches!(*entry, b"" | b"."))
    }

    /// The filters that the record fails.
    pub fn iter_failed_filters(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.iter_entries(Column::Filter).filter(|name| !name.eq_ignore_ascii_case(b"PASS"))
    }

    /// An INFO value; an empty or missing one counts as absent.
    pub fn get_info(&self, key: &str) -> Option<&'a [u8]> {
        self.iter_entries(Column::Info)
            .find_map(|entry| entry.strip_prefix(key.as_bytes())?.strip_prefix(b"="))
            .filter(|value| !matches!(*value, b"" | b"."))
    }

    /// Each INFO key with its value, which is empty for a flag.
    pub fn iter_info(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        self.iter_entries(Column::Info).map(|entry| match entry.iter().position(|&byte| byte == b'=') {
            Some(offset) => (&entry[..offset], &entry[offset + 1..]),
            None => (entry, &b""[..]),
        })
    }

    pub fn iter_format_keys(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let format = self.iter_format_and_samples().next().filter(|format| !matches!(*format, b"" | b"."));
        format.into_iter().flat_map(|format| format.split(|&byte| byte == b':'))
    }

    /// The interval that BCF's `rlen` and indexes use. As in htslib 1.22, it is the longest that REF, END, the SVLEN
    /// of a symbolic allele, or the LEN of a reference block gives, in any VCF version.
    pub fn compute_interval(&self) -> Interval {
        let parse_length = |text: &[u8]| Some(i64::from(parse_integer(text)?.checked_abs()?));
        let start = self.position.get_start_offset();
        let mut length = self.get_column(Column::Ref).len().max(1) as i64;
        if let Some(end) = self.get_info("END").and_then(parse_integer) {
            length = length.max(i64::from(end) - start);
        }
        if self.get_column(Column::Alt).contains(&b'<') {
            let alleles = self.iter_alts().zip(split_values(self.get_info("SVLEN").unwrap_or_default()));
            let svlens = alleles.filter(|(alt, _)| spans_reference(alt)).filter_map(|(_, svlen)| parse_length(svlen));
            // SVLEN excludes the padding base.
            length = svlens.map(|svlen| svlen + 1).fold(length, i64::max);
            if self.iter_alts().any(|alt| matches!(alt, b"<*>" | b"<NON_REF>"))
                && let Some(index) = self.iter_format_keys().position(|key| key == b"LEN")
            {
                let samples = self.iter_format_and_samples().skip(1);
                let values = samples.filter_map(|column| column.split(|&byte| byte == b':').nth(index));
                length = values.filter_map(parse_length).fold(length, i64::max);
            }
        }
        Interval::new(start, start + length)
    }

    pub fn has_flag(&self, key: &str) -> bool {
        self.iter_entries(Column::Info).any(|entry| entry == key.as_bytes())
    }

    /// Which haplotypes of a truth set's one sample have an ALT, counted from 0. With no genotype, the first does.
    pub fn get_truth_haplotypes(&self, alt: usize) -> Result<[bool; 2]> {
        if self.iter_genotypes().nth(1).is_some() {
            bail!("the truth has several samples; pick one with `bcftools view -s`");
        }
        let genotype = self.iter_genotypes().next().unwrap_or_default();
        if !genotype.trim_ascii().iter().all(|byte| byte.is_ascii_digit() || b"./|".contains(byte)) {
            bail!("{} is not a genotype; write one such as 0/1", format_excerpt(genotype));
        }
        let alleles: Vec<_> = Self::parse_genotype(genotype).collect();
        Ok(match alleles[..] {
            _ if self.iter_failed_filters().next().is_some() => [false; 2],
            [] | [None] | [None, None] => [true, false],
            [first, .., last] => [first, last].map(|allele| allele == Some(alt + 1)),
            [only] => [only == Some(alt + 1); 2],
        })
    }

    /// The allele indexes of a GT, with `None` for a missing one.
    pub fn parse_genotype(genotype: &[u8]) -> impl Iterator<Item = Option<usize>> {
        // VCF 4.4 allows a phasing indicator before the first allele.
        genotype.trim_ascii().split(|byte| b"/|".contains(byte)).filter(|allele| !allele.is_empty()).map(parse_number)
    }
}

/// The offsets of the first eight tabs, and their number. Most columns end before a call of `memchr` would have started
/// its search, so this tests eight bytes at a time.
fn find_column_ends(line: &[u8]) -> ([usize; 8], usize) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (mut ends, mut tab_count) = ([line.len(); 8], 0);
    let (chunks, remainder) = line.as_chunks();
    let last_word = std::iter::once_with(|| remainder.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    for (index, word) in chunks.iter().map(|&chunk| u64::from_le_bytes(chunk)).chain(last_word).enumerate() {
        let difference = word ^ u64::from_ne_bytes([b'\t'; 8]);
        // The highest bit of each byte of `difference` that is 0.
        let mut tab_bits = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        while tab_bits != 0 {
            ends[tab_count] = 8 * index + tab_bits.trailing_zeros() as usize / 8;
            (tab_count, tab_bits) = (tab_count + 1, tab_bits & (tab_bits - 1));
            if tab_count == ends.len() {
                return (ends, tab_count);
            }
        }
    }
    (ends, tab_count)
}

/// A value over `Position::MAX`, as from an unsigned overflow, becomes `Position::MAX`.
fn parse_position(text: &[u8]) -> Option<Position> {
    let is_unsigned_integer = || !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    parse_unsigned(text).and_then(Position::new).or_else(|| is_unsigned_integer().then_some(Position::MAX))
}

/// Whether `alt` is a symbolic allele whose SVLEN counts reference bases.
fn spans_reference(alt: &[u8]) -> bool {
    matches!(alt.split_at_checked(4), Some((b"<DEL" | b"<DUP" | b"<INV" | b"<CNV", [b'>'] | [b':', .., b'>'])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_is_the_longest_of_ref_end_svlen_and_len() {
        for (columns, end) in [
            ("ACGT A . . END=11", 13),
            ("A <DEL> . . END=50;SVLEN=-30", 50),
            ("A <DEL> . . END=.;SVLEN=-300", 310),
            ("A <INS>,<DUP:TANDEM>,<INV> . . SVLEN=900,200,.", 210),
            ("A <INS> . . SVLEN=900", 10),
            ("A A[2:5[ . . END=5;SVLEN=900", 10),
            ("A <*> . . . GT:LEN 0/0:5 0/0 0/0:100", 109),
            ("A T . . . GT:LEN 0/0:100", 10),
        ] {
            let line = format!("1 10 . {columns}").replace(' ', "\t");
            assert_eq!(
                Record::parse_bytes(line.as_bytes()).unwrap().compute_interval(),
                Interval::new(9, end),
                "{columns}"
            );
        }
    }

    #[test]
    fn column_ends_equal_those_of_a_bytewise_search() {
        use rand::{RngExt, seq::IndexedRandom};
        let mut rng = crate::random::create_indexed_rng(1, 0);
        for _ in 0..2_000 {
            let line: Vec<u8> =
                (0..rng.random_range(0..70)).map(|_| *b"\t\x08\x89\0\xffA".choose(&mut rng).unwrap()).collect();
            let expected: Vec<_> = memchr::memchr_iter(b'\t', &line).take(8).collect();
            let (ends, tab_count) = find_column_ends(&line);
            assert_eq!(ends[..tab_count], expected);
        }
    }

    #[test]
    fn info_matches_whole_keys_only() {
        let record =
            Record::parse_bytes(b"1\t5\t.\tA\tT\t.\t.\tCIEND=1;END_X=2;END=3;SVLEN=.;EXPSEQ=;SOMATIC").unwrap();
        assert_eq!(record.get_info("END"), Some(&b"3"[..]));
        assert_eq!((record.get_info("SVLEN"), record.get_info("EXPSEQ")), (None, None));
        assert!(record.has_flag("SOMATIC") && !record.has_flag("SOMA"));
    }

    #[test]
    fn errors_name_the_cause() {
        let get_error = |line: &str| Record::parse_bytes(line.as_bytes()).err().unwrap().to_string();
        assert!(get_error("1 5 . A T . . .").contains("1 of the 8"));
        assert!(get_error("1\t-5\t.\tA\tT\t.\t.\t.").contains("POS \"-5\""));
        assert!(get_error("##fileformat=VCFv4.2").contains("bcftools concat"));
    }
}
