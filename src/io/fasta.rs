//! Random access to an indexed FASTA, through one bounded cache that all threads and alignment files share.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use md5::{Digest, Md5};
use noodles::bgzf;
use noodles::fasta::{self, fai};

use crate::genome::{ContigDictionary, Interval};
use crate::io::cache::SharedCache;
use crate::io::text::format_truncated_list;

const BLOCK_LENGTH: i64 = 1 << 15;
/// 16 MiB in total.
const CACHED_BLOCK_COUNT: usize = 512;
const CACHED_MD5_COUNT: usize = 1024;
const MISMATCH_REMEDY: &str = "give the FASTA that the reads were aligned to";

/// The `--reference` FASTA, uncompressed or BGZF.
pub struct ReferenceGenome {
    name: String,
    reader: Mutex<fasta::io::BufReader<File>>,
    /// The FAI record of each contig of the `ContigDictionary`.
    fai_records: Vec<Option<fai::Record>>,
    /// Upper-case bases, by contig index and block index.
    blocks: SharedCache<(usize, i64), Vec<u8>>,
    /// The MD5s of whole contigs, which are never evicted.
    contig_md5s: SharedCache<(usize, Interval), u128>,
    interval_md5s: SharedCache<(usize, Interval), u128>,
}

impl ReferenceGenome {
    /// Fails if the FASTA has none of `contigs`, or has one with a different length.
    pub fn open_file(path: &Path, contigs: &ContigDictionary) -> Result<Self> {
        let name = format!("--reference {}", path.display());
        let mut reader = open_reader(path).context(name.clone())?;
        let fai_records = read_fai_records(path, &mut reader, contigs).context(name.clone())?;
        Ok(Self {
            name,
            reader: Mutex::new(reader),
            blocks: SharedCache::new(CACHED_BLOCK_COUNT),
            contig_md5s: SharedCache::new(fai_records.len()),
            interval_md5s: SharedCache::new(CACHED_MD5_COUNT),
            fai_records,
        })
    }

    /// The option and its path, for messages.
    pub fn get_name(&self) -> &str {
        &self.name
    }

    pub fn has_contig(&self, contig: usize) -> bool {
        matches!(self.fai_records.get(contig), Some(Some(_)))
    }

    /// The upper-case bases of `interval`, or `None` if the FASTA lacks the contig. Offsets outside the contig are
    /// `N`, so the base at `offset` is always at index `offset - interval.start`.
    pub fn fetch_bases(&self, contig: usize, interval: Interval) -> Result<Option<Vec<u8>>> {
        let Some(Some(fai_record)) = self.fai_records.get(contig) else { return Ok(None) };
        let mut bases = vec![b'N'; interval.len().max(0) as usize];
        let mut remaining = interval.intersect_with(Interval::new(0, fai_record.length() as i64));
        while !remaining.is_empty() {
            let block_index = remaining.start / BLOCK_LENGTH;
            let read_block = || self.read_block(fai_record, block_index * BLOCK_LENGTH, fai_record.length() as i64);
            let block = self.blocks.get_or_load((contig, block_index), read_block)?;
            let source = &block[(remaining.start % BLOCK_LENGTH) as usize..];
            let length = source.len().min(remaining.len() as usize);
            bases[(remaining.start - interval.start) as usize..][..length].copy_from_slice(&source[..length]);
            remaining.start += length as i64;
        }
        Ok(Some(bases))
    }

    /// The MD5 of the upper-case bases in `interval`, clipped to the contig, or `None` if the FASTA lacks the contig.
    /// The bases are streamed, and do not enter the block cache.
    pub fn compute_md5(&self, contig: usize, interval: Interval) -> Result<Option<u128>> {
        let Some(Some(fai_record)) = self.fai_records.get(contig) else { return Ok(None) };
        let contig_interval = Interval::new(0, fai_record.length() as i64);
        let interval = interval.intersect_with(contig_interval);
        let cache = if interval == contig_interval { &self.contig_md5s } else { &self.interval_md5s };
        let hash_bases = || -> Result<u128> {
            let mut md5 = Md5::new();
            for start in (interval.start..interval.end).step_by(BLOCK_LENGTH as usize) {
                md5.update(self.read_block(fai_record, start, interval.end)?);
            }
            Ok(u128::from_be_bytes(md5.finalize().into()))
        };
        Ok(Some(*cache.get_or_load((contig, interval), hash_bases)?))
    }

