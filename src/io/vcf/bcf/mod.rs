//! BCF 2.2 to and from VCF text (VCF specification, section 6).
//!
//! `noodles-bcf` needs a header that is valid as a whole, which a quarter of real callers do not write.

mod decode;
mod encode;
mod genotype;
mod schema;
pub(super) mod values;
mod vectors;

use foldhash::HashMap;

pub use decode::{Decoder, NonSvRecord};
pub use encode::Encoder;
pub use schema::{Schema, add_default_contigs};

use super::{Definition, Header, Section};

const MAGIC: &[u8] = b"BCF\x02\x02";

/// Comes before a record that is passed among lines of text. No line made from BCF begins with it.
pub const RECORD_MARK: u8 = 0;

/// Exceeds the contig count of the most fragmented assembly.
const MAX_INDEX: usize = 1 << 24;

const INT8: u8 = 1;
const INT16: u8 = 2;
const INT32: u8 = 3;
const FLOAT: u8 = 5;
const CHAR: u8 = 7;

/// Each integer width reserves its lowest value for "missing" and the next for "end of vector".
const MISSING_INT: i32 = i32::MIN;
const END_INT: i32 = i32::MIN + 1;
const MISSING_FLOAT: u32 = 0x7f80_0001;
const END_FLOAT: u32 = 0x7f80_0002;

/// The first `N` little-endian integers of `bytes`.
fn read_u32_array<const N: usize>(bytes: &[u8]) -> Option<[u32; N]> {
    Some(bytes.as_chunks().0.first_chunk::<N>()?.map(u32::from_le_bytes))
}

/// Maps IDs to the indexes that records contain.
#[derive(Default, PartialEq)]
struct Dictionary {
    indexes: HashMap<Vec<u8>, i32>,
    /// By index.
    names: Vec<Option<Box<[u8]>>>,
}

#[derive(PartialEq)]
struct Dictionaries {
    contigs: Dictionary,
    /// Filters, INFO keys and FORMAT keys.
    keys: Dictionary,
}

impl Dictionaries {
    fn new() -> Self {
        let mut keys = Dictionary::default();
        keys.add_entry(b"PASS", None);
        Self { contigs: Dictionary::default(), keys }
    }

    /// Returns the index of the ID. A new ID gets `declared_index`, or else the next index.
    fn add_definition(&mut self, definition: &Definition, declared_index: Option<usize>) -> i32 {
        let dictionary = if definition.get_section() == Section::Contig { &mut self.contigs } else { &mut self.keys };
        dictionary.add_entry(definition.id.as_bytes(), declared_index)
    }
}

impl Dictionary {
    fn add_entry(&mut self, name: &[u8], declared_index: Option<usize>) -> i32 {
        let new_index = declared_index.filter(|&index| index < MAX_INDEX).unwrap_or(self.names.len());
        let index = *self.indexes.entry(name.to_vec()).or_insert(new_index as i32);
        self.names.resize(self.names.len().max(index as usize + 1), None);
        self.names[index as usize].get_or_insert_with(|| name.into());
        index
    }

    fn get_name(&self, index: i32) -> Option<&[u8]> {
        self.names.get(usize::try_from(index).ok()?)?.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::io::vcf::Reader;

    #[test]
    fn every_value_type_round_trips() {
        let text = "##fileformat=VCFv4.2\n\
            ##contig=<ID=1>\n\
            ##FILTER=<ID=q5,Description=\"\">\n\
            ##FILTER=<ID=q6,Description=\"\">\n\
            ##INFO=<ID=F,Number=0,Type=Flag,Description=\"\">\n\
            ##INFO=<ID=I,Number=.,Type=Integer,Description=\"\">\n\
            ##INFO=<ID=R,Number=.,Type=Float,Description=\"\">\n\
            ##INFO=<ID=S,Number=.,Type=String,Description=\"\">\n\
            ##FORMAT=<ID=GT,Number=.,Type=String,Description=\"\">\n\
            ##FORMAT=<ID=I,Number=.,Type=Integer,Description=\"\">\n\
            ##FORMAT=<ID=S,Number=.,Type=String,Description=\"\">\n\
            ##FORMAT=<ID=R,Number=.,Type=Float,Description=\"\">\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n\
            1\t0\t.\tN\t.\t.\t.\t.\tGT\t.\t./.\n\
            1\t5\tx\tACGTACGTACGTACGTACGT\tA,<DEL>\t0.1\tq5;q6\tF;I=-121,.,70000;R=1.5,.;S=a,b\t\
            GT:I:S:R\t0|2:1,300:text:.\t1:.:.:2.25,3\n";
        let mut reader = Reader::new(Box::new(Cursor::new(text)), "test".into()).unwrap();
        let (mut encoder, mut bytes) = Encoder::new(reader.get_header()).unwrap();
        while let Some((record, _)) = reader.next_record().unwrap() {
            encoder.encode_record(&record, record.compute_interval(), &mut bytes).unwrap();
        }
        let mut reader = Reader::new(Box::new(Cursor::new(bytes)), "test".into()).unwrap();
        let mut decoded = reader.get_header().to_bytes();
        while let Some((record, _)) = reader.next_record().unwrap() {
            decoded.extend(record.line.iter().chain(b"\n"));
        }
        assert_eq!(String::from_utf8(decoded).unwrap(), text);
    }
}
