//! The contigs of all alignment files under one set of IDs, looked up by name, alias or normalized name.

use std::collections::HashMap;

use anyhow::{Result, bail};

/// The name that `chr1` and `1`, or `chrM` and `MT`, have in common.
pub fn normalize_contig_name(contig: &[u8]) -> Vec<u8> {
    let name = contig.to_ascii_uppercase();
    match name.strip_prefix(b"CHR").unwrap_or(&name) {
        b"M" => b"MT".to_vec(),
        stripped => stripped.to_vec(),
    }
}

/// An `@SQ` line.
pub struct Contig {
    pub name: Vec<u8>,
    pub length: i64,
    pub aliases: Vec<Vec<u8>>,
    pub md5: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct ContigDictionary {
    contigs: Vec<(String, i64)>,
    ids_by_name: HashMap<Vec<u8>, usize>,
    ids_by_normalized_name: HashMap<Vec<u8>, usize>,
}

impl ContigDictionary {
    /// Adds one file's contigs and returns their IDs.
    pub fn add_contigs(&mut self, contigs: &[Contig]) -> Result<Vec<usize>> {
        // Looked up first, so that `chr1` and `1` in one file stay two contigs.
        let existing_ids: Vec<_> = contigs.iter().map(|contig| self.find_contig(&contig.name)).collect();
        if !self.contigs.is_empty() && existing_ids.iter().all(Option::is_none) {
            bail!("it shares no contig with the reads before it; use reads aligned to one reference");
        }
        let mut ids = Vec::new();
        for (Contig { name, length, aliases, .. }, existing_id) in contigs.iter().zip(existing_ids) {
            let id = match existing_id {
                Some(id) if self.get_length(id) == *length => id,
                Some(id) if !self.is_mitochondrial(id) => bail!(
                    "contig {} is {length} long here but {} in the reads before it; use reads aligned to one reference",
                    self.get_name(id),
                    self.get_length(id)
                ),
                _ => {
                    self.contigs.push((String::from_utf8_lossy(name).into(), *length));
                    self.contigs.len() - 1
                }
            };
            for alias in aliases.iter().chain([name]) {
                self.ids_by_name.entry(alias.clone()).or_insert(id);
            }
            self.ids_by_normalized_name.entry(normalize_contig_name(name)).or_insert(id);
            ids.push(id);
        }
        Ok(ids)
    }

    /// The ID of contig `name`. A contig that only a VCF names is added with an unbounded length.
    pub fn find_or_add(&mut self, name: &[u8]) -> usize {
        self.find_contig(name).unwrap_or_else(|| {
            self.ids_by_normalized_name.insert(normalize_contig_name(name), self.contigs.len());
            self.contigs.push((String::from_utf8_lossy(name).into(), i64::MAX / 4));
            self.contigs.len() - 1
        })
    }

    pub fn find_contig(&self, name: &[u8]) -> Option<usize> {
        self.ids_by_name.get(name).or_else(|| self.ids_by_normalized_name.get(&normalize_contig_name(name))).copied()
    }

    pub fn get_name(&self, id: usize) -> &str {
        &self.contigs[id].0
    }

    pub fn get_length(&self, id: usize) -> i64 {
        self.contigs[id].1
    }

    /// hg19 and GRCh37 differ in the mitochondrion alone, so a mismatch there does not mean another build.
    pub fn is_mitochondrial(&self, id: usize) -> bool {
        normalize_contig_name(self.get_name(id).as_bytes()) == b"MT"
    }

    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        self.contigs.iter().map(|(name, _)| name.as_str())
    }
}
