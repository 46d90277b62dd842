//! Indexed BAM and CRAM files, queried by tile and reduced to the fields that are evidence of SVs.

mod bam;
mod cigar;
mod coverage;
mod cram;
mod detail;
mod excerpt;
mod header;
mod path;
mod query;
mod record;
mod sink;
mod subsample;
#[cfg(test)]
mod tests;
mod tile_cache;
mod tiles;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::xxh3_64;

use crate::genome::ContigDictionary;
use crate::io::fasta::ReferenceGenome;
pub use coverage::BIN_LENGTH;
pub use detail::{AlignmentDetail, CigarOperation};
pub use excerpt::Excerpt;
#[cfg(any(fuzzing, test))]
pub use header::Header;
pub use path::AlignmentPath;

use query::{FileContigs, Query, RecordVisitor};
pub use record::{Alignment, Indel, Mate, ReadType, Segment, collect_read_segments};
pub use sink::TagSelection;
#[cfg(any(fuzzing, test))]
pub use sink::{AlignmentSink, RawAlignment};
pub use subsample::{ReadSubsample, collect_distinct, find_common_cutoffs};
use tile_cache::TileCache;
pub use tiles::{TILE_LENGTH, TileId, Tiles, Window};

/// At least one alignment file, and the union of their contigs.
pub struct AlignmentFiles {
    pub files: Vec<AlignmentFile>,
    pub contigs: Arc<ContigDictionary>,
}

impl AlignmentFiles {
    pub fn open_files<'a>(
        files: impl Iterator<Item = (&'a AlignmentPath, ReadGroupSelection<'a>)>,
        reference: Option<&Path>,
    ) -> Result<Self> {
        let mut contigs = ContigDictionary::default();
        let index_cache = bam::IndexCache::default();
        let files = files
            .map(|(location, selection)| AlignmentFile::open_file(location, selection, &index_cache, &mut contigs));
        let mut files: Vec<_> = files.collect::<Result<_>>()?;
        let reference = reference.map(|path| ReferenceGenome::open_file(path, &contigs)).transpose()?.map(Arc::new);
        let tile_cache = Arc::default();
        for (index, file) in files.iter_mut().enumerate() {
            (file.index, file.tile_cache, file.reference) = (index, Arc::clone(&tile_cache), reference.clone());
            file.tags.keeps_short_read_bases = reference.is_some();
            if let Format::Cram(cram) = &file.format {
                cram.check_reference(file.get_contigs(&contigs), file.get_reference()).context(file.name.clone())?;
            }
        }
        Ok(Self { files, contigs: Arc::new(contigs) })
    }
}

/// One alignment file. Each query opens the file again, so a cohort holds no file descriptor between queries.
pub struct AlignmentFile {
    name: String,
    /// The distinct `@RG SM` values, sorted.
    samples: Vec<Vec<u8>>,
    format: Format,
    /// For each of the file's contigs, its index in the `ContigDictionary`.
    contig_indices: Vec<usize>,
    tags: TagSelection,
    malformed_sa_count: AtomicU64,
    has_paired_reads: AtomicBool,
    reference: Option<Arc<ReferenceGenome>>,
    /// Its index in `AlignmentFiles::files`, which all share `tile_cache`.
    index: usize,
    tile_cache: Arc<TileCache>,
}

enum Format {
    Bam(bam::Bam),
    Cram(cram::Cram),
}

/// The read groups to use from a file that has several samples.
#[derive(Clone, Copy)]
pub enum ReadGroupSelection<'a> {
    Unspecified,
    All,
    Sample(&'a str),
}

