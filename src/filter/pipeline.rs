//! All of the filter's threads.
//!
//! ```text
//! reader ──batches──▶ N workers: read, encode, infer, resolve, annotate
//!    └──a channel for each result, in input order──▶ writer (the calling thread)
//! ```
//!
//! Both queues are bounded, so memory does not grow with the input. An error reaches the writer as its batch's result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Sender, bounded};

use super::batch::{self, Batch, RecordSource};
use super::processor::BatchProcessor;
use super::summary::Summary;
use crate::io::contig_map::ContigMap;
use crate::logging::create_progress_bar;

/// Batches in flight for each worker: enough that one slow batch does not idle the rest.
const MAX_BATCHES_PER_WORKER: usize = 16;
/// A batch counts once more for each multiple of this size, so that few of a cohort's large loci are in flight.
const BATCH_UNIT_BYTES: usize = 1 << 20;

type BatchResult = Result<(Vec<u8>, Summary)>;

/// Passes the annotated text to `write_text`, in input order.
pub fn run_pipeline(
    mut records: impl RecordSource + Send + 'static,
    mut contigs: ContigMap,
    processor: &Arc<BatchProcessor>,
    worker_count: usize,
    mut write_text: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Summary> {
    let (job_sender, job_receiver) = bounded::<(Batch, Sender<BatchResult>)>(worker_count);
    let (receiver_sender, result_receivers) = bounded(MAX_BATCHES_PER_WORKER * worker_count);

    for _ in 0..worker_count {
        let (processor, job_receiver) = (Arc::clone(processor), job_receiver.clone());
        spawn_thread("worker", move || {
            for (batch, result_sender) in job_receiver {
                let result = catch_unwind(AssertUnwindSafe(|| processor.process_batch(batch)));
                result_sender.send(result.unwrap_or_else(|_| Err(create_panic_error("worker")))).ok();
            }
        })?;
    }
    // Not joined on failure, since it may be waiting on a pipe that never closes.
    let reader = spawn_thread("reader", move || {
        batch::split_batches(&mut records, &mut contigs, |batch| {
            let (result_sender, result_receiver) = bounded(1);
            let padding_count = (batch.text.len() / BATCH_UNIT_BYTES).min(MAX_BATCHES_PER_WORKER - 1);
            receiver_sender.send(Some(result_receiver)).is_ok()
                && job_sender.send((batch, result_sender)).is_ok()
                && (0..padding_count).all(|_| receiver_sender.send(None).is_ok())
        })
        .map(|()| contigs)
    })?;

    let progress = create_progress_bar("{human_pos} SVs, {elapsed}");
    let mut summary = Summary::default();
    for result_receiver in result_receivers.into_iter().flatten() {
        let (text, counts) = result_receiver.recv().context("a worker stopped")??;
        write_text(&text)?;
        summary.merge_counts(&counts);
        progress.set_position(summary.count_records());
    }
    progress.finish_and_clear();
    reader.join().map_err(|_| create_panic_error("reader"))??.log_warnings();
    Ok(summary)
}

fn spawn_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<thread::JoinHandle<T>> {
    thread::Builder::new().name(name.into()).spawn(work).context("cannot start a thread; lower --threads")
}

fn create_panic_error(thread_name: &str) -> anyhow::Error {
    anyhow!(
        "a {thread_name} thread panicked, which is a bug in svpipe; report it with the message above and the command"
    )
}
