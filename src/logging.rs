//! Messages and progress bars on standard error.

use std::io::Write;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use log::{Level, LevelFilter};

/// Installs the logger. Messages of other crates, such as a GPU driver's, are discarded.
pub fn init_logger(level: LevelFilter) {
    env_logger::Builder::new()
        .filter_module(env!("CARGO_CRATE_NAME"), level)
        .format(|out, message| {
            let label = if message.level() == Level::Warn { "warning: " } else { "" };
            writeln!(out, "svpipe: {label}{}", message.args())
        })
        .init();
}

/// Progress bars are drawn only on a terminal, and never under `-q`.
pub fn get_progress_target() -> ProgressDrawTarget {
    if log::log_enabled!(Level::Info) { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() }
}

/// A progress bar that disappears when it is dropped.
pub fn create_progress_bar(template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::with_draw_target(None, get_progress_target()).with_style(style).with_finish(ProgressFinish::AndClear)
}
