//! The CSI or TBI index of the output, built as its records are written.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use noodles::core::Position;
use noodles::csi::binning_index::index::reference_sequence::bin::Chunk;
use noodles::csi::binning_index::index::reference_sequence::index::{BinnedIndex, LinearIndex};
use noodles::csi::binning_index::index::{ReferenceSequence, header};
use noodles::csi::binning_index::{Indexer, ReferenceSequence as _};
use noodles::{csi, tabix};

use super::bcf;
use crate::genome::Interval;

const MIN_SHIFT: u8 = 14;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum IndexKind {
    Csi,
    Tbi,
}

impl IndexKind {
    pub const ALL: [Self; 2] = [Self::Csi, Self::Tbi];

    pub fn build_path(self, output: &Path) -> PathBuf {
        output.with_added_extension(if self == Self::Csi { "csi" } else { "tbi" })
    }

    /// Levels of bins: five cover 2^29 bases, as in TBI, and six cover 2^32.
    fn get_depth(self) -> u8 {
        if self == Self::Csi { 6 } else { 5 }
    }
}

pub struct IndexBuilder {
    pub kind: IndexKind,
    /// Contigs are indexed in order of first appearance.
    indexer: Indexer<LinearIndex>,
    contig_indexes: HashMap<Vec<u8>, usize>,
    previous_start: (usize, i64),
}

impl IndexBuilder {
    pub fn new(kind: IndexKind) -> Self {
        let indexer = Indexer::new(MIN_SHIFT, kind.get_depth()).expect("both depths are valid");
        Self { kind, indexer, contig_indexes: HashMap::new(), previous_start: (0, 0) }
    }

    pub fn add_record(&mut self, name: &[u8], interval: Interval, chunk: Chunk) -> Result<()> {
        let span @ [pos, _] = [interval.start + 1, interval.end];
        if !self.contig_indexes.contains_key(name) {
            self.contig_indexes.insert(name.to_vec(), self.contig_indexes.len());
        }
        let contig = self.contig_indexes[name];
        if (contig, pos) < self.previous_start {
            bail!("-W needs sorted records, and this one is out of order; run `bcftools sort` first");
        }
        self.previous_start = (contig, pos);
        let max_position = 1 << (MIN_SHIFT + 3 * self.kind.get_depth());
        // An overflowed POS is indexed at the last position.
        if (max_position..=i32::MAX.into()).contains(&pos) {
            bail!("POS {pos} exceeds the TBI limit of 2^29 - 1; use -W=csi");
        }
        let [start, end] =
            span.map(|position| Position::new(position.min(max_position - 1) as usize).unwrap_or(Position::MIN));
        Ok(self.indexer.add_record(Some((contig, start, end, true)), chunk)?)
    }

    /// A BCF index uses the contig indexes of `encoder`. A VCF index lists the contig names.
    pub fn write_index(self, out: &mut dyn Write, encoder: Option<&bcf::Encoder>) -> io::Result<()> {
        let mut names: Vec<_> = self.contig_indexes.into_iter().collect();
        names.sort_by_key(|&(_, index)| index);
        let built = self.indexer.build(names.len());
        let text_header = header::Builder::vcf()
            .set_reference_sequence_names(names.iter().map(|(name, _)| name.clone().into()).collect())
            .build();
        if self.kind == IndexKind::Tbi {
            let contigs = built.reference_sequences().to_vec();
            let index = tabix::Index::builder().set_header(text_header).set_reference_sequences(contigs).build();
            let mut writer = tabix::io::Writer::new(out);
            return writer.write_index(&index).and_then(|()| writer.try_finish());
        }
        // No minimum offsets: the library's are those of the records in each bin, which would exclude a long deletion that
        // starts in an earlier bin.
        let remove_offsets = |contig: &ReferenceSequence<LinearIndex>| {
            ReferenceSequence::new(contig.bins().clone(), BinnedIndex::default(), contig.metadata().cloned())
        };
        let mut contigs: Vec<_> = built.reference_sequences().iter().map(remove_offsets).collect();
        let mut index = csi::Index::builder().set_min_shift(MIN_SHIFT).set_depth(self.kind.get_depth());
        if let Some(encoder) = encoder {
            let empty = ReferenceSequence::new(Default::default(), BinnedIndex::default(), None);
            let mut by_index = vec![empty; encoder.get_contig_count()];
            for ((name, _), contig) in names.iter().zip(contigs) {
                by_index[encoder.get_contig_index(name).map_err(io::Error::other)? as usize] = contig;
            }
            contigs = by_index;
        } else {
            index = index.set_header(text_header);
        }
        let mut writer = csi::io::Writer::new(out);
        writer.write_index(&index.set_reference_sequences(contigs).build())?;
        writer.get_mut().try_finish()
    }
}
