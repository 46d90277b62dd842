//! Encodes VCF records as BCF.

use anyhow::{Context, Result, anyhow, ensure};

use super::genotype::{encode_genotype, has_first_allele_phase};
use super::values::parse_float;
use super::vectors::{parse_vectors, write_integer, write_integers, write_texts, write_values};
use super::*;
use crate::genome::Interval;
use crate::io::text::format_excerpt;
use crate::io::vcf::definition::ValueType;
use crate::io::vcf::{Column, Record};

const WRITE_VCF: &str = "write VCF with -Ov or -Oz";
/// For errors that `Schema` prevents.
const PASS_FILE: &str =
    "correct the header, pass a VCF file by its path so that svpipe corrects it, or write VCF with -Ov or -Oz";

/// The offset of `n_fmt` in a record.
const FORMAT_KEY_COUNT_OFFSET: usize = 31;

pub struct Encoder {
    contigs: Dictionary,
    keys: Dictionary,
    /// The index and the type of each key.
    info_types: HashMap<Vec<u8>, (i32, ValueType)>,
    format_types: HashMap<Vec<u8>, (i32, ValueType)>,
    sample_count: usize,
    has_first_allele_phase: bool,
    /// A buffer for the numbers of each field in turn.
    numbers: Vec<i32>,
}

impl Encoder {
    /// Also returns the bytes that start the file.
    pub fn new(header: &Header) -> Result<(Self, Vec<u8>)> {
        ensure!(header.columns.is_some(), "BCF requires a #CHROM line, which the input lacks; add it, or {WRITE_VCF}");
        let (mut dictionaries, mut info_types, mut format_types) =
            (Dictionaries::new(), HashMap::default(), HashMap::default());
        let mut bcf_header = header.clone();
        for line in &mut bcf_header.meta {
            // A reader that skipped or misread a line would assign other indexes, so each is well formed and has `IDX`.
            let verbatim = Definition::parse_well_formed(line).filter(|definition| definition.get_index().is_none());
            let repair_line = || Definition::parse_bytes(line).inspect(|definition| *line = definition.format_line());
            let Some(definition) = verbatim.or_else(repair_line) else { continue };
            line.pop();
            let index = dictionaries.add_definition(&definition, None);
            line.extend(format!(",IDX={index}>").bytes());
            let types = match definition.get_section() {
                Section::Info => &mut info_types,
                Section::Format => &mut format_types,
                Section::Contig | Section::Filter => continue,
            };
            types.entry(definition.id.clone().into_bytes()).or_insert((index, definition.get_value_type()));
        }
        let text = [bcf_header.to_bytes(), vec![0]].concat();
        let start = [MAGIC, &u32::try_from(text.len())?.to_le_bytes(), &text].concat();
        let Dictionaries { contigs, keys } = dictionaries;
        let (sample_count, has_first_allele_phase) = (header.list_samples().len(), has_first_allele_phase(header));
        Ok((
            Self { contigs, keys, info_types, format_types, sample_count, has_first_allele_phase, numbers: Vec::new() },
            start,
        ))
    }

    pub fn get_contig_count(&self) -> usize {
        self.contigs.names.len()
    }

    /// Moves the marked record with which `text` begins to `out`. Returns its contig, and its interval.
    pub fn copy_record(&self, text: &mut &[u8], out: &mut Vec<u8>) -> Option<(&[u8], Interval)> {
        text.split_off_first();
        let [shared, individual, contig, start, length] = read_u32_array(text)?;
        out.extend_from_slice(text.split_off(..8 + shared as usize + individual as usize)?);
        let start = i64::from(start as i32);
        Some((self.contigs.get_name(contig as i32)?, Interval::new(start, start + i64::from(length as i32).max(1))))
    }

    pub fn get_contig_index(&self, name: &[u8]) -> Result<i32> {
        lookup_declared(&self.contigs.indexes, name, Section::Contig)
    }

    /// `interval` is `record.compute_interval()`, which the index needs too.
    pub fn encode_record(&mut self, record: &Record, interval: Interval, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let mut numbers = std::mem::take(&mut self.numbers);
        out.extend([0; 8]);
        self.encode_shared_fields(record, interval, &mut numbers, out)?;
        let shared_length = out.len() - start - 8;
        let format_key_count = self.encode_samples(record, &mut numbers, out)?;
        self.numbers = numbers;
        out[start + FORMAT_KEY_COUNT_OFFSET] =
            u8::try_from(format_key_count).map_err(|_| create_limit_error("255 FORMAT keys"))?;
        let lengths =
            [shared_length, out.len() - start - 8 - shared_length].map(|length| (length as u32).to_le_bytes());
        out[start..start + 8].copy_from_slice(lengths.as_flattened());
        Ok(())
    }

