//! The filter: reads VCF records, and writes the same records with QUAL, FILTER and evidence fields.

mod annotate;
mod batch;
mod callers;
mod fields;
mod locus_size;
mod mates;
mod pipeline;
mod processor;
mod regions;
mod stats;
mod summary;
mod unsorted;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::cohort::{AlignmentSettings, Cohort, SampleSettings};
use crate::inference::{Device, DeviceOptions};
use crate::io::alignment::AlignmentFiles;
use crate::io::atomic_file::AtomicFile;
use crate::io::contig_map::ContigMap;
use crate::io::vcf::{Destination, Source, Writer, bcf};
use crate::methods::LoadedModel;
use crate::scoring::Scorer;
pub use batch::compute_record_window;
use callers::{CallerColumns, CallerCounts};
pub use mates::MateTracker;
use processor::BatchProcessor;
use regions::RegionFilter;
pub use regions::{OverlapRule, RegionSettings};

pub struct Settings {
    pub alignments: AlignmentSettings,
    pub samples: SampleSettings,
    pub regions: RegionSettings,
    pub model: PathBuf,
    pub device: DeviceOptions,
    /// `None` selects the model's threshold.
    pub min_qual: Option<f32>,

    pub min_callers: Option<usize>,
    pub thread_count: usize,
    pub destination: Destination,
    pub stats: Option<PathBuf>,
    /// The command line to record in the header.
    pub command: Option<String>,
}

pub fn run_filter(input: Source, settings: &Settings) -> Result<()> {
    // Errors in the model or the alignment files are reported before blocking on the VCF header of a pipe.
    let model = LoadedModel::from_name_or_path(&settings.model)?;
    let scorer = Scorer::new(&model, settings.device, settings.thread_count, settings.min_qual)?;
    // One more worker reads and encodes while another waits for the GPU.
    let worker_count = settings.thread_count + usize::from(scorer.get_device() != Device::Cpu);
    log::debug!("model {} on {}, with {worker_count} worker threads", model.model.name, scorer.get_device().get_name());
    let AlignmentFiles { files, contigs } = settings.alignments.open_files()?;
    let stats =
        settings.stats.as_ref().map(|path| AtomicFile::create_file(path).map(|file| (file, path))).transpose()?;

    let has_regions = settings.regions.list.is_some() || settings.regions.file.is_some();
    let mut input = if settings.min_callers.is_some() || has_regions { input.into_rereadable()? } else { input };
    let mut reader = input.open_reader()?;
    let mut contig_map = ContigMap::new(&reader, Arc::clone(&contigs), files[0].get_name())?;
    let cohort = Cohort::new(&reader, &settings.alignments, &settings.samples, files, &contigs)?;
    let count_callers = |min_caller_count| {
        CallerCounts::from_reader(
            input.open_reader()?,
            &mut contig_map,
            &contigs,
            cohort.is_multi_sample,
            min_caller_count,
        )
    };
    let callers = settings.min_callers.map(count_callers).transpose()?;

    let regions = RegionFilter::new(&settings.regions, reader.get_header(), &contigs)?;
    if let Some(regions) = &regions {
        input = regions::extract_records(&input, regions)?;
        reader = input.open_reader()?;
    }

    let mut header = reader.get_header().clone();
    fields::declare_fields(&mut header, &cohort, callers.is_some());
    if let Some(command) = &settings.command {
        fields::declare_run(&mut header, command, &model, scorer.get_device());
    }
    // BCF needs every ID and type in the header, which only the records of a VCF file can complete.
    let is_binary = settings.destination.format.binary;
    let mut schema = (is_binary && !input.is_pipe() && !reader.is_bcf()).then(|| bcf::Schema::from_header(&header));

    let can_stream = input.is_pipe() || batch::can_stream(input.open_reader()?, contig_map.clone(), schema.as_mut())?;
    if let Some(schema) = schema {
        schema.update_header(&mut header, &contigs);
    } else if is_binary && input.is_pipe() {
        bcf::add_default_contigs(&mut header, &contigs);
    }
    let mut writer = Writer::create_file(&settings.destination, &header)?;
    let caller_columns = CallerColumns::new(&reader, &cohort);
    let processor = Arc::new(BatchProcessor { scorer, contigs, cohort, callers, regions, caller_columns });
    let summary = if !can_stream {
        log::debug!("{} is not sorted, so its SVs are sorted in memory", reader.get_name());
        unsorted::filter_unsorted(&input, contig_map, &processor, worker_count, &mut writer)?
    } else {
        if !settings.samples.genotype {
            writer.enable_passthrough(&mut reader);
        }
        pipeline::run_pipeline(reader, contig_map, &processor, worker_count, |text| writer.write_records(text))?
    };
    writer.finish_output()?;
    if let Some((file, path)) = stats {
        file.write_and_commit(format!("{:#}\n", stats::build_multiqc_json(&summary, path)).as_bytes())?;
    }
    summary.log_summary(&processor.cohort);
    Ok(())
}
