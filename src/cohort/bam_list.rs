//! `--bam-list`: one sample a line, as a path or as a name, a tab and a path.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::BamArg;
use crate::io::alignment::AlignmentPath;
use crate::io::remote::redact_urls;
use crate::io::text::{LineReader, format_excerpt, split_cells};

/// A header row is recognized by one of these in the name of its last column.
const PATH_COLUMN_WORDS: [&str; 6] = ["bam", "cram", "path", "file", "reads", "alignment"];

/// Paths are relative to the working directory, as in samtools' and bcftools' lists.
pub fn read_bam_list(path: &Path) -> Result<Vec<BamArg>> {
    let (mut lines, mut bams) = (LineReader::open_file(path)?, Vec::new());
    while lines.read_next_line()? {
        let bam = parse_line(lines.get_line(), bams.is_empty()).map_err(|error| lines.create_error(error))?;
        let list_line = Some(format!("{}:{}", lines.get_name(), lines.get_line_number()));
        bams.extend(bam.map(|bam| BamArg { list_line, ..bam }));
    }
    ensure!(!bams.is_empty(), "{}: --bam-list names no file; write one BAM or CRAM path a line", lines.get_name());
    Ok(bams)
}

/// `None` for a comment, an empty row or a header row. The separator is the first that yields an existing file.
fn parse_line(line: &[u8], may_be_header: bool) -> Result<Option<BamArg>> {
    let mut is_header = false;
    for separator in *b"\t,; " {
        let mut cells = split_cells(line, separator)?;
        cells.retain(|cell| !cell.is_empty());
        let bam = match &cells[..] {
            [] => return Ok(None),
            [first, ..] if first.starts_with('#') => return Ok(None),
            [argument] => argument.parse()?,
            [sample, path] => BamArg::new(Some(sample), AlignmentPath::new(path, Path::new(""))),
            _ => continue,
        };
        if bam.location.is_url_or_exists() {
            return Ok(Some(bam));
        }
        let column_name = bam.location.get_name().to_lowercase();
        is_header |= !line.iter().any(|byte| b"./".contains(byte))
            && PATH_COLUMN_WORDS.iter().any(|word| column_name.contains(word));
    }
    if is_header && may_be_header {
        return Ok(None);
    }
    bail!(
        "{} names no existing file; write a path, or a sample name, a tab and a path, \
         relative to the working directory, or start the line with #",
        format_excerpt(redact_urls(&String::from_utf8_lossy(line)).as_bytes())
    )
}
