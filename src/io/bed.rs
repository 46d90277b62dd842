//! BED files, including those that R, spreadsheets and genome browsers write.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::text::{LineReader, format_excerpt, split_unquoted};
use crate::genome::{Interval, RegionSet};

/// Tried in this order on each line.
const DELIMITERS: [fn(char) -> bool; 4] =
    [|character| character == '\t', |character| character == ';', |character| character == ',', char::is_whitespace];

pub fn read_bed(path: &Path) -> Result<RegionSet> {
    parse_bed(LineReader::open_file(path)?)
}

pub fn parse_bed(lines: LineReader) -> Result<RegionSet> {
    let mut regions = RegionSet::default();
    visit_bed_lines(lines, |line| {
        regions.insert_interval(line.contig.as_bytes(), line.interval);
        Ok(())
    })?;
    Ok(regions)
}

pub struct BedLine<'a> {
    pub contig: &'a str,
    pub interval: Interval,
    pub fourth_column: Option<&'a str>,
}

/// An error of `visit` gets the file name and line number.
pub fn visit_bed_lines(mut lines: LineReader, mut visit: impl FnMut(BedLine) -> Result<()>) -> Result<()> {
    let mut has_interval = false;
    while lines.read_next_line()? {
        let line = String::from_utf8_lossy(lines.get_line());
        let line = line.trim();
        let tokens: Vec<_> = line
            .split(|character: char| character.is_whitespace() || ",;\"".contains(character))
            .filter(|token| !token.is_empty())
            .take(3)
            .collect();
        if tokens.first().is_none_or(|&token| token.starts_with('#') || token == "track" || token == "browser") {
            continue;
        }
        match parse_line(line) {
            Ok(bed_line) => {
                has_interval = true;
                visit(bed_line).map_err(|error| lines.create_error(error))?;
            }
            Err(_) if !has_interval && is_header(&tokens) => {
                // A single word could also be meant as a whole contig.
                if let [title] = tokens[..] {
                    let title = format_excerpt(title.as_bytes());
                    log::warn!("{}", lines.create_error(format!("skipped {title}, which has no start and end")));
                }
            }
            Err(error) => bail!(lines.create_error(error)),
        }
    }
    if !has_interval {
        bail!("{}: no line is a BED interval; write contig, start and end on each line", lines.get_name());
    }
    Ok(())
}

/// Whether the first three tokens of a line are those of a title or of column names, and not of an invalid interval.
fn is_header(tokens: &[&str]) -> bool {
    let starts_with_digit =
        |text: &str| text.trim_start_matches(['-', '+', '.']).starts_with(|first: char| first.is_ascii_digit());
    let is_region = tokens[0].split(':').skip(1).any(starts_with_digit);
    let has_start = tokens.get(1).is_some_and(|token| starts_with_digit(token));
    let has_end = tokens.get(2).is_some_and(|token| parse_coordinate(token).is_ok());
    !(is_region || has_start || has_end)
}

fn parse_line(line: &str) -> Result<BedLine<'_>> {
    let mut first_error = None;
    let region = parse_region(line);
    let columns = DELIMITERS.into_iter().filter_map(|is_delimiter| parse_columns(line, is_delimiter));
    for result in region.into_iter().chain(columns) {
        match result {
            Ok(BedLine { interval: Interval { start, end }, .. }) if start > end => {
                bail!("the start {start} is after the end {end}; swap them")
            }
            Ok(bed_line) => return Ok(bed_line),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let excerpt = format_excerpt(line.as_bytes());
    first_error.map_or_else(|| bail!("{excerpt} is not BED; write contig, start and end, in that order"), Err)
}

/// Parses a line that is only `CONTIG:START-END`, which is 1-based and inclusive. `None` if it has another form.
fn parse_region(line: &str) -> Option<Result<BedLine<'_>>> {
    let (contig, range) = line.trim_end_matches([',', ';']).trim_matches('"').rsplit_once(':')?;
    let (start, end) = range.split_once('-').filter(|_| !line.contains(char::is_whitespace))?;
    Some(parse_coordinate(start).and_then(|start| {
        Ok(BedLine { contig, interval: Interval::new((start - 1).max(0), parse_coordinate(end)?), fourth_column: None })
    }))
}

/// `None` unless `is_delimiter` splits the line into a contig name and at least two more columns.
fn parse_columns(line: &str, is_delimiter: fn(char) -> bool) -> Option<Result<BedLine<'_>>> {
    let fields = split_unquoted(line, is_delimiter).map(|field| field.trim().trim_matches('"'));
    let fields: Vec<_> = fields.filter(|field| !field.is_empty()).take(5).collect();
    let [contig, start, end, extra_fields @ ..] = &fields[..] else { return None };
    if contig.contains(|character: char| character.is_whitespace() || character == ';') {
        return None;
    }
    // In `a,0,2,000,000`, the end could be 2 or 2000000.
    let is_digit_group = |field: &str| field.len() <= 3 && is_digits(field);
    let mut following_groups = extra_fields.iter().take_while(|field| is_digit_group(field));
    let is_ambiguous =
        !line.contains(['\t', ';']) && is_digit_group(end) && following_groups.any(|field| field.len() == 3);
    let parse_fields = || {
        ensure!(
            !is_ambiguous,
            "the column delimiter may also be a thousands separator here; separate columns with tabs"
        );
        let interval = Interval::new(parse_coordinate(start)?, parse_coordinate(end)?);
        Ok(BedLine { contig, interval, fourth_column: extra_fields.first().copied() })
    };
    Some(parse_fields())
}

