//! Entry points into svpipe's own parsers, for the targets in `fuzz/`. The unit tests compile and run them too.

mod alignments;
// The table parser does not depend on the feature `train`, whose build time the fuzzers avoid.
#[cfg(not(feature = "train"))]
#[path = "../train/dataset/sample_table.rs"]
mod sample_table;

use std::io::Cursor;
use std::path::Path;

use crate::genome::ContigDictionary;
use crate::io::bed::parse_bed;
use crate::io::text::LineReader;
use crate::io::vcf::{Entry, Reader, bcf};
#[cfg(feature = "train")]
use crate::train::SampleSpec;
pub use alignments::fuzz_alignments;
#[cfg(not(feature = "train"))]
use sample_table::SampleSpec;

/// Parses VCF or BCF through to each allele's SV, and encodes it as BCF.
pub fn fuzz_calls(bytes: &[u8]) {
    let Ok(mut reader) = Reader::new(Box::new(Cursor::new(bytes.to_vec())), String::new()) else { return };
    let mut header = reader.get_header().clone();
    if bytes.len().is_multiple_of(3)
        && let Ok(mut reader) = Reader::new(Box::new(Cursor::new(bytes.to_vec())), String::new())
    {
        let mut schema = bcf::Schema::from_header(&header);
        while let Ok(Some((record, _))) = reader.next_record() {
            schema.add_record(&record);
        }
        schema.update_header(&mut header, &ContigDictionary::default());
    }
    let mut encoder = bcf::Encoder::new(&header);
    if bytes.len().is_multiple_of(2) {
        reader.skip_non_sv_decoding();
    }
    while let Ok(Some((entry, _))) = reader.next_entry() {
        let Entry::Text(record) = entry else { continue };
        assert!([0, record.iter_alts().count()].contains(&record.parse_sv_alleles().len()));
        if let Ok((encoder, _)) = &mut encoder {
            encoder.encode_record(&record, record.compute_interval(), &mut Vec::new()).ok();
        }
    }
}

/// Parses a BED file and a table of training samples.
pub fn fuzz_tables(bytes: &[u8]) {
    let open_lines = || LineReader::new(Box::new(Cursor::new(bytes.to_vec())), String::new());
    parse_bed(open_lines()).ok();
    SampleSpec::parse_table(open_lines(), Path::new("")).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entry_point_panics_on_prefixes_of_a_vcf() {
        let bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/truth.vcf")).unwrap();
        for length in (0..bytes.len()).step_by(997) {
            [fuzz_calls, fuzz_tables, fuzz_alignments].iter().for_each(|fuzz_input| fuzz_input(&bytes[..length]));
        }
    }
}
