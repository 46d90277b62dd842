//! The header lines that define a contig, a filter, or an INFO or FORMAT key. `noodles-vcf` parses and writes them one
//! at a time, since its header parser rejects a whole file for one repeated ID or malformed line.

use noodles::vcf;
use noodles::vcf::header::record::value::Map;
use noodles::vcf::header::record::value::map::{Contig, Filter, Format, Info, format, info};
use noodles::vcf::header::{FileFormat, Record};

use crate::io::text::split_unquoted;

/// From VCF 4.3, noodles rejects a reserved key whose Number or Type is not the specification's. htslib does not.
const PARSER_VERSION: FileFormat = FileFormat::new(4, 2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Contig,
    Filter,
    Info,
    Format,
}

impl Section {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Contig => "contig",
            Self::Filter => "FILTER",
            Self::Info => "INFO",
            Self::Format => "FORMAT",
        }
    }

    pub fn from_line(line: &[u8]) -> Option<Self> {
        let key = line.strip_prefix(b"##")?.split(|&byte| byte == b'=').next()?;
        [Self::Contig, Self::Filter, Self::Info, Self::Format]
            .into_iter()
            .find(|section| section.get_name().as_bytes() == key)
    }
}

/// How BCF stores the values of a key. Flags and characters are stored as strings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueType {
    Integer,
    Float,
    String,
}

#[derive(Clone)]
pub struct Definition {
    pub id: String,
    pub fields: Fields,
}

#[derive(Clone)]
pub enum Fields {
    Contig(Map<Contig>),
    Filter(Map<Filter>),
    Info(Map<Info>),
    Format(Map<Format>),
}

impl Definition {
    pub fn new(id: &str, fields: Fields) -> Self {
        Self { id: id.into(), fields }
    }

    pub fn new_contig(name: &str, length: Option<i64>) -> Self {
        let mut contig = Map::<Contig>::new();
        *contig.length_mut() = length.and_then(|length| usize::try_from(length).ok());
        Self::new(name, Fields::Contig(contig))
    }

    /// The specification's definition of a reserved ID. Any other key is a list of strings.
    pub fn new_default(section: Section, id: &str) -> Self {
        const DESCRIPTION: &str = "Not defined in the input";
        let fields = match section {
            Section::Contig => Fields::Contig(Map::<Contig>::new()),
            Section::Filter => Fields::Filter(Map::<Filter>::new(DESCRIPTION)),
            Section::Info => Fields::Info(match Map::<Info>::from(id) {
                reserved if !reserved.description().is_empty() => reserved,
                _ => Map::<Info>::new(info::Number::Unknown, info::Type::String, DESCRIPTION),
            }),
            Section::Format => Fields::Format(match Map::<Format>::from(id) {
                reserved if !reserved.description().is_empty() => reserved,
                _ => Map::<Format>::new(format::Number::Unknown, format::Type::String, DESCRIPTION),
            }),
        };
        Self::new(id, fields)
    }

    /// `None` if `line` is not a definition, or has no ID.
    pub fn parse_bytes(line: &[u8]) -> Option<Self> {
        let section = Section::from_line(line)?;
        Self::parse_well_formed(line).or_else(|| Self::parse_record(&repair_line(section, line)?))
    }

    /// `None` unless both noodles and htslib read every field of `line`.
    pub fn parse_well_formed(line: &[u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok()?;
        let definition = Self::parse_record(line)?;
        // noodles ignores text after the closing `>`, and accepts a trailing comma and any characters in a key.
        let unclosed = line.strip_suffix('>').filter(|text| !text.ends_with(','))?;
        let has_valid_keys = match &definition.fields {
            Fields::Contig(map) => map.other_fields().keys().all(is_valid_key),
            Fields::Filter(map) => map.other_fields().keys().all(is_valid_key),
            Fields::Info(map) => map.other_fields().keys().all(is_valid_key),
            Fields::Format(map) => map.other_fields().keys().all(is_valid_key),
        };
        let has_trailing_text = unclosed.contains('>') && Self::parse_record(unclosed).is_some();
        (has_valid_keys && !has_trailing_text && definition.id.trim() == definition.id).then_some(definition)
    }

    fn parse_record(line: &str) -> Option<Self> {
        let (id, fields) = match Record::try_from((PARSER_VERSION, line)).ok()? {
            Record::Contig(id, map) => (id, Fields::Contig(map)),
            Record::Filter(id, map) => (id, Fields::Filter(map)),
            Record::Info(id, map) => (id, Fields::Info(map)),
            Record::Format(id, map) => (id, Fields::Format(map)),
            _ => return None,
        };
        Some(Self { id, fields })
    }

    /// The header line, without `IDX`.
    pub fn format_line(&self) -> Vec<u8> {
        let builder = vcf::Header::builder();
        let builder = match self.fields.clone() {
            Fields::Contig(map) => builder.add_contig(&self.id, map),
            Fields::Filter(map) => builder.add_filter(&self.id, map),
            Fields::Info(map) => builder.add_info(&self.id, map),
            Fields::Format(map) => builder.add_format(&self.id, map),
        };
        // noodles writes only complete headers. The definition is between `##fileformat` and `#CHROM`.
        let mut writer = vcf::io::Writer::new(Vec::new());
        writer.write_header(&builder.build()).expect("writing a definition to memory cannot fail");
        writer.get_ref().split(|&byte| byte == b'\n').nth(1).unwrap_or_default().to_vec()
    }

    pub fn get_section(&self) -> Section {
        match self.fields {
            Fields::Contig(_) => Section::Contig,
            Fields::Filter(_) => Section::Filter,
            Fields::Info(_) => Section::Info,
            Fields::Format(_) => Section::Format,
        }
    }

    /// The BCF dictionary index that `IDX` declares.
    pub fn get_index(&self) -> Option<usize> {
        match &self.fields {
            Fields::Contig(map) => map.idx(),
            Fields::Filter(map) => map.idx(),
            Fields::Info(map) => map.idx(),
            Fields::Format(map) => map.idx(),
        }
    }

    pub fn get_contig_length(&self) -> Option<i64> {
        let Fields::Contig(map) = &self.fields else { return None };
        i64::try_from(map.length()?).ok().filter(|&length| length > 0)
    }

    pub fn get_value_type(&self) -> ValueType {
        match &self.fields {
            Fields::Info(map) if map.ty() == info::Type::Integer => ValueType::Integer,
            Fields::Info(map) if map.ty() == info::Type::Float => ValueType::Float,
            Fields::Format(map) if map.ty() == format::Type::Integer => ValueType::Integer,
            Fields::Format(map) if map.ty() == format::Type::Float => ValueType::Float,
            _ => ValueType::String,
        }
    }

    pub fn set_value_type(&mut self, value_type: ValueType) {
        let (info_type, format_type) = match value_type {
            ValueType::Integer => (info::Type::Integer, format::Type::Integer),
            ValueType::Float => (info::Type::Float, format::Type::Float),
            ValueType::String => (info::Type::String, format::Type::String),
        };
        match &mut self.fields {
            Fields::Info(map) => *map.type_mut() = info_type,
            Fields::Format(map) => *map.type_mut() = format_type,
            Fields::Contig(_) | Fields::Filter(_) => {}
        }
    }
}

/// Whether `key` matches htslib's `[A-Za-z_][0-9A-Za-z_.]*`.
fn is_valid_key(key: impl AsRef<str>) -> bool {
    let key = key.as_ref().as_bytes();
    matches!(key.first(), Some(b'A'..=b'Z' | b'a'..=b'z' | b'_'))
        && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte))
}