/// Parses a non-negative integer, which may have thousands separators, a zero fraction or an exponent.
pub fn parse_coordinate(text: &str) -> Result<i64> {
    const REMEDY: &str = "write it with digits only, as in 2000000";
    let format_value = || format_excerpt(text.as_bytes());
    if let Some(value) = parse_digits(text) {
        return Ok(value);
    }
    for separator in [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '_'] {
        // A zero fraction may follow the groups.
        let decimal_point = if separator == '.' { ',' } else { '.' };
        let (integer, fraction) = text.split_once(decimal_point).unwrap_or((text, ""));
        let groups: Vec<_> = integer.split(separator).collect();
        if let [first, rest @ ..] = &groups[..]
            && (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && !rest.is_empty()
            && rest.iter().all(|group| group.len() == 3)
            && fraction.bytes().all(|digit| digit == b'0')
            && let Some(value) = parse_digits(&groups.concat())
        {
            let is_ambiguous = separator == '.' && rest.len() == 1 && fraction.is_empty();
            ensure!(
                !is_ambiguous,
                "the `.` in {} may be a decimal point or a thousands separator; {REMEDY}",
                format_value()
            );
            return Ok(value);
        }
    }
    let decimal = text.replace(',', ".");
    let Some(value) = decimal.parse::<f64>().ok().filter(|&value| f64::from(value as u32) == value) else {
        bail!("the coordinate {} is not an integer from 0 to {}; {REMEDY}", format_value(), u32::MAX);
    };
    ensure!(!may_be_rounded(&decimal), "the coordinate {} may have been rounded; {REMEDY}", format_value());
    Ok(value as i64)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn parse_digits(text: &str) -> Option<i64> {
    text.parse::<u32>().ok().filter(|_| is_digits(text)).map(i64::from)
}

/// Spreadsheets round to `1.23E+08`, and awk to `1.23457e+08`. R writes a short form such as `1.2e+07` only if it is exact.
fn may_be_rounded(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return false };
    let fraction = mantissa.split_once('.').map_or("", |(_, fraction)| fraction);
    let omits_digits = exponent.parse::<usize>().is_ok_and(|exponent| fraction.len() < exponent);
    omits_digits && fraction.bytes().any(|digit| digit != b'0') && (text.contains('E') || fraction.len() >= 5)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn parse_intervals(text: &str) -> Result<Vec<Interval>> {
        let regions = parse_bed(LineReader::new(Box::new(Cursor::new(text.to_string())), "a.bed".into()))?;
        Ok(regions.get_intervals(b"1").unwrap().iter().collect())
    }

    #[test]
    fn titles_column_names_and_other_delimiters_are_accepted() {
        for text in [
            "chr1\t5\t9\nchr1\t20\t30\n",
            "\u{feff}My regions\r\n\r\nchrom,start,end\r\n\"Chr1\",5,9\r\n,,\r\nCHR1,20,30",
            "browser position chr1:1-9\ntrack name=a\n1 5 9 x\n1;20;30\n",
            "1\t5\t9 a,b,c\n1\t20\t30\t100\t200\n",
        ] {
            assert_eq!(parse_intervals(text).unwrap(), [Interval::new(5, 9), Interval::new(20, 30)], "{text}");
        }
    }

    #[test]
    fn unambiguous_number_formats_are_accepted() {
        for line in [
            "1\t1e+05\t2.5e+06",
            "1\t1.00E+05\t2.500000E+06",
            "1 100000.0 2500000.000",
            "1\t100,000\t2,500,000.00",
            "1 100,000 2,500,000",
            "1,\"100,000\",\"2,500,000\"",
            "1;100000,0;2.500.000",
            "1\t100 000\t2\u{a0}500\u{a0}000",
            "1:100001-2500000",
            "chr1:100,001-2,500,000",
        ] {
            assert_eq!(parse_intervals(line).unwrap(), [Interval::new(100_000, 2_500_000)], "{line}");
        }
    }

    #[test]
    fn an_invalid_or_ambiguous_first_line_is_not_skipped() {
        for (line, cause) in [
            ("1\t0\t50.000", "decimal point or a thousands separator"),
            ("1,0,2,000,000", "delimiter may also be a thousands separator"),
            ("1 0 2 000 000", "delimiter may also be a thousands separator"),
            ("1\t0\t1.23E+08", "rounded"),
            ("1\t0\t1.23457e+08", "rounded"),
            ("1\t0.5\t9.5", "\"0.5\" is not an integer"),
            ("1\t-5\t-1", "\"-5\" is not an integer"),
            ("1\t1kb\t2kb", "\"1kb\" is not an integer"),
            ("1\t0\t2,00,000", "not an integer"),
            ("1\t9\t5", "start 9 is after the end 5"),
            ("1:500", "is not BED"),
            ("1\t5-9", "is not BED"),
        ] {
            let error = parse_intervals(&format!("{line}\n1\t20\t30\n")).unwrap_err().to_string();
            assert!(error.starts_with("a.bed:1: ") && error.contains(cause), "{line}: {error}");
        }
    }
}
