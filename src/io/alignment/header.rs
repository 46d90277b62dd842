//! The contigs and read groups of a SAM header. Other lines are not parsed, so a malformed one is no error.

use anyhow::{Result, bail};

use crate::genome::Contig;
use crate::io::text::parse_number;

pub struct ReadGroup {
    pub id: Vec<u8>,
    pub sample: Option<Vec<u8>>,
}

pub struct Header {
    pub contigs: Vec<Contig>,
    pub read_groups: Vec<ReadGroup>,
}

impl Header {
    pub fn parse_bytes(text: &[u8]) -> Self {
        let mut header = Self { contigs: Vec::new(), read_groups: Vec::new() };
        for line in text.split(|&byte| byte == b'\n') {
            let get_field =
                |tag: &[u8]| line.trim_ascii().split(|&byte| byte == b'\t').find_map(|text| text.strip_prefix(tag));
            match (line.get(..3), get_field(b"SN:"), get_field(b"LN:").and_then(parse_number), get_field(b"ID:")) {
                (Some(b"@SQ"), Some(name), Some(length), _) => {
                    let aliases = get_field(b"AN:").into_iter().flat_map(|names| names.split(|&byte| byte == b','));
                    let aliases = aliases.map(<[u8]>::to_vec).collect();
                    header.contigs.push(Contig {
                        name: name.to_vec(),
                        length,
                        aliases,
                        md5: get_field(b"M5:").map(<[u8]>::to_ascii_lowercase),
                    });
                }
                (Some(b"@RG"), _, _, Some(id)) => {
                    header
                        .read_groups
                        .push(ReadGroup { id: id.to_vec(), sample: get_field(b"SM:").map(<[u8]>::to_vec) });
                }
                _ => {}
            }
        }
        header
    }

    pub fn check_aligned(&self) -> Result<()> {
        if self.contigs.is_empty() {
            bail!("its header names no contigs (@SQ), so the reads are not aligned; align, sort and index them");
        }
        Ok(())
    }

    pub fn list_samples(&self) -> Vec<&[u8]> {
        let mut samples: Vec<_> = self.read_groups.iter().filter_map(|group| group.sample.as_deref()).collect();
        samples.sort_unstable();
        samples.dedup();
        samples
    }
}
