//! Summarizes a CIGAR that is packed as in BAM.

use super::{Indel, Segment};

/// Shorter indels are mostly sequencing errors.
pub const MIN_INDEL_LENGTH: i64 = 12;
/// The intermediate value that replaces MAPQ 255 (unavailable).
const UNKNOWN_MAPQ: u8 = 20;
/// Bit masks of operation codes, in the order MIDNSHP=X. A `match` would cause branch mispredictions on noisy reads.
const MATCH: u32 = 0b1_1000_0001;
const INDEL: u32 = 0b110;
const CLIP: u32 = 0b11_0000;
const ON_REFERENCE: u32 = MATCH | 0b1100;
const ON_READ: u32 = MATCH | CLIP | 0b10;
/// Nearly every chunk of a noisy read has only matches and short indels, which are summed with SIMD instructions.
const CHUNK_LENGTH: usize = 32;

/// 1 if `mask` has the code of `operation`, and otherwise 0.
fn get_mask_bit(operation: u32, mask: u32) -> i64 {
    i64::from(mask >> (operation & 0xf) & 1)
}

/// Whether a read with few operations ends at or before `offset`. A longer CIGAR is not worth a further pass.
pub fn is_simple_and_ends_before(cigar: &[u8], start: i64, offset: i64) -> bool {
    let operations = cigar.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    let lengths = operations.map(|operation| get_mask_bit(operation, ON_REFERENCE) * i64::from(operation >> 4));
    lengths.len() <= CHUNK_LENGTH && start + lengths.sum::<i64>() <= offset
}

#[derive(Default)]
pub struct CigarSummary {
    pub end: i64,
    pub matched_length: i64,
    pub indel_count: i64,
    /// Soft and hard clips together, on the left and right.
    pub clips: [i64; 2],
    pub read_length: i64,
}

impl CigarSummary {
    /// Appends each long indel to `indels`, with its offset in the read.
    pub fn new(cigar: &[u8], start: i64, indels: &mut Vec<(Indel, i64)>) -> Self {
        let mut summary = Self { end: start, ..Self::default() };
        let (chunks, remainder) = cigar.as_chunks().0.as_chunks::<CHUNK_LENGTH>();
        for chunk in chunks {
            if !summary.try_add_simple_chunk(chunk) {
                summary.add_each_operation(chunk, start, indels);
            }
        }
        summary.add_each_operation(remainder, start, indels);
        summary
    }

    /// Returns false, and adds nothing, unless `chunk` has only matches and short indels.
    fn try_add_simple_chunk(&mut self, chunk: &[[u8; 4]; CHUNK_LENGTH]) -> bool {
        let (mut total_length, mut inserted, mut deleted, mut is_simple) = (0u32, 0u32, 0u32, true);
        for operation in chunk.map(u32::from_le_bytes) {
            let (code, length) = (operation & 0xf, operation >> 4);
            // The upper half counts the indels, and the lower half sums their lengths.
            let counted_length = 1 << 16 | length;
            total_length = total_length.wrapping_add(length);
            inserted = inserted.wrapping_add(if code == 1 { counted_length } else { 0 });
            deleted = deleted.wrapping_add(if code == 2 { counted_length } else { 0 });
            let is_match = (code == 0) | (code == 7) | (code == 8);
            let max_length = if is_match {
                1 << 24
            } else if (code == 1) | (code == 2) {
                MIN_INDEL_LENGTH as i32
            } else {
                0
            };
            is_simple &= (length as i32) < max_length;
        }
        if is_simple {
            let [inserted_length, deleted_length] = [inserted, deleted].map(|sum| i64::from(sum & 0xffff));
            let matched_length = i64::from(total_length) - inserted_length - deleted_length;
            self.end += matched_length + deleted_length;
            self.read_length += matched_length + inserted_length;
            self.matched_length += matched_length;
            self.indel_count += i64::from((inserted + deleted) >> 16);
        }
        is_simple
    }

    fn add_each_operation(&mut self, operations: &[[u8; 4]], start: i64, indels: &mut Vec<(Indel, i64)>) {
        for operation in operations.iter().map(|&bytes| u32::from_le_bytes(bytes)) {
            let (offset, length) = (self.end, i64::from(operation >> 4));
            let reference_length = get_mask_bit(operation, ON_REFERENCE) * length;
            if get_mask_bit(operation, CLIP) == 1 {
                self.clips[usize::from(offset > start)] += length;
            } else if get_mask_bit(operation, INDEL) * length >= MIN_INDEL_LENGTH {
                let (end, length_change) = (offset + reference_length, length - 2 * reference_length);
                indels.push((Indel { start: offset, end, length_change, is_split: false }, self.read_length));
            }
            self.end += reference_length;
            self.read_length += get_mask_bit(operation, ON_READ) * length;
            self.matched_length += get_mask_bit(operation, MATCH) * length;
            self.indel_count += get_mask_bit(operation, INDEL);
        }
    }

    pub fn to_segment(&self, contig: usize, start: i64, reverse: bool, mapq: Option<u8>) -> Segment {
        let (leading_clip, trailing_clip) = (self.clips[usize::from(reverse)], self.clips[usize::from(!reverse)]);
        let mapq = mapq.unwrap_or(UNKNOWN_MAPQ);
        Segment {
            contig,
            start,
            end: self.end,
            reverse,
            mapq,
            read_start: leading_clip,
            read_end: self.read_length - trailing_clip,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cigar_operations_consume_read_and_reference_as_specified() {
        let pack = |(length, letter): (u32, u8)| {
            length << 4 | b"MIDNSHP=X".iter().position(|&symbol| symbol == letter).unwrap() as u32
        };
        let cigar = [(3, b'H'), (4, b'S'), (10, b'='), (1, b'X'), (20, b'I'), (2, b'P'), (5, b'M'), (30, b'D')];
        let rest = [(5, b'M'), (100, b'N'), (2, b'D'), (5, b'M'), (9, b'S')];
        let mut indels = Vec::new();
        let cigar: Vec<_> = cigar.into_iter().chain(rest).map(pack).flat_map(u32::to_le_bytes).collect();
        let summary = CigarSummary::new(&cigar, 1000, &mut indels);
        let indel = |start, end, length_change| Indel { start, end, length_change, is_split: false };
        assert_eq!(indels, [(indel(1011, 1011, 20), 18), (indel(1016, 1046, -30), 43)]);
        assert_eq!((summary.end, summary.matched_length, summary.indel_count, summary.read_length), (1158, 26, 3, 62));
        let reverse = summary.to_segment(0, 1000, true, None);
        assert_eq!((reverse.read_start, reverse.read_end), (9, 55));

        // Whole chunks, with and without a long indel.
        let noise = [(7, b'M'), (2, b'I'), (3, b'D')].map(pack).map(u32::to_le_bytes).repeat(40).into_flattened();
        let cigar = [&noise[..], &pack((50, b'D')).to_le_bytes(), &noise].concat();
        indels.clear();
        let summary = CigarSummary::new(&cigar, 0, &mut indels);
        assert_eq!(indels, [(indel(400, 450, -50), 360)]);
        assert_eq!(
            (summary.end, summary.matched_length, summary.indel_count, summary.read_length),
            (850, 560, 161, 720)
        );
    }
}
