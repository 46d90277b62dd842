//! The HTML report. The page embeds its data as JSON and builds DOM nodes from it, so input text is never parsed as
//! markup.

mod calls;
mod figure;
mod layout;
mod pileup;
mod rows;
mod samples;
mod selection;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use crate::cohort::{AlignmentSettings, Cohort, SampleSettings};
use crate::filter;
use crate::inference::DeviceOptions;
use crate::io::alignment::AlignmentFiles;
use crate::io::atomic_file::AtomicFile;
use crate::io::contig_map::ContigMap;
use crate::io::temporary_file::TemporaryPath;
use crate::io::vcf::{Destination, Format, Header, Reader, Section, Source};
use crate::logging::create_progress_bar;
use crate::methods::{DEFAULT_METHOD, LoadedModel, Method};
use crate::scoring::{DEFAULT_MIN_QUAL, Scorer};
use figure::FigureBuilder;

/// The figures that a page shows without a click.
pub const MAX_FIGURE_COUNT: usize = 500;
/// Up to this many calls times plotted samples, every call has a figure. Each takes about 1 kB.
const MAX_PLOT_COUNT: usize = 10_000;

pub struct Settings {
    pub input: PathBuf,
    pub alignments: AlignmentSettings,
    pub samples: SampleSettings,
    pub model: PathBuf,
    /// The command-line arguments for the three above, without credentials.
    pub shared_arguments: Vec<String>,
    pub ids: Vec<String>,
    pub regions: Vec<String>,
    /// `None` selects the default.
    pub nearest: Option<usize>,
    pub image_methods: Vec<&'static dyn Method>,
    pub thread_count: usize,
    pub output: PathBuf,
}

impl Settings {
    fn has_selection(&self) -> bool {
        !self.ids.is_empty() || !self.regions.is_empty()
    }
}

pub fn write_report(settings: &Settings) -> Result<()> {
    let scorer = Scorer::new(&LoadedModel::from_name_or_path(&settings.model)?, DeviceOptions::CPU, 1, None)?;
    let AlignmentFiles { files, contigs } = settings.alignments.open_files()?;
    let page = AtomicFile::create_file(&settings.output)?;
    let input = Source::new(&settings.input).into_rereadable()?;
    let mut reader = input.open_reader()?;
    let (name, contig_map) =
        (reader.get_name().to_string(), ContigMap::new(&reader, contigs.clone(), files[0].get_name())?);
    if !reader.get_header().has_definition(Section::Info, "SVP_OLDQUAL") {
        reader = filter_input(input, settings)?;
    }
    let cohort = Cohort::new(&reader, &settings.alignments, &settings.samples, files, &contigs)?;
    let header = reader.get_header();
    let [model, command] = ["##svpipeModel=", "##svpipeCommand="].map(|prefix| find_last_value(header, prefix));
    let min_qual = find_min_qual(model.as_deref(), command.as_deref());
    let has_genotype_quality = header.has_definition(Section::Info, "SVP_GQ");
    let columns = samples::list_sample_columns(reader.list_samples(), &cohort);

    let progress = create_progress_bar("reading: {human_pos} records, {elapsed}");
    let mut calls = calls::read_calls(reader, contig_map, &contigs, &cohort, &columns, &progress)?;
    drop(progress);
    let selected = selection::select_calls(&calls, settings, min_qual).with_context(|| name.clone())?;
    let builder = FigureBuilder {
        calls: &calls,
        columns: &columns,
        cohort: &cohort,
        scorer: &scorer,
        contigs: &contigs,
        selected: selected.iter().copied().collect(),
        image_methods: &settings.image_methods,
    };
    let plot_count = calls.len() * cohort.samples.len().min(layout::MAX_PLOTTED_SAMPLES);
    let progress = create_progress_bar("plotting: {human_pos}/{human_len} calls, {eta} left");
    let blocks = builder.build_blocks(
        !settings.has_selection() && plot_count <= MAX_PLOT_COUNT,
        settings.thread_count,
        &progress,
    )?;
    for (block_index, block) in blocks.iter().enumerate() {
        block.call_indices.iter().for_each(|&index| calls[index].block = Some(block_index));
    }
    let run = json!({
        "input": name,
        "model": model,
        "command": command,
        "minQual": min_qual,
        "hasGq": has_genotype_quality,
        "samples": columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
        "selected": selected,
        "alignmentArguments": settings.shared_arguments,
        "inputArgument": if settings.input == *"-" { "filtered.vcf".into() } else { settings.input.to_string_lossy() },
    });
    let blocks: Vec<_> = blocks.iter().map(|block| &block.encoded).collect();
    let data = format!(r#"{{"run":{run},"calls":{},"blocks":{}}}"#, serde_json::to_string(&calls)?, json!(blocks));
    page.write_and_commit(format_page(&data).as_bytes())
}

fn format_page(data: &str) -> String {
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        // In JSON a `<` can only be inside a string, and without one nothing can end the element.
        data = data.replace('<', r"\u003c"),
        script = concat!(
            include_str!("page/elements.js"),
            include_str!("page/cohort.js"),
            include_str!("page/overview.js"),
            include_str!("page/search.js"),
            include_str!("page/table.js"),
            include_str!("page/plot.js"),
            include_str!("page/record.js"),
            include_str!("page/main.js"),
        ),
    )
}

fn find_last_value(header: &Header, prefix: &str) -> Option<String> {
    let value = header.meta.iter().rev().find_map(|line| line.strip_prefix(prefix.as_bytes()))?;
    Some(String::from_utf8_lossy(value).into_owned())
}

/// The filter's threshold, if its header lines give it.
fn find_min_qual(model: Option<&str>, command: Option<&str>) -> Option<f32> {
    match command?.split_once("--min-qual") {
        Some((_, rest)) => rest.split([' ', '=']).find(|word| !word.is_empty())?.parse().ok(),
        None => model?.starts_with(&format!("name {},", DEFAULT_METHOD.get_name())).then_some(DEFAULT_MIN_QUAL),
    }
}

fn filter_input(input: Source, settings: &Settings) -> Result<Reader> {
    let (_, output) = TemporaryPath::create_private_file().context("cannot create a temporary file; set TMPDIR")?;
    let filter = filter::Settings {
        alignments: settings.alignments.clone(),
        samples: settings.samples.clone(),
        regions: Default::default(),
        model: settings.model.clone(),
        device: DeviceOptions::CPU,
        min_qual: None,
        min_callers: None,
        thread_count: settings.thread_count,
        destination: Destination { path: output.get_path().into(), format: Format::default(), index: None },
        stats: None,
        command: Some(format!("svpipe report {}", settings.shared_arguments.join(" "))),
    };
    filter::run_filter(input, &filter)?;
    Reader::open_file(output.get_path())
}