    /// Reads `BLOCK_LENGTH` bases from `start`, or fewer if `max_end` comes first.
    fn read_block(&self, fai_record: &fai::Record, start: i64, max_end: i64) -> Result<Vec<u8>> {
        let (start, end) = (start as u64, max_end.min(start + BLOCK_LENGTH) as u64);
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        read_bases(&mut reader, fai_record, start, end).with_context(|| self.name.clone())
    }
}

/// Detects compression from the content.
fn open_reader(path: &Path) -> Result<fasta::io::BufReader<File>> {
    let metadata = std::fs::metadata(path).context("cannot open it; check the path")?;
    ensure!(metadata.is_file(), "this is not a regular file; give an indexed FASTA on disk");
    let (mut file, mut magic) = (File::open(path).context("cannot read it")?, Vec::new());
    file.by_ref().take(14).read_to_end(&mut magic)?;
    file.rewind()?;
    match magic[..] {
        [0x1f, 0x8b, .., b'B', b'C'] => {
            let gzi_index = bgzf::gzi::fs::read(path.with_added_extension("gzi"))
                .context("cannot read its .gzi index; run `samtools faidx` on it")?;
            Ok(fasta::io::BufReader::Bgzf(bgzf::io::IndexedReader::new(file, gzi_index)))
        }
        [0x1f, 0x8b, ..] => bail!("gzip allows no random access; recompress it with `bgzip` and run `samtools faidx`"),
        _ => Ok(fasta::io::BufReader::Uncompressed(BufReader::new(file))),
    }
}

fn read_fai_records(
    path: &Path,
    reader: &mut fasta::io::BufReader<File>,
    contigs: &ContigDictionary,
) -> Result<Vec<Option<fai::Record>>> {
    let index = fai::fs::read(path.with_added_extension("fai"))
        .context("cannot read its .fai index; run `samtools faidx` on it")?;
    let matched_records = match_contigs(index.as_ref(), contigs)?;
    // The end of the last contig moves if the FASTA was truncated or edited after indexing.
    if let Some(last) = index.as_ref().last().filter(|record| record.length() > 0) {
        read_bases(reader, last, last.length().saturating_sub(BLOCK_LENGTH as u64), last.length())?;
    }
    Ok(matched_records)
}

fn match_contigs(fai_records: &[fai::Record], contigs: &ContigDictionary) -> Result<Vec<Option<fai::Record>>> {
    let mut matched_records: Vec<Option<fai::Record>> = contigs.list_names().map(|_| None).collect();
    for record in fai_records {
        let Some(mut contig) = contigs.find_contig(record.name()) else { continue };
        // The dictionary has one mitochondrial contig for each length, and a different length is no error.
        if contigs.is_mitochondrial(contig) {
            let has_same_length = |index: &usize| contigs.get_length(*index) as u64 == record.length();
            let mut candidates = (0..matched_records.len()).filter(has_same_length);
            let Some(index) = candidates.find(|&index| contigs.is_mitochondrial(index)) else { continue };
            contig = index;
        }
        if matched_records[contig].is_none() || record.name() == contigs.get_name(contig) {
            matched_records[contig] = Some(record.clone());
        }
    }
    for (contig, record) in matched_records.iter().enumerate() {
        let expected_length = contigs.get_length(contig) as u64;
        if let Some(record) = record.as_ref().filter(|record| record.length() != expected_length) {
            let (name, length) = (record.name(), record.length());
            bail!("contig {name} has {length} bases, but {expected_length} in the reads' header; {MISMATCH_REMEDY}");
        }
    }
    ensure!(
        matched_records.iter().any(Option::is_some),
        "it has none of the reads' contigs ({}); {MISMATCH_REMEDY}",
        format_truncated_list(contigs.list_names())
    );
    Ok(matched_records)
}

