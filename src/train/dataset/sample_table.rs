//! The samples to train on, and the table that lists them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::io::alignment::AlignmentPath;
use crate::io::text::{LineReader, split_cells};

const COLUMNS: [&str; 5] = ["bam", "truth", "calls", "regions", "fraction"];

#[derive(Default)]
pub struct SampleSpec {
    pub bams: Vec<AlignmentPath>,
    pub truth: PathBuf,
    /// One file for each caller.
    pub calls: Vec<PathBuf>,
    pub regions: Option<PathBuf>,
    /// The variant allele fraction, if the variants are not germline.
    pub fraction: Option<f32>,
}

impl SampleSpec {
    pub fn list_paths(&self) -> Vec<PathBuf> {
        let other_paths = [&self.truth].into_iter().chain(&self.calls).chain(&self.regions).cloned();
        self.bams.iter().flat_map(AlignmentPath::list_paths).chain(other_paths).collect()
    }

    /// The last two components of the first alignment path, which identify the sample without exposing the full path.
    pub fn get_name(&self) -> String {
        let name = self.bams[0].get_name();
        let components: Vec<_> = Path::new(&name).iter().collect();
        components[components.len().saturating_sub(2)..].iter().collect::<PathBuf>().display().to_string()
    }

    /// Reads a table with a header row. Paths are relative to the table; `bam` and `calls` columns may repeat.
    pub fn read_table(path: &Path) -> Result<Vec<Self>> {
        Self::parse_table(LineReader::open_file(path)?, path.parent().unwrap_or(path))
    }

    pub fn parse_table(mut lines: LineReader, directory: &Path) -> Result<Vec<Self>> {
        let (separator, columns) = read_header(&mut lines)?;
        let mut specs = Vec::new();
        while lines.read_next_line()? {
            let cells = split_cells(lines.get_line(), separator).map_err(|error| lines.create_error(error))?;
            if cells.iter().all(String::is_empty) || cells[0].starts_with('#') {
                continue;
            }
            let spec = Self::from_cells(&columns, &cells, directory);
            specs.push(spec.map_err(|error| lines.create_error(error))?);
        }
        if specs.is_empty() {
            bail!("{}: the table has no samples; add a row for each", lines.get_name());
        }
        Ok(specs)
    }

    fn from_cells(columns: &[String], cells: &[String], directory: &Path) -> Result<Self> {
        let mut spec = Self::default();
        for (index, cell) in cells.iter().enumerate().filter(|(_, cell)| !matches!(cell.as_str(), "" | ".")) {
            match columns.get(index).map(String::as_str) {
                Some("bam") => spec.bams.push(AlignmentPath::new(cell, directory)),
                Some("truth") => spec.truth = directory.join(cell),
                Some("calls") => spec.calls.push(directory.join(cell)),
                Some("regions") => spec.regions = Some(directory.join(cell)),
                Some("fraction") => match cell.replace(',', ".").parse() {
                    Ok(fraction @ 0.001..=1.0) => spec.fraction = Some(fraction),
                    _ => bail!(
                        "the fraction {cell:?} is not a number from 0.001 to 1; write an allele fraction such as 0.15"
                    ),
                },
                _ => bail!("{cell:?} has no column name above it; remove it or name its column"),
            }
        }
        if spec.bams.is_empty() || spec.truth.as_os_str().is_empty() {
            bail!("the row lacks its bam or its truth; fill in both");
        }
        Ok(spec)
    }
}

/// Skips any title lines, and returns the separator and column names of the header row.
fn read_header(lines: &mut LineReader) -> Result<(u8, Vec<String>)> {
    while lines.read_next_line()? {
        for separator in *b"\t,; " {
            let names = split_cells(lines.get_line(), separator).unwrap_or_default().into_iter();
            let names: Vec<_> = names.map(|name| name.trim_start_matches('#').to_lowercase()).collect();
            if !COLUMNS[..2].iter().all(|required| names.iter().any(|name| name == required)) {
                continue;
            }
            return match names.iter().find(|name| !name.is_empty() && !COLUMNS.contains(&name.as_str())) {
                Some(name) => {
                    Err(lines.create_error(format!("there is no column {name:?}; use {}", COLUMNS.join(", "))))
                }
                None => Ok((separator, names)),
            };
        }
    }
    bail!("{}: no row names the columns; start the table with: {}", lines.get_name(), COLUMNS.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_test_table(text: &str) -> Result<Vec<String>> {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("sets.tsv");
        std::fs::write(&path, text).unwrap();
        let format_relative_path = |path: &PathBuf| path.strip_prefix(&directory).unwrap().display().to_string();
        let format_spec = |spec: &SampleSpec| {
            let calls: Vec<_> = spec.calls.iter().map(format_relative_path).collect();
            format!(
                "{} {} {calls:?} {:?}",
                format_relative_path(&spec.bams[0].get_name().into()),
                format_relative_path(&spec.truth),
                spec.fraction
            )
        };
        Ok(SampleSpec::read_table(&path)?.iter().map(format_spec).collect())
    }

    #[test]
    fn parses_spreadsheet_export_dialects() {
        for text in [
            "bam\ttruth\tcalls\tcalls\tfraction\na b.bam\tt.vcf\tx.vcf\ty.vcf\t0.2\nc.bam\tu.vcf\n",
            "\u{feff}Samples;;\r\n\r\nTruth;BAM;Calls;Calls;Fraction;\r\nt.vcf;a b.bam;x.vcf;y.vcf;0,2;\r\n;;;\r\nu.vcf;c.bam;;;;",
            "#bam,truth,calls,calls,fraction\n\"a b.bam\", t.vcf ,x.vcf,y.vcf,0.2\n# later\nc.bam,u.vcf,.,.,.\n",
        ] {
            assert_eq!(
                parse_test_table(text).unwrap(),
                [r#"a b.bam t.vcf ["x.vcf", "y.vcf"] Some(0.2)"#, "c.bam u.vcf [] None"]
            );
        }
    }

    #[test]
    fn errors_report_the_line_number() {
        let get_error_message = |text| parse_test_table(text).unwrap_err().to_string();
        assert!(get_error_message("bam\ttruth\tregoins\n").contains(":1: there is no column \"regoins\""));
        assert!(get_error_message("bam\ttruth\n\na.bam\n").contains(":3: the row lacks"));
        assert!(get_error_message("a.bam\tt.vcf\n").contains("no row names the columns"));
    }
}
