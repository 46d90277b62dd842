//! Temporary files that are removed when dropped, and when a signal terminates the process.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// The paths of the temporary files that exist. It is locked while one is created, renamed or removed.
static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The signal that has been received, or 0. The first access installs the handlers.
static RECEIVED_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| {
    let received_signal = Arc::default();
    if let Err(error) = install_signal_handlers(&received_signal) {
        log::warn!("cannot install signal handlers ({error}), so an interrupted run may leave temporary files");
    }
    received_signal
});

pub struct TemporaryPath(PathBuf);

impl TemporaryPath {
    /// Creates an empty hidden file in `directory`, with the permissions `mode` less the umask.
    pub fn create_file(directory: &Path, mode: u32) -> io::Result<(File, Self)> {
        LazyLock::force(&RECEIVED_SIGNAL);
        let mut paths = lock_paths();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".svpipe-").suffix(".part").permissions(fs::Permissions::from_mode(mode));
        let (file, path) = builder.tempfile_in(directory)?.keep()?;
        paths.push(path.clone());
        Ok((file, Self(path)))
    }

    /// Creates an empty file in `TMPDIR` that only its owner can read.
    pub fn create_private_file() -> io::Result<(File, Self)> {
        Self::create_file(&std::env::temp_dir(), 0o600)
    }

    pub fn get_path(&self) -> &Path {
        &self.0
    }

    pub fn rename_to(self, target: &Path) -> io::Result<()> {
        // Ctrl-C also ends the upstream command. Its truncated output must not be committed before the signal thread runs.
        if let signal @ 1.. = RECEIVED_SIGNAL.load(Ordering::SeqCst) {
            terminate_process(signal as i32);
        }
        let _paths = lock_paths();
        fs::rename(&self.0, target)
    }
}

impl Drop for TemporaryPath {
    fn drop(&mut self) {
        let mut paths = lock_paths();
        fs::remove_file(&self.0).ok();
        paths.retain(|path| *path != self.0);
    }
}

fn lock_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn install_signal_handlers(received_signal: &Arc<AtomicUsize>) -> io::Result<()> {
    // An ignored signal must stay ignored. Without the mask, assume `nohup`.
    let ignored_mask = read_ignored_signal_mask().unwrap_or(1 << (SIGHUP - 1));
    let mut signals = Signals::new([0; 0])?;
    let handle = signals.handle();
    std::thread::Builder::new()
        .name("signals".into())
        .spawn(move || signals.forever().next().map(terminate_process))?;
    for signal in [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| ignored_mask & (1 << (signal - 1)) == 0) {
        handle.add_signal(signal)?;
        signal_hook::flag::register_usize(signal, Arc::clone(received_signal), signal as usize)?;
    }
    Ok(())
}

/// Linux only. The portable query, `sigaction`, needs unsafe code.
fn read_ignored_signal_mask() -> Option<u128> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    u128::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(), 16).ok()
}

/// Removes the temporary files, then terminates by `signal`, so that a calling shell script also stops.
fn terminate_process(signal: i32) {
    let paths = lock_paths();
    for path in paths.iter() {
        fs::remove_file(path).ok();
    }
    // The default action does not apply to PID 1, as in a container.
    if std::process::id() != 1 {
        signal_hook::low_level::emulate_default_handler(signal).ok();
    }
    std::process::exit(128 + signal)
}