/// Reads the non-empty range `start..end` of a contig. Unlike the library's query, this fails if the lines are not at
/// the offsets that `fai_record` implies.
fn read_bases(
    reader: &mut fasta::io::BufReader<File>,
    fai_record: &fai::Record,
    start: u64,
    end: u64,
) -> Result<Vec<u8>> {
    let (line_length, line_width) = (fai_record.line_base_count().get(), fai_record.line_width().get());
    let mut read_lines = || -> io::Result<Vec<u8>> {
        let terminator_length = line_width.checked_sub(line_length).ok_or(io::ErrorKind::InvalidData)?;
        let file_offset = fai_record.position() + start / line_length * line_width + start % line_length;
        reader.seek(io::SeekFrom::Start(file_offset))?;
        let (mut bases, mut offset) = (vec![0; (end - start) as usize], start);
        let mut terminator = vec![0; terminator_length.min(line_length + 2) as usize];
        while offset < end {
            let line_end = end.min((offset / line_length + 1) * line_length);
            reader.read_exact(&mut bases[(offset - start) as usize..(line_end - start) as usize])?;
            if line_end < end {
                reader.read_exact(&mut terminator)?;
            }
            offset = line_end;
        }
        if !bases.iter().fold(true, |is_valid, &base| is_valid & base.is_ascii_graphic() & (base != b'>')) {
            return Err(io::Error::other("a line has an unexpected length"));
        }
        bases.make_ascii_uppercase();
        Ok(bases)
    };
    read_lines().map_err(|error| {
        anyhow!(
            "cannot read {}:{}-{end} ({error}); the file is truncated or its index is stale, so run `samtools faidx` on it",
            fai_record.name(),
            start + 1
        )
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::genome::Contig;

    fn build_dictionary(contigs: &[(&str, i64)]) -> ContigDictionary {
        let build_contig =
            |&(name, length): &(&str, i64)| Contig { name: name.into(), length, aliases: Vec::new(), md5: None };
        let mut dictionary = ContigDictionary::default();
        dictionary.add_contigs(&contigs.iter().map(build_contig).collect::<Vec<_>>()).unwrap();
        dictionary
    }

    #[test]
    fn bases_are_the_same_for_every_line_format_and_compression() {
        let bases: Vec<_> = (0..100_000usize).map(|index| b"ACGTacgtn"[index * index % 1009 % 9]).collect();
        let expected = [b"NN", &bases.to_ascii_uppercase()[..], b"NNN"].concat();
        let contigs = build_dictionary(&[("chr2", 5), ("chr1", 100_000), ("chrM", 3)]);
        for (line_length, terminator, is_compressed) in [(60, "\n", false), (64, "\r\n", false), (100_000, "\n", true)]
        {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("ref.fa");
            let lines: Vec<_> = bases.chunks(line_length).collect();
            let mut content = [b">MT\nACGT\n>1\n", &lines.join(terminator.as_bytes())[..]].concat();
            if is_compressed {
                let mut writer = bgzf::io::Writer::new(Vec::new());
                writer.write_all(&content[..50_000]).and_then(|()| writer.flush()).unwrap();
                let gzi_index = [1, writer.position(), 50_000].map(u64::to_le_bytes).concat();
                std::fs::write(path.with_added_extension("gzi"), gzi_index).unwrap();
                writer.write_all(&content[50_000..]).unwrap();
                content = writer.finish().unwrap();
            }
            std::fs::write(&path, content).unwrap();
            let fai_text =
                format!("MT\t4\t4\t4\t5\n1\t100000\t12\t{line_length}\t{}\n", line_length + terminator.len());
            std::fs::write(path.with_added_extension("fai"), fai_text).unwrap();
            let reference = ReferenceGenome::open_file(&path, &contigs).unwrap();
            for (start, end) in [(70_000, 70_001), (32_767, 32_769), (5, 5), (100_001, 100_003), (-2, 100_003)] {
                let fetched = reference.fetch_bases(1, Interval::new(start, end)).unwrap().unwrap();
                assert!(fetched == expected[(start + 2) as usize..(end + 2) as usize], "{start}..{end}");
            }
            for missing_contig in [0, 2] {
                assert_eq!(reference.fetch_bases(missing_contig, Interval::new(0, 1)).unwrap(), None);
            }
        }
    }
}
