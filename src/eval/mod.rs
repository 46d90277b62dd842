//! Scores passing calls against a truth set, as `truvari bench --passonly --pctseq 0` does.

mod allele;
mod matching;
mod metrics;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::genome::{ContigDictionary, RegionSet};
use crate::io::bed::read_bed;
use crate::io::text::format_truncated_list;
use crate::io::vcf::{Column, Reader};
use crate::logging::create_progress_bar;
use crate::variant::{DeclaredSvType, MIN_SV_SIZE, MIN_TRUTH_SV_LENGTH};
use allele::{EvalAllele, Exclusion};
#[cfg(feature = "train")]
pub use metrics::Metrics;
use metrics::{MetricsBuilder, MetricsTable};

/// The counted alleles of one file, sorted by start.
struct CallSet {
    alleles: Vec<EvalAllele>,
    has_samples: bool,
}

pub fn evaluate_calls(
    calls_path: &Path,
    truth_path: &Path,
    regions_path: Option<&Path>,
    dup_to_ins: bool,
) -> Result<MetricsTable> {
    let (regions, mut contigs) = (regions_path.map(read_bed).transpose()?, ContigDictionary::default());
    let truth = read_call_set(truth_path, true, regions.as_ref(), &mut contigs)?;
    let region_clause = regions_path.map_or(String::new(), |path| format!(" inside {}", path.display()));
    ensure!(
        !truth.alleles.is_empty(),
        "{}: it has no passing SV of 50 bp to 50 kb{region_clause}; give a truth set, and regions, on the calls' reference",
        truth_path.display()
    );
    let calls = read_call_set(calls_path, false, regions.as_ref(), &mut contigs)?;
    let truth_contigs: HashSet<_> = truth.alleles.iter().map(|allele| allele.contig).collect();
    if !calls.alleles.iter().any(|allele| truth_contigs.contains(&allele.contig)) {
        log::warn!("no passing call{region_clause} is on a contig of the truth set; check the contig names");
    }

    let progress = create_progress_bar("matching: {human_pos}/{human_len} truth SVs, {elapsed}");
    progress.set_length(truth.alleles.len() as u64);
    let call_indices = matching::match_alleles(&truth.alleles, &calls.alleles, dup_to_ins, &progress);
    let (mut builder, mut is_matched) = (MetricsBuilder::default(), vec![false; calls.alleles.len()]);
    for (allele, call_index) in truth.alleles.iter().zip(call_indices) {
        builder.count_truth_allele(allele, call_index.map(|index| &calls.alleles[index]));
        call_index.inspect(|&index| is_matched[index] = true);
    }
    for (call, is_matched) in calls.alleles.iter().zip(is_matched) {
        // A shorter call can match, but is never a false positive.
        if !is_matched && (call.sv_type == DeclaredSvType::Bnd || call.size >= MIN_TRUTH_SV_LENGTH) {
            builder.count_false_positive(call);
        }
    }
    Ok(builder.build_table(truth.has_samples && calls.has_samples))
}

fn read_call_set(
    path: &Path,
    is_truth: bool,
    regions: Option<&RegionSet>,
    contigs: &mut ContigDictionary,
) -> Result<CallSet> {
    let (mut reader, mut alleles, mut excluded_counts) = (Reader::open_file(path)?, Vec::new(), BTreeMap::new());
    let (name, min_size) = (reader.get_name().to_string(), if is_truth { MIN_TRUTH_SV_LENGTH } else { MIN_SV_SIZE });
    let progress = create_progress_bar("{msg}: {human_pos} records, {elapsed}").with_message(name.clone());
    while let Some((record, line)) = reader.next_record()? {
        progress.inc(1);
        if record.iter_failed_filters().next().is_some() {
            continue;
        }
        let chrom = record.get_column(Column::Chrom);
        for (alt_index, alt) in record.iter_alts().enumerate() {
            let Some(allele) = EvalAllele::parse_alt(&record, alt_index, alt, min_size, contigs) else { continue };
            let get_haplotypes = || record.get_truth_haplotypes(alt_index).with_context(|| format!("{name}:{line}"));
            if is_truth && !get_haplotypes()?.contains(&true) {
                continue;
            }
            match allele {
                Ok(allele) if regions.is_none_or(|regions| allele.is_within(chrom, regions)) => alleles.push(allele),
                Err(Exclusion { interval, reason })
                    if regions.is_none_or(|regions| regions.contains_interval(chrom, interval)) =>
                {
                    *excluded_counts.entry(reason).or_insert(0) += 1;
                }
                _ => {}
            }
        }
    }
    drop(progress);
    if !excluded_counts.is_empty() {
        let counts = format_truncated_list(excluded_counts.iter().map(|(reason, count)| format!("{count} {reason}")));
        log::warn!("{name}: as in truvari, some passing SVs are not counted: {counts}");
    }
    alleles.sort_by_key(|allele| allele.interval.start);
    Ok(CallSet { alleles, has_samples: !reader.list_samples().is_empty() })
}
