//! Samples error-free reads from rearranged haplotypes, and writes the alignments that an aligner would.

use rand::{RngExt, SeedableRng};

use super::build_sam_record;

pub type Rng = rand::rngs::Xoshiro256PlusPlus;

const MIN_ALIGNED_LENGTH: i64 = 25;
const SHORT_READ_LENGTH: i64 = 150;

/// A part of a haplotype: an interval of a contig, or novel sequence if the contig is `*`.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub contig: &'static str,
    pub start: i64,
    pub end: i64,
    pub is_reverse: bool,
}

impl Part {
    pub fn on_chr1(start: i64, end: i64) -> Self {
        Self { contig: "chr1", start, end, is_reverse: false }
    }

    pub fn on_chr2(start: i64, end: i64) -> Self {
        Self { contig: "chr2", ..Self::on_chr1(start, end) }
    }

    pub fn new_novel(length: i64) -> Self {
        Self { contig: "*", ..Self::on_chr1(0, length) }
    }

    pub fn to_inverted(self) -> Self {
        Self { is_reverse: !self.is_reverse, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Library {
    Long,
    Paired,
    /// Outward-facing pairs of 3 kb fragments.
    MatePair,
}

/// One aligned part of a read, with its offset along the haplotype from the read's start.
struct Alignment {
    part: Part,
    offset: i64,
}

impl Alignment {
    fn get_length(&self) -> i64 {
        self.part.end - self.part.start
    }

    fn format_cigar(&self, read_length: i64) -> String {
        let mut clips = [self.offset, read_length - self.offset - self.get_length()];
        clips.rotate_left(self.part.is_reverse.into());
        let [left, right] = clips.map(|length| if length > 0 { format!("{length}S") } else { String::new() });
        format!("{left}{}M{right}", self.get_length())
    }
}

/// The alignments of the bases `start..end` of `haplotype`, longest first.
fn align_read(haplotype: &[Part], start: i64, end: i64) -> Vec<Alignment> {
    let (mut alignments, mut part_start) = (Vec::new(), 0);
    for &part in haplotype {
        let length = part.end - part.start;
        let (from, to) = ((start - part_start).max(0), (end - part_start).min(length));
        if to - from >= MIN_ALIGNED_LENGTH && part.contig != "*" {
            let interval =
                if part.is_reverse { (part.end - to, part.end - from) } else { (part.start + from, part.start + to) };
            alignments.push(Alignment {
                part: Part { start: interval.0, end: interval.1, ..part },
                offset: part_start + from - start,
            });
        }
        part_start += length;
    }
    alignments.sort_by_key(|alignment| -alignment.get_length());
    alignments
}

/// `is_opposite` is set if the read is from the haplotype's reverse strand. `mate` has its flags and position.
fn format_records(
    name: &str,
    alignments: &[Alignment],
    length: i64,
    is_opposite: bool,
    mate: Option<(u16, Part)>,
) -> Vec<String> {
    let is_reverse = |alignment: &Alignment| alignment.part.is_reverse != is_opposite;
    let records = alignments.iter().enumerate().map(|(index, alignment)| {
        let flags = 16 * u16::from(is_reverse(alignment)) + 2048 * u16::from(index > 0) + mate.map_or(0, |mate| mate.0);
        let mut record =
            build_sam_record(name, flags, alignment.part.contig, alignment.part.start, &alignment.format_cigar(length));
        if let Some((_, mate)) = mate {
            record = record.replace("*\t0\t0", &format!("{}\t{}\t0", mate.contig, mate.start + 1));
        }
        let others = alignments.iter().enumerate().filter(|&(other_index, _)| other_index != index);
        let entries = others.map(|(_, other)| {
            let strand = if is_reverse(other) { '-' } else { '+' };
            format!("{},{},{strand},{},60,0;", other.part.contig, other.part.start + 1, other.format_cigar(length))
        });
        if alignments.len() > 1 { format!("{record}\tSA:Z:{}", entries.collect::<String>()) } else { record }
    });
    records.collect()
}

/// SAM lines for each of `haplotypes` at `depth`, with evenly spaced fragments.
pub fn sequence_haplotypes(haplotypes: &[&[Part]], library: Library, depth: i64) -> Vec<String> {
    let (mut rng, mut records) = (Rng::seed_from_u64(1), Vec::new());
    let (lengths, step) = match library {
        Library::Long => (8_000..12_000, 10_000 / depth),
        Library::Paired => (350..550, 2 * SHORT_READ_LENGTH / depth),
        Library::MatePair => (2_500..3_500, 2 * SHORT_READ_LENGTH / depth),
    };
    for (haplotype_index, haplotype) in haplotypes.iter().enumerate() {
        let total_length: i64 = haplotype.iter().map(|part| part.end - part.start).sum();
        for offset in (0..total_length - lengths.end).step_by(step as usize) {
            let start = offset + rng.random_range(0..step);
            let (name, end) =
                (format!("{library:?}{haplotype_index}_{offset}"), start + rng.random_range(lengths.clone()));
            if library == Library::Long {
                records.extend(format_records(
                    &name,
                    &align_read(haplotype, start, end),
                    end - start,
                    rng.random(),
                    None,
                ));
                continue;
            }
            let reads =
                [start, end - SHORT_READ_LENGTH].map(|start| align_read(haplotype, start, start + SHORT_READ_LENGTH));
            for index in 0..2 {
                let is_opposite = (index == 1) != (library == Library::MatePair);
                let mate = match (reads[1 - index].first(), reads[index].first()) {
                    (Some(mate), _) => (32 * u16::from(mate.part.is_reverse == is_opposite), mate.part),
                    (None, Some(own)) => (8, own.part),
                    (None, None) => continue,
                };
                let flags = 1 + (64 << index) + mate.0;
                records.extend(format_records(
                    &name,
                    &reads[index],
                    SHORT_READ_LENGTH,
                    is_opposite,
                    Some((flags, mate.1)),
                ));
            }
        }
    }
    records
}

/// chr1 from 50 kb to 250 kb, with `replacement` instead of the bases `start..end`.
pub fn replace_interval(start: i64, end: i64, replacement: &[Part]) -> Vec<Part> {
    [&[Part::on_chr1(50_000, start)], replacement, &[Part::on_chr1(end, 250_000)]].concat()
}

/// Reads at 30x of a sample with one reference haplotype and `haplotype`.
pub fn sequence_carrier(haplotype: &[Part], library: Library) -> Vec<String> {
    sequence_haplotypes(&[&[Part::on_chr1(50_000, 250_000)], haplotype], library, 15)
}

pub fn generate_bases(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| char::from(b"ACGT"[rng.random_range(0..4)])).collect()
}
