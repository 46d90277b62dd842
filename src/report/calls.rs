//! The SV alleles of a filtered VCF: the rows of the page's table.

use std::collections::HashMap;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde::Serialize;

use super::samples::{SampleColumn, SampleValues, get_alt_value, limit_sample_values};
use crate::cohort::Cohort;
use crate::filter::{MateTracker, compute_record_window};
use crate::genome::{ContigDictionary, Interval, Position};
use crate::genotype::AlleleSource;
use crate::io::contig_map::ContigMap;
use crate::io::text::parse_number;
use crate::io::vcf::{Column, LOW_SCORE, REDUNDANT, Reader, Record, SVPIPE_FILTERS};
use crate::scoring::list_allele_sources;
use crate::variant::locus::{LocusMembership, LocusTracker};
use crate::variant::{Candidate, SvAllele};

pub const PASS: &str = "PASS";

/// The INFO fields that the page shows, each with one value per ALT.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InfoValues {
    #[serde(skip_serializing_if = "Option::is_none")]
    unscored: Option<String>,
    pub dv: Option<u32>,
    pub dr: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gq: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vaf: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    depth_ratio: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allele: Option<String>,
}

/// One SV ALT of a record.
#[derive(Serialize)]
pub struct Call {
    pub chrom: String,
    pub pos: Position,
    /// The last reference base of the SV.
    pub end: Position,
    pub id: String,
    /// The 1-based number of the ALT, if the record has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    alt: Option<usize>,
    #[serde(rename = "type")]
    sv_type: &'static str,
    size: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mate: Option<(String, Position)>,
    pub qual: Option<f32>,
    filter: String,
    pub status: &'static str,
    #[serde(flatten)]
    pub info: InfoValues,
    #[serde(flatten)]
    pub samples: Option<SampleValues>,
    /// For a `Redundant` call, the index of the call that replaced it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub representative: Option<usize>,
    /// The index of the block that contains its figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<usize>,
    /// `None` if the filter cannot compare the allele with alignments.
    #[serde(skip)]
    pub candidate: Option<Candidate>,
    /// The indices of the samples that have it among their own calls.
    #[serde(skip)]
    pub calling_samples: Vec<usize>,
    /// The contig and window by which the filter groups the record into a locus.
    #[serde(skip)]
    locus_window: Option<(usize, Interval)>,
}