/// Rebuilds a malformed definition from its standard fields, with htslib's default for each missing or invalid one.
fn repair_line(section: Section, line: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(line);
    let body = line.split_once("=<")?.1;
    let body = body.rsplit_once('>').filter(|(_, rest)| !rest.contains('"')).map_or(body, |(body, _)| body);
    let get_field = |key: &str| {
        let mut fields = split_unquoted(body, |character| character == ',').filter_map(|field| field.split_once('='));
        fields.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().trim_matches('"'))
    };
    let quote = |text: &str| format!("\"{}\"", text.replace("\\\"", "\"").replace('\\', "\\\\").replace('"', "\\\""));
    let is_integer = |text: &&str| text.parse::<usize>().is_ok();

    let mut fields = vec![format!("ID={}", quote(get_field("ID")?))];
    if matches!(section, Section::Info | Section::Format) {
        let number = get_field("Number").filter(|number| ["A", "R", "G"].contains(number) || is_integer(number));
        let value_type = get_field("Type").filter(|name| {
            ["Integer", "Float", "Character"].contains(name) || (*name == "Flag" && section == Section::Info)
        });
        fields.push(format!("Number={},Type={}", number.unwrap_or("."), value_type.unwrap_or("String")));
    }
    match section {
        Section::Contig => fields.extend(get_field("length").filter(is_integer).map(|text| format!("length={text}"))),
        _ => fields.push(format!("Description={}", quote(get_field("Description").unwrap_or_default()))),
    }
    fields.extend(get_field("IDX").filter(is_integer).map(|index| format!("IDX={index}")));
    Some(format!("##{}=<{}>", section.get_name(), fields.join(",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reformat_line(line: &str) -> String {
        String::from_utf8(Definition::parse_bytes(line.as_bytes()).unwrap().format_line()).unwrap()
    }

    #[test]
    fn well_formed_lines_round_trip() {
        for line in [
            r#"##INFO=<ID=SVLEN,Number=1,Type=String,Description="a \",ID=no,Type=Flag > b">"#,
            r#"##FORMAT=<ID=AD,Number=R,Type=Integer,Description="x",Source="y">"#,
            "##contig=<ID=HLA-A*01:01,length=5>",
        ] {
            assert!(Definition::parse_well_formed(line.as_bytes()).is_some(), "{line}");
            assert_eq!(reformat_line(line), line);
        }
    }

    #[test]
    fn malformed_lines_keep_their_standard_fields() {
        let expected = r#"##INFO=<ID=X,Number=1,Type=Float,Description="x">"#;
        for ending in [r#""x""#, r#""x">;"#, r#""x">>"#, r#""x",>"#, r#""x",my-key="y">"#, "x, or y>", r#""x"> "#] {
            let line = format!("##INFO=<ID=X,Number=1,Type=Float,Description={ending}");
            assert!(Definition::parse_well_formed(line.as_bytes()).is_none(), "{line}");
            assert_eq!(reformat_line(&line).replace(r#"\">"#, ""), expected, "{line}");
        }
        assert_eq!(reformat_line("##INFO=<ID=X,Type=Text>"), r#"##INFO=<ID=X,Number=.,Type=String,Description="">"#);
        assert_eq!(reformat_line("##contig=<ID=a , length=5>"), "##contig=<ID=a,length=5>");
        assert!(Definition::parse_bytes(b"##INFO=<Number=1>").is_none());
    }
}
