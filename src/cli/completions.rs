use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

/// Print a shell's completions for svpipe
#[derive(clap::Args)]
#[command(after_help = "Example:\n  svpipe completions bash > ~/.local/share/bash-completion/completions/svpipe")]
pub struct Args {
    shell: Shell,
}

pub fn run_command(args: &Args) -> Result<()> {
    // `generate` panics on a write error, so it writes to a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "svpipe", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