/// `columns` is empty unless the VCF is a cohort's.
pub fn read_calls(
    mut reader: Reader,
    mut contig_map: ContigMap,
    contigs: &ContigDictionary,
    cohort: &Cohort,
    columns: &[SampleColumn],
    progress: &ProgressBar,
) -> Result<Vec<Call>> {
    let (name, mut calls, mut mates) = (reader.get_name().to_string(), Vec::new(), MateTracker::default());
    let decode_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    while let Some((record, line)) = reader.next_record()? {
        progress.inc(1);
        let (alleles, chrom) = (record.parse_sv_alleles(), record.get_column(Column::Chrom));
        if alleles.is_empty() {
            continue;
        }
        let contig = contig_map.resolve_contig(chrom, record.position).with_context(|| format!("{name}:{line}"))?;
        let locus_window = contig.map(|contig| (contig, compute_record_window(record.position, &alleles)));
        let mate_link = mates.link_record(&record, &alleles);
        let sources = list_allele_sources([&record].into_iter(), cohort).into_iter().enumerate();
        let calling_samples: Vec<_> =
            sources.filter(|&(_, source)| source == AlleleSource::OwnCalls).map(|(index, _)| index).collect();
        for (alt_index, (allele, alt)) in alleles.iter().zip(record.iter_alts()).enumerate() {
            let Some(sv) = allele.as_sv() else { continue };
            let allele = SvAllele::from_stated_breakpoints(sv, contig, contigs).ok();
            let mut candidate =
                allele.map(|allele| Candidate::from_record(&record, alt, sv, allele, cohort.get_max_min_af()));
            if let Some((link, candidate)) = mate_link.as_ref().zip(candidate.as_mut()) {
                link.share_candidate(candidate);
            }
            let get_value = |key| get_alt_value(record.get_info(key)?, alt_index);
            let info = InfoValues {
                unscored: get_value("SVP_UNSCORED").map(decode_text),
                dv: get_value("SVP_DV").and_then(parse_number),
                dr: get_value("SVP_DR").and_then(parse_number),
                gt: get_value("SVP_GT").map(decode_text),
                gq: get_value("SVP_GQ").and_then(parse_number),
                vaf: get_value("SVP_VAF").and_then(parse_number),
                depth_ratio: get_value("SVP_DEPTH_RATIO").and_then(parse_number),
                origin: get_value("SVP_ORIGIN").map(decode_text),
                allele: get_value("SVP_ALLELE").map(decode_text),
            };
            let qual = parse_number(record.get_column(Column::Qual));
            let qual = qual.filter(|qual: &f32| qual.is_finite() && info.dv.is_some());
            calls.push(Call {
                chrom: decode_text(chrom),
                pos: record.position,
                end: sv.end.map_or(record.position, Position::before_offset).max(record.position),
                id: decode_text(record.get_column(Column::Id)),
                alt: (alleles.len() > 1).then_some(alt_index + 1),
                sv_type: sv.sv_type.get_name(),
                size: sv.size,
                mate: sv.mate.as_ref().map(|mate| (decode_text(&mate.contig), mate.position)),
                qual,
                filter: decode_text(record.get_column(Column::Filter)),
                status: get_status(&record, qual.is_some()),
                info,
                samples: (!columns.is_empty()).then(|| SampleValues::parse_columns(&record, alt_index, columns)),
                representative: None,
                block: None,
                candidate,
                calling_samples: calling_samples.clone(),
                locus_window,
            });
            if calls.len().is_power_of_two() {
                limit_sample_values(&mut calls);
            }
        }
    }
    contig_map.check_any_found()?;
    limit_sample_values(&mut calls);
    link_representatives(&mut calls);
    Ok(calls)
}

fn get_status(record: &Record, is_scored: bool) -> &'static str {
    let has_filter = |filter: &&str| record.iter_failed_filters().any(|name| name == filter.as_bytes());
    SVPIPE_FILTERS.into_iter().find(has_filter).unwrap_or(match record.iter_failed_filters().next() {
        _ if !is_scored => "Unscored",
        Some(_) => "Failed by caller",
        None => PASS,
    })
}

fn link_representatives(calls: &mut [Call]) {
    // A passing record with several ALTs may have one whose `SVP_ALLELE` names another record.
    let is_named_by = |call: &Call, key: &str| key.contains(&format!("_{}_{}_", call.pos, call.sv_type));
    let mut index_by_key = HashMap::new();
    for (index, call) in calls.iter().enumerate().filter(|(_, call)| ![REDUNDANT, LOW_SCORE].contains(&call.status)) {
        if let Some(key) = call.info.allele.as_ref().filter(|key| is_named_by(call, key)) {
            index_by_key.entry(key.clone()).or_insert(index);
        }
    }
    for call in calls.iter_mut().filter(|call| call.status == REDUNDANT) {
        call.representative = call.info.allele.as_ref().and_then(|key| index_by_key.get(key)).copied();
    }
}

/// The indices of the calls that have a candidate, grouped into the filter's loci, in genome order.
pub fn group_into_loci(calls: &[Call]) -> Vec<Vec<usize>> {
    let mut windows: Vec<_> =
        calls.iter().enumerate().filter_map(|(index, call)| Some((call.locus_window?, index))).collect();
    windows.sort_by_key(|((contig, window), _)| (*contig, window.start));
    let (mut tracker, mut loci) = (LocusTracker::default(), Vec::<Vec<usize>>::new());
    for ((contig, window), index) in windows {
        let member = calls[index].candidate.is_some().then_some(index);
        match (tracker.add_window(contig, window), loci.last_mut()) {
            (LocusMembership::Joins, Some(locus)) => locus.extend(member),
            _ => loci.push(member.into_iter().collect()),
        }
    }
    loci
}
