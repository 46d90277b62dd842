use std::io;
use std::process::ExitCode;

use svpipe::cli::Cli;

/// The exit status that a shell reports for a process terminated by SIGPIPE, as bcftools is.
const BROKEN_PIPE_STATUS: u8 = 141;

fn main() -> ExitCode {
    match Cli::from_environment().run_command() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.chain().any(is_broken_pipe) => ExitCode::from(BROKEN_PIPE_STATUS),
        Err(error) => match error.downcast::<clap::Error>() {
            Ok(usage_error) => usage_error.exit(),
            Err(error) => {
                log::error!("{error:#}");
                ExitCode::FAILURE
            }
        },
    }
}

fn is_broken_pipe(cause: &(dyn std::error::Error + 'static)) -> bool {
    cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
