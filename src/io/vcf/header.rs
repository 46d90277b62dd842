//! The VCF header, stored as lines so that those of the input are written back unchanged.

use super::{Definition, Section};

#[derive(Clone, Default)]
pub struct Header {
    /// The lines before `#CHROM`.
    pub meta: Vec<Vec<u8>>,
    /// The `#CHROM` line. Jasmine can omit it.
    pub columns: Option<Vec<u8>>,
}

impl Header {
    /// The major and minor version in `##fileformat`.
    pub fn get_version(&self) -> Option<(u32, u32)> {
        self.meta.iter().find_map(|line| parse_version(line.strip_prefix(b"##fileformat=VCFv")?))
    }

    /// The major and minor htslib version of each bcftools command that has processed the file.
    pub fn list_htslib_versions(&self) -> impl Iterator<Item = (u32, u32)> {
        let lines = self.meta.iter().filter_map(|line| str::from_utf8(line.strip_prefix(b"##bcftools_")?).ok());
        lines.filter_map(|line| parse_version(line.split_once("+htslib-")?.1.as_bytes()))
    }

    pub fn list_samples(&self) -> Vec<String> {
        let columns = self.columns.as_deref().unwrap_or_default().trim_ascii_end().split(|&byte| byte == b'\t');
        columns.skip(9).map(|name| String::from_utf8_lossy(name).into_owned()).collect()
    }

    /// The definitions of `section`, each with its index in `meta`.
    pub fn list_definitions(&self, section: Section) -> impl Iterator<Item = (usize, Definition)> {
        let lines = self.meta.iter().enumerate().filter(move |(_, line)| Section::from_line(line) == Some(section));
        lines.filter_map(|(index, line)| Some((index, Definition::parse_bytes(line)?)))
    }

    pub fn has_definition(&self, section: Section, id: &str) -> bool {
        self.list_definitions(section).any(|(_, definition)| definition.id == id)
    }

    /// Adds a definition, or replaces the first with the same ID.
    pub fn set_definition(&mut self, definition: &Definition) {
        let existing = self.list_definitions(definition.get_section()).find(|(_, other)| other.id == definition.id);
        match existing {
            Some((index, _)) => self.meta[index] = definition.format_line(),
            None => self.meta.push(definition.format_line()),
        }
    }

    /// Adds `##key=value`. Control characters become spaces, since a newline in a file name would end the line.
    pub fn add_metadata(&mut self, key: &str, value: &str) {
        self.meta.push(format!("##{key}={}", value.replace(char::is_control, " ")).into());
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.meta.iter().chain(&self.columns).flat_map(|line| line.iter().chain(b"\n")).copied().collect()
    }
}

fn parse_version(text: &[u8]) -> Option<(u32, u32)> {
    let mut numbers = text.split(|byte| !byte.is_ascii_digit()).map(crate::io::text::parse_number);
    numbers.next()?.zip(numbers.next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_replaces_the_line_with_its_section_and_id() {
        let lines = ["##FORMAT=<ID=a>", "##contig=<ID=a,length=1>", "##contig=<ID=b>"];
        let mut header = Header { meta: lines.map(Vec::from).into(), columns: None };
        header.set_definition(&Definition::new_contig("a", Some(2)));
        assert_eq!(header.to_bytes(), b"##FORMAT=<ID=a>\n##contig=<ID=a,length=2>\n##contig=<ID=b>\n");
    }
}