impl AlignmentFile {
    /// Opens and checks a file, and adds its contigs to `contigs`.
    fn open_file(
        location: &AlignmentPath,
        selection: ReadGroupSelection,
        index_cache: &bam::IndexCache,
        contigs: &mut ContigDictionary,
    ) -> Result<Self> {
        let name = location.get_name();
        let mut open_file = || -> Result<_> {
            let source = location.open_source()?;
            let (header, format) = if source.is_cram()? {
                cram::Cram::open_file(location, source).map(|(header, cram)| (header, Format::Cram(cram)))?
            } else {
                bam::Bam::open_file(location, source, index_cache).map(|(header, bam)| (header, Format::Bam(bam)))?
            };
            log::debug!("{name}: {} contigs and {} read groups", header.contigs.len(), header.read_groups.len());
            let contig_indices = contigs.add_contigs(&header.contigs)?;
            let tags = TagSelection {
                read_group_ids: select_read_groups(&header, selection)?,
                has_several_read_groups: header.read_groups.len() > 1,
                file_hash: xxh3_64(name.as_bytes()),
                ..TagSelection::default()
            };
            Ok(Self {
                name: name.clone(),
                samples: header.list_samples().into_iter().map(<[u8]>::to_vec).collect(),
                format,
                contig_indices,
                tags,
                malformed_sa_count: AtomicU64::new(0),
                has_paired_reads: AtomicBool::new(false),
                reference: None,
                index: 0,
                tile_cache: Arc::default(),
            })
        };
        open_file().context(name.clone())
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    pub fn enable_haplotype_tags(&mut self) {
        self.tags.reads_haplotype_tags = true;
    }

    /// The `--reference` FASTA, which all files of one `AlignmentFiles` share.
    pub fn get_reference(&self) -> Option<&ReferenceGenome> {
        self.reference.as_deref()
    }

    /// The distinct `SM` values of its read groups.
    pub fn list_samples(&self) -> Vec<&[u8]> {
        self.samples.iter().map(Vec::as_slice).collect()
    }

    pub fn has_sample(&self, sample: &str) -> bool {
        self.samples.iter().any(|name| name == sample.as_bytes())
    }

    /// Adds the file's alignments to the tiles that they overlap.
    fn fill_tiles(&self, tiles: &mut Tiles, contigs: &ContigDictionary) -> Result<()> {
        let query = Query::new(self.get_contigs(contigs), tiles.list_intervals());
        let mut sink = sink::AlignmentSink::new(tiles, contigs, &self.contig_indices, &self.tags);
        self.scan_records(&query, &mut |record| sink.add_record(record))?;
        self.malformed_sa_count.fetch_add(sink.skipped_sa_count, Ordering::Relaxed);
        self.has_paired_reads.fetch_or(sink.has_paired_reads, Ordering::Relaxed);
        Ok(())
    }

    /// Whether any query so far has found a paired read. That depends on their order, so it only guides prefetching.
    pub fn has_paired_reads(&self) -> bool {
        self.has_paired_reads.load(Ordering::Relaxed)
    }

    fn get_contigs<'a>(&'a self, dictionary: &'a ContigDictionary) -> FileContigs<'a> {
        FileContigs { dictionary, indices: &self.contig_indices }
    }

    fn scan_records(&self, query: &Query, visit: RecordVisitor) -> Result<()> {
        match &self.format {
            Format::Bam(bam) => bam.scan_records(query, visit),
            Format::Cram(cram) => cram.scan_records(query, self.get_reference(), visit),
        }
        .with_context(|| self.name.clone())
    }

    pub fn log_warnings(&self) {
        if let count @ 1.. = self.malformed_sa_count.load(Ordering::Relaxed) {
            log::warn!("{}: skipped a malformed SA entry {count} times, and kept the read", self.name);
        }
    }
}

fn select_read_groups(header: &header::Header, selection: ReadGroupSelection) -> Result<Option<Vec<Vec<u8>>>> {
    let samples = header.list_samples();
    match selection {
        _ if samples.len() <= 1 => Ok(None),
        ReadGroupSelection::All => Ok(None),
        ReadGroupSelection::Sample(name) if samples.contains(&name.as_bytes()) => {
            let groups = header.read_groups.iter().filter(|group| group.sample.as_deref() == Some(name.as_bytes()));
            Ok(Some(groups.map(|group| group.id.clone()).collect()))
        }
        _ => bail!(
            "its read groups name several samples ({}); pick one with --bam SAMPLE=FILE, or pool them with --one-sample",
            crate::io::text::format_truncated_list(samples.iter().map(|name| String::from_utf8_lossy(name)))
        ),
    }
}
