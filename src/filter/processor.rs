//! A worker's job: scores one batch and annotates its text.

use std::sync::Arc;

use anyhow::Result;

use super::annotate::{AltStatus, LocusAnnotator, ParsedRecord, write_other_record};
use super::batch::{Batch, SvRecord};
use super::callers::{CallerColumns, CallerCounts};
use super::locus_size::MAX_DISTINCT_ALLELES;
use super::mates::MateLink;
use super::regions::RegionFilter;
use super::summary::Summary;
use crate::cohort::Cohort;
use crate::genome::{ContigDictionary, GenomicPosition};
use crate::io::vcf::Record;
use crate::scoring::{Scorer, list_allele_sources};
use crate::variant::{AltAllele, Candidate, SvAllele, UnscoredReason};

pub struct BatchProcessor {
    pub scorer: Scorer,
    pub contigs: Arc<ContigDictionary>,
    pub cohort: Cohort,
    pub callers: Option<CallerCounts>,
    pub regions: Option<RegionFilter>,
    pub caller_columns: Option<CallerColumns>,
}

impl BatchProcessor {
    pub fn process_batch(&self, batch: Batch) -> Result<(Vec<u8>, Summary)> {
        let mut summary = Summary::default();
        batch.warning.iter().for_each(|warning| log::warn!("{warning}"));
        if batch.loci.is_empty() && self.cohort.genotyped_columns.is_none() {
            return Ok((batch.text, summary));
        }
        let (mut records, mut candidates) = (Vec::new(), Vec::new());
        for sv_records in &batch.loci {
            let mut locus = Vec::new();
            let parsed = sv_records.iter().map(|sv_record| {
                let record = Record::parse_bytes(&batch.text[sv_record.text.clone()])?;
                Ok(self.collect_candidates(&record, sv_record, &mut locus))
            });
            records.push(parsed.collect::<Result<Vec<_>>>()?);
            candidates.push(locus);
        }
        let sources: Vec<_> = records
            .iter()
            .map(|records| list_allele_sources(records.iter().map(|parsed| &parsed.record), &self.cohort))
            .collect();
        let scores = self.scorer.score_cohort(candidates, &sources, &self.cohort.samples, &self.contigs)?;

        let (mut text, mut copied_length) = (Vec::with_capacity(batch.text.len() * 5 / 4), 0);
        for (locus_index, sv_records) in batch.loci.iter().enumerate() {
            let locus = LocusAnnotator::new(
                &records[locus_index],
                &scores[locus_index],
                &self.cohort,
                self.caller_columns.as_ref(),
            );
            for (index, sv_record) in sv_records.iter().enumerate() {
                self.write_other_lines(&batch.text[copied_length..sv_record.text.start], &mut text)?;
                if self.is_selected(&records[locus_index][index].record) {
                    locus.write_record(index, &mut text, &mut summary);
                    text.push(b'\n');
                }
                copied_length = sv_record.text.end + 1;
            }
        }
        self.write_other_lines(&batch.text[copied_length..], &mut text)?;
        Ok((text, summary))
    }

    /// False for a record that is read only for the scores of those in the regions.
    pub fn is_selected(&self, record: &Record) -> bool {
        self.regions.as_ref().is_none_or(|regions| regions.selects_record(record))
    }

    /// Writes complete lines that have no SV.
    pub fn write_other_lines(&self, lines: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let Some(input_columns) = &self.cohort.genotyped_columns else {
            output.extend_from_slice(lines);
            return Ok(());
        };
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            write_other_record(&Record::parse_bytes(&line[..line.len() - 1])?, input_columns, output);
            output.push(b'\n');
        }
        Ok(())
    }

    /// Adds the record's scorable alleles to `locus`, and returns the status of each ALT.
    fn collect_candidates<'a>(
        &self,
        record: &Record<'a>,
        sv_record: &'a SvRecord,
        locus: &mut Vec<Candidate>,
    ) -> ParsedRecord<'a> {
        let min_af = self.cohort.get_max_min_af();
        let mut mate_link = sv_record.mate_link.as_ref();
        let statuses =
            sv_record.alleles.iter().zip(record.iter_alts()).map(|(alt_allele, alt)| match alt_allele {
                AltAllele::Placeholder => AltStatus::Placeholder,
                // A locus can be split only between records.
                _ if sv_record.alleles.len() > MAX_DISTINCT_ALLELES => AltStatus::Unscored(UnscoredReason::Unsupported),
                AltAllele::Small => AltStatus::Unscored(UnscoredReason::Unsupported),
                AltAllele::Sv(sv) => SvAllele::from_stated_breakpoints(sv, sv_record.contig, &self.contigs)
                    .map_or_else(AltStatus::Unscored, |allele| {
                        let mut candidate = Candidate::from_record(record, alt, sv, allele, min_af);
                        mate_link = mate_link.filter(|link| link.share_candidate(&mut candidate));
                        let has_few_callers =
                            self.callers.as_ref().is_some_and(|callers| callers.has_too_few_callers(&candidate.allele));
                        candidate.can_be_representative &= !has_few_callers;
                        locus.push(candidate);
                        AltStatus::Candidate { index: locus.len() - 1, sv, has_few_callers }
                    }),
            });
        let alts: Vec<_> = statuses.collect();
        if let (Some(MateLink::First(first)), [AltStatus::Unscored(_)]) = (mate_link, &alts[..]) {
            first.candidate.set(None).ok();
        }
        let position = GenomicPosition {
            contig: sv_record.contig.unwrap_or(usize::MAX),
            offset: record.position.get_end_offset(),
        };
        ParsedRecord { record: *record, position, alts, mate_link }
    }
}
