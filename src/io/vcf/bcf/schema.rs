//! Completes a header for BCF output. BCF needs a definition for every contig, filter and key, with a type that
//! represents every value, and many callers' VCFs do not have that.

use foldhash::HashMap;

use super::values::{is_in_exact_float_range, parse_float, parse_integer, split_values};
use crate::genome::ContigDictionary;
use crate::io::vcf::definition::ValueType;
use crate::io::vcf::{Column, Definition, Header, Record, Section};

/// For a pipe, whose records cannot be scanned. Defines every one of `contigs`, unless `header` defines any.
pub fn add_default_contigs(header: &mut Header, contigs: &ContigDictionary) {
    if header.list_definitions(Section::Contig).next().is_none() {
        for (index, name) in contigs.list_names().enumerate() {
            header.meta.push(Definition::new_contig(name, Some(contigs.get_length(index))).format_line());
        }
    }
}

/// The IDs and value types that a header declares, and that its records use.
pub struct Schema {
    tables: [UsageTable; 4],
    /// A buffer for the indexes of one record's FORMAT keys.
    format_indexes: Vec<usize>,
}

impl Schema {
    pub fn from_header(header: &Header) -> Self {
        let sections = [Section::Contig, Section::Filter, Section::Info, Section::Format];
        Self { tables: sections.map(|section| UsageTable::from_header(header, section)), format_indexes: Vec::new() }
    }

    pub fn add_record(&mut self, record: &Record) {
        let Self { tables: [contig_table, filter_table, info_table, format_table], format_indexes } = self;
        contig_table.find_or_add(record.get_column(Column::Chrom));
        for name in record.iter_entries(Column::Filter).filter(|name| *name != b"PASS") {
            filter_table.find_or_add(name);
        }
        for (key, value) in record.iter_info() {
            let index = info_table.find_or_add(key);
            info_table.usages[index].add_values(value);
        }
        format_indexes.clear();
        format_indexes.extend(record.iter_format_keys().map(|key| format_table.find_or_add(key)));
        if format_indexes.iter().any(|&index| format_table.usages[index].is_numeric()) {
            for column in record.iter_format_and_samples().skip(1) {
                for (&index, value) in format_indexes.iter().zip(column.split(|&byte| byte == b':')) {
                    format_table.usages[index].add_values(value);
                }
            }
        }
    }

    /// `header` must be unchanged since `from_header`, because the tables hold its line indexes.
    pub fn update_header(mut self, header: &mut Header, contigs: &ContigDictionary) {
        // bcftools sorts by the order of the contig lines, so added ones follow the order of the alignments.
        let [contig_table, ..] = &mut self.tables;
        contig_table.usages.sort_by_cached_key(|usage| contigs.find_contig(usage.id.as_bytes()).unwrap_or(usize::MAX));
        for UsageTable { section, usages, .. } in self.tables {
            for usage in usages {
                update_definition(header, section, &usage, contigs);
            }
        }
    }
}

fn update_definition(header: &mut Header, section: Section, usage: &Usage, contigs: &ContigDictionary) {
    let (id, value_type) = (&usage.id, usage.select_value_type());
    if usage.line_index.is_some() && value_type == usage.declared_type {
        return;
    }
    let mut definition = match usage.line_index.and_then(|index| Definition::parse_bytes(&header.meta[index])) {
        Some(definition) => definition,
        None if section == Section::Contig => {
            Definition::new_contig(id, contigs.find_contig(id.as_bytes()).map(|index| contigs.get_length(index)))
        }
        None => Definition::new_default(section, id),
    };
    if value_type != usage.declared_type {
        definition.set_value_type(value_type);
        let (section, declared_type) = (section.get_name(), usage.declared_type);
        log::warn!(
            "{section}/{id} has values that are not of Type={declared_type:?}, so the BCF has Type={value_type:?}"
        );
    }
    match usage.line_index {
        Some(index) => header.meta[index] = definition.format_line(),
        None => header.meta.push(definition.format_line()),
    }
}

/// The IDs of one section, from the header and then from the records.
struct UsageTable {
    section: Section,
    indexes: HashMap<Vec<u8>, usize>,
    usages: Vec<Usage>,
}

impl UsageTable {
    fn from_header(header: &Header, section: Section) -> Self {
        let mut table = Self { section, indexes: HashMap::default(), usages: Vec::new() };
        for (line_index, definition) in header.list_definitions(section) {
            // As in htslib, the first definition of an ID applies.
            table.indexes.entry(definition.id.clone().into()).or_insert(table.usages.len());
            table.usages.push(Usage::new(definition, Some(line_index)));
        }
        table
    }

    /// The index of `id` in `usages`.
    fn find_or_add(&mut self, id: &[u8]) -> usize {
        self.indexes.get(id).copied().unwrap_or_else(|| {
            self.indexes.insert(id.to_vec(), self.usages.len());
            self.usages.push(Usage::new(Definition::new_default(self.section, &String::from_utf8_lossy(id)), None));
            self.usages.len() - 1
        })
    }
}

/// The definition of one ID, and the types that represent all of its values so far.
struct Usage {
    id: String,
    /// The index in `Header::meta`, if the header defines the ID.
    line_index: Option<usize>,
    declared_type: ValueType,
    fits_integer: bool,
    fits_float: bool,
}

impl Usage {
    fn new(definition: Definition, line_index: Option<usize>) -> Self {
        let declared_type = definition.get_value_type();
        Self {
            id: definition.id,
            line_index,
            declared_type,
            fits_integer: declared_type == ValueType::Integer,
            fits_float: declared_type != ValueType::String,
        }
    }

    fn is_numeric(&self) -> bool {
        self.fits_integer || self.fits_float
    }

    fn add_values(&mut self, text: &[u8]) {
        // Up to seven digits fit both types exactly.
        if !self.is_numeric() || split_values(text).all(|value| value.len() < 8 && value.iter().all(u8::is_ascii_digit))
        {
            return;
        }
        self.fits_integer = self.fits_integer && split_values(text).all(|value| parse_integer(value).is_some());
        self.fits_float = self.fits_float
            && split_values(text).all(|value| match self.declared_type {
                // Rounding is acceptable only for a key that is declared as a Float.
                ValueType::Integer => is_in_exact_float_range(value),
                _ => parse_float(value).is_some(),
            });
    }

    fn select_value_type(&self) -> ValueType {
        match (self.fits_integer, self.fits_float) {
            (true, _) => ValueType::Integer,
            (_, true) => ValueType::Float,
            _ => ValueType::String,
        }
    }
}