    fn encode_shared_fields(
        &self,
        record: &Record,
        interval: Interval,
        numbers: &mut Vec<i32>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let list_alleles =
            || [record.get_column(Column::Ref)].into_iter().chain(record.iter_alts().filter(|alt| *alt != b"."));
        let (id, qual) = (record.get_column(Column::Id), record.get_column(Column::Qual));

        out.extend(self.get_contig_index(record.get_column(Column::Chrom))?.to_le_bytes());
        ensure!(!record.position.is_overflowed(), create_limit_error("2^31 - 1 for POS"));
        let end = interval.end.min(i32::MAX.into());
        for value in [interval.start, (end - interval.start).min(i32::MAX.into())] {
            out.extend((value as i32).to_le_bytes());
        }
        let qual = parse_float(qual).with_context(|| {
            format!("QUAL {} is not a 32-bit float; correct it, or {WRITE_VCF}", format_excerpt(qual))
        })?;
        out.extend(qual.to_le_bytes());
        for count in [record.iter_entries(Column::Info).count(), list_alleles().count()] {
            out.extend(
                u16::try_from(count).map_err(|_| create_limit_error("65,535 alleles or INFO keys"))?.to_le_bytes(),
            );
        }
        out.extend((self.sample_count as u32).to_le_bytes());
        for text in [if id == b"." { b"" } else { id }].into_iter().chain(list_alleles()) {
            write_texts(out, &[text]);
        }
        numbers.clear();
        for name in record.iter_entries(Column::Filter) {
            numbers.push(lookup_declared(&self.keys.indexes, name, Section::Filter)?);
        }
        write_integers(out, numbers, numbers.len());
        for (key, value) in record.iter_info() {
            let (index, value_type) = lookup_declared(&self.info_types, key, Section::Info)?;
            write_integer(out, index);
            match value {
                [] => out.push(0),
                _ => write_values(out, value_type, &[value], numbers)
                    .map_err(|value| create_type_error(Section::Info, key, value, value_type))?,
            }
        }
        Ok(())
    }

    /// Returns the number of FORMAT keys.
    fn encode_samples(&self, record: &Record, numbers: &mut Vec<i32>, out: &mut Vec<u8>) -> Result<usize> {
        let mut samples = Vec::with_capacity(self.sample_count);
        samples.extend(record.iter_format_and_samples().skip(1).map(|column| column.split(|&byte| byte == b':')));
        if samples.is_empty() && self.sample_count == 0 {
            return Ok(0);
        }
        let (mut values, mut key_count) = (Vec::with_capacity(samples.len()), 0);
        for key in record.iter_format_keys() {
            ensure!(
                samples.len() == self.sample_count,
                "it has {} sample columns, but the header has {}; correct it, or {WRITE_VCF}",
                samples.len(),
                self.sample_count
            );
            let (index, value_type) = lookup_declared(&self.format_types, key, Section::Format)?;
            write_integer(out, index);
            values.clear();
            values.extend(samples.iter_mut().map(|fields| fields.next().unwrap_or(b".")));
            if key == b"GT" {
                let append_codes =
                    |text, codes: &mut _| encode_genotype(text, self.has_first_allele_phase, codes).ok_or(text);
                let length = parse_vectors(&values, END_INT, numbers, append_codes).map_err(|text| {
                    anyhow!("GT {} is not a genotype; correct it, or {WRITE_VCF}", format_excerpt(text))
                })?;
                write_integers(out, numbers, length);
            } else {
                write_values(out, value_type, &values, numbers)
                    .map_err(|value| create_type_error(Section::Format, key, value, value_type))?;
            }
            key_count += 1;
        }
        ensure!(
            samples.into_iter().flatten().all(|field| matches!(field, b"" | b"." | b"./.")),
            "a sample has more fields than FORMAT has keys; correct it, or {WRITE_VCF}"
        );
        Ok(key_count)
    }
}

fn create_limit_error(limit: &str) -> anyhow::Error {
    anyhow!("it exceeds BCF's limit of {limit}; {WRITE_VCF}")
}

fn lookup_declared<T: Copy>(declared: &HashMap<Vec<u8>, T>, id: &[u8], section: Section) -> Result<T> {
    declared.get(id).copied().with_context(|| {
        format!(
            "the header does not declare {} {}, which BCF requires; {PASS_FILE}",
            section.get_name(),
            format_excerpt(id)
        )
    })
}

fn create_type_error(section: Section, key: &[u8], value: &[u8], value_type: ValueType) -> anyhow::Error {
    let (section, key, value) = (section.get_name(), String::from_utf8_lossy(key), format_excerpt(value));
    anyhow!("BCF cannot store {value} in {section}/{key}, which has Type={value_type:?}; {PASS_FILE}")
}
