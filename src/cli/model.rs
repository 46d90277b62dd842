use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::methods::LoadedModel;
use crate::model::key;

/// Show a model's encoder, training data, measured accuracy and input features
#[derive(clap::Args)]
pub struct Args {
    /// default, cnnlsv, csv-filter, nanovar, or a file from `svpipe train`
    #[arg(value_name = "NAME|FILE", default_value = "default")]
    model: PathBuf,
}

pub fn run_command(args: &Args) -> Result<()> {
    let model = LoadedModel::from_name_or_path(&args.model)?.model;
    let mut out = std::io::stdout().lock();
    let (checksum, parameter_count) = (model.compute_checksum(), model.count_parameters());
    writeln!(out, "name: {}\nchecksum: {checksum}\nparameters: {parameter_count}", model.name)?;
    let mut entries: Vec<_> = model.get_stored().list_metadata().collect();
    entries.sort_by_key(|&(name, _)| [key::FEATURES, key::READ_FEATURES].contains(&name));
    for (name, value) in entries {
        if let Some(name) = name.strip_prefix("svpipe.") {
            writeln!(out, "{}", format!("{}: {value}", name.replace('_', " ")).replace(char::is_control, " "))?;
        }
    }
    Ok(())
}
