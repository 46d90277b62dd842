//! Matches the contigs of the calls to those of the reads, and fails if they are from different references.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use crate::genome::{ContigDictionary, Position};
use crate::io::text::{format_excerpt, format_truncated_list};
use crate::io::vcf::{Reader, Section};

const REMEDY: &str = "use calls and reads from the same reference";
const MAX_WARNINGS: usize = 10;

#[derive(Clone)]
pub struct ContigMap {
    contigs: Arc<ContigDictionary>,
    vcf_name: String,
    alignments_name: String,
    /// The mitochondrial contig, if its length differs between the VCF and the alignments.
    excluded: Option<usize>,
    last_lookup: (Vec<u8>, Option<usize>),
    /// The contigs with SVs that the alignments lack, each with its rank in order of appearance.
    missing: HashMap<Vec<u8>, usize>,
    /// The first contig that was found under another name.
    renamed: Option<(Vec<u8>, usize)>,
    /// The first SV with a POS over 2^31 - 1.
    first_overflow: Option<(Vec<u8>, Position)>,
    has_match: bool,
}

impl ContigMap {
    pub fn new(calls: &Reader, contigs: Arc<ContigDictionary>, alignments_name: &str) -> Result<Self> {
        let mut map = Self {
            contigs,
            vcf_name: calls.get_name().into(),
            alignments_name: alignments_name.into(),
            excluded: None,
            last_lookup: (Vec::new(), None),
            missing: Default::default(),
            renamed: None,
            first_overflow: None,
            has_match: false,
        };
        let mut first_definition = None;
        for (line_index, definition) in calls.get_header().list_definitions(Section::Contig) {
            let (name, length, line) = (definition.id.as_bytes(), definition.get_contig_length(), line_index + 1);
            first_definition.get_or_insert_with(|| (name.to_vec(), line));
            let Some(id) = map.contigs.find_contig(name) else { continue };
            map.has_match = true;
            match length.filter(|&length| length != map.contigs.get_length(id)) {
                Some(_) if map.contigs.is_mitochondrial(id) => map.excluded = Some(id),
                Some(length) => bail!(
                    "{}:{line}: contig {} is {length} bases long, but {} in {alignments_name}; {REMEDY}",
                    map.vcf_name,
                    format_excerpt(name),
                    map.contigs.get_length(id)
                ),
                None => {}
            }
        }
        match first_definition {
            Some((name, line)) if !map.has_match => {
                bail!("{}:{line}: {}", map.vcf_name, map.format_no_match_error(&name))
            }
            _ => Ok(map),
        }
    }

    fn format_no_match_error(&self, example: &[u8]) -> String {
        let (example, alignment_contigs) = (format_excerpt(example), format_truncated_list(self.contigs.list_names()));
        format!(
            "no contig of the calls, such as {example}, is in {}, which has {alignment_contigs}; {REMEDY}",
            self.alignments_name
        )
    }

    pub fn find_contig(&mut self, name: &[u8]) -> Option<usize> {
        if self.last_lookup.0 != name {
            let id = self.contigs.find_contig(name).filter(|&id| Some(id) != self.excluded);
            self.has_match |= id.is_some();
            self.last_lookup = (name.to_vec(), id);
        }
        self.last_lookup.1
    }

    /// Finds the contig of a record with an SV, and checks that the record fits on it. `None` if it cannot be scored.
    pub fn resolve_contig(&mut self, name: &[u8], position: Position) -> Result<Option<usize>> {
        if position.is_overflowed() {
            self.first_overflow.get_or_insert_with(|| (name.to_vec(), position));
            return Ok(None);
        }
        let Some(id) = self.find_contig(name) else {
            if !self.missing.contains_key(name) {
                self.missing.insert(name.to_vec(), self.missing.len());
            }
            return Ok(None);
        };
        if self.renamed.is_none() && self.contigs.get_name(id).as_bytes() != name {
            self.renamed = Some((name.to_vec(), id));
        }
        let length = self.contigs.get_length(id);
        if position.get_start_offset() > length && !self.contigs.is_mitochondrial(id) {
            bail!(
                "POS {position} is past the end of {}, which has {length} bases in {}; {REMEDY}",
                format_excerpt(name),
                self.alignments_name
            );
        }
        Ok(Some(id))
    }

    /// For calls that declare no contigs, a mismatch is known only after the last record.
    pub fn check_any_found(&self) -> Result<()> {
        match self.list_missing_contigs().first() {
            Some(name) if !self.has_match => Err(anyhow!("{}: {}", self.vcf_name, self.format_no_match_error(name))),
            _ => Ok(()),
        }
    }

    fn list_missing_contigs(&self) -> Vec<&[u8]> {
        let mut names: Vec<_> = self.missing.keys().map(Vec::as_slice).collect();
        names.sort_by_key(|name| self.missing[*name]);
        names
    }

    pub fn log_warnings(&self) {
        let alignments = &self.alignments_name;
        if let Some((name, id)) = &self.renamed {
            log::warn!(
                "contig {} is taken to be \"{}\" in {alignments}",
                format_excerpt(name),
                self.contigs.get_name(*id)
            );
        }
        if let Some((name, position)) = &self.first_overflow {
            log::warn!("SVs with a POS over 2^31 - 1, such as {position} on {}, are unscored", format_excerpt(name));
        }
        for name in self.list_missing_contigs().into_iter().take(MAX_WARNINGS) {
            let problem = if self.contigs.find_contig(name).is_some() { "has another length in" } else { "is not in" };
            log::warn!("contig {} {problem} {alignments}, so its SVs are unscored", format_excerpt(name));
        }
        if let Some(omitted_count @ 1..) = self.missing.len().checked_sub(MAX_WARNINGS) {
            log::warn!("{omitted_count} more contigs are not in {alignments}");
        }
    }
}
