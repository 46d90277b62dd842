//! One thread that owns a GPU session and joins the requests of all workers into batches.
//!
//! There is no timeout: a batch holds the rows that were queued while the previous batch ran.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, ensure};
use ndarray::{Array1, Array2, ArrayD, Axis};

use super::Backend;

/// A batch is padded to `max_batch_size` divided by one of these, because a GPU provider selects or compiles its
/// kernels again for each new input shape.
const BATCH_SIZE_DIVISORS: [usize; 3] = [16, 4, 1];
/// Each worker has at most one request in flight, so a full queue only makes it wait earlier.
const QUEUE_CAPACITY: usize = 256;
const THREAD_STOPPED: &str = "the batcher thread stopped";

pub struct Batcher {
    /// Dropped before `_thread`, so that the thread's loop ends.
    requests: SyncSender<Vec<QueuedRow>>,
    _thread: JoinOnDrop,
}

/// The session must be released before the process exits and unloads the GPU driver.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

/// One row of a request. The rows of a request are answered in order, possibly by several batches.
struct QueuedRow {
    request_inputs: Arc<[ArrayD<f32>]>,
    row_index: usize,
    reply: SyncSender<Result<Array1<f32>>>,
}

impl QueuedRow {
    /// A scalar input, such as cnnLSV's `member`, applies to a whole batch, so only rows with equal scalars share one.
    fn get_scalar_inputs(&self) -> impl Iterator<Item = u32> {
        self.request_inputs.iter().filter(|input| input.ndim() == 0).flatten().map(|scalar| scalar.to_bits())
    }
}

impl Batcher {
    /// Starts the thread, which is the only caller of `run_batch`.
    pub fn spawn_thread(
        max_batch_size: usize,
        run_batch: impl FnMut(Vec<ArrayD<f32>>) -> Result<Array2<f32>> + Send + 'static,
    ) -> Result<Self> {
        // Unlike crossbeam's, this channel drops its queued requests if the thread panics, which wakes their workers.
        let (requests, queue) = sync_channel(QUEUE_CAPACITY);
        let thread = thread::Builder::new()
            .name("batcher".into())
            .spawn(move || serve_requests(&queue, max_batch_size, run_batch))
            .context("cannot start the batcher thread; lower --threads")?;
        Ok(Self { requests, _thread: JoinOnDrop(Some(thread)) })
    }
}

impl Backend for Batcher {
    /// Blocks until every row has its logits. The first input must have at least one row.
    fn run_batch(&self, inputs: Vec<ArrayD<f32>>) -> Result<Array2<f32>> {
        let (row_count, inputs) = (inputs[0].len_of(Axis(0)), Arc::from(inputs));
        let (reply, replies) = sync_channel(row_count);
        let queue_row =
            move |row_index| QueuedRow { request_inputs: Arc::clone(&inputs), row_index, reply: reply.clone() };
        self.requests.send((0..row_count).map(queue_row).collect()).ok().context(THREAD_STOPPED)?;
        let rows = (0..row_count).map(|_| replies.recv().ok().context(THREAD_STOPPED)?).collect::<Result<Vec<_>>>()?;
        Ok(ndarray::stack(Axis(0), &rows.iter().map(|row| row.view()).collect::<Vec<_>>())?)
    }
}

fn serve_requests(
    queue: &Receiver<Vec<QueuedRow>>,
    max_batch_size: usize,
    mut run_batch: impl FnMut(Vec<ArrayD<f32>>) -> Result<Array2<f32>>,
) {
    let mut pending_rows = Vec::new();
    loop {
        if pending_rows.is_empty() {
            let Ok(rows) = queue.recv() else { return };
            pending_rows = rows;
        }
        pending_rows.extend(queue.try_iter().flatten());
        let rows = take_batch(&mut pending_rows, max_batch_size);
        let padded_sizes = BATCH_SIZE_DIVISORS.map(|divisor| max_batch_size / divisor);
        let padded_size = padded_sizes.into_iter().find(|&size| size >= rows.len()).unwrap_or(max_batch_size);
        let logits = run_batch(stack_rows(&rows, padded_size)).and_then(|logits| {
            ensure!(logits.nrows() == padded_size, "its output has {} rows for {padded_size}", logits.nrows());
            Ok(logits)
        });
        for (batch_index, row) in rows.iter().enumerate() {
            let row_logits = logits.as_ref().map(|logits| logits.row(batch_index).to_owned());
            // The receiver is gone if an earlier row of its request failed.
            row.reply.send(row_logits.map_err(|error| anyhow!("{error:#}"))).ok();
        }
    }
}

/// Removes the oldest row, and the next ones that can share its batch.
fn take_batch(pending_rows: &mut Vec<QueuedRow>, max_batch_size: usize) -> Vec<QueuedRow> {
    let scalars: Vec<_> = pending_rows.iter().take(1).flat_map(QueuedRow::get_scalar_inputs).collect();
    pending_rows
        .extract_if(.., |row| row.get_scalar_inputs().eq(scalars.iter().copied()))
        .take(max_batch_size)
        .collect()
}

/// The inputs of a batch of `padded_size` rows, of which those after `rows` are zero.
fn stack_rows(rows: &[QueuedRow], padded_size: usize) -> Vec<ArrayD<f32>> {
    let stack_input = |(input_index, first_input): (usize, &ArrayD<f32>)| {
        let [_, row_shape @ ..] = first_input.shape() else { return first_input.clone() };
        let mut stacked = ArrayD::zeros([&[padded_size], row_shape].concat());
        for (mut destination, row) in stacked.outer_iter_mut().zip(rows) {
            destination.assign(&row.request_inputs[input_index].index_axis(Axis(0), row.row_index));
        }
        stacked
    };
    rows[0].request_inputs.iter().enumerate().map(stack_input).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ndarray::{Ix2, arr0};
    use rand::RngExt;

    use super::*;

    const WORKER_COUNT: usize = 16;
    const MAX_BATCH_SIZE: usize = 64;

    /// Runs `WORKER_COUNT` workers against a backend that takes 10 ms a call and multiplies its rows by its scalar.
    /// Checks every reply, and returns the unpadded and the padded size of each batch.
    fn run_workers(max_request_size: usize, scalar_count: u8) -> Vec<(usize, usize)> {
        let (size_sender, sizes) = std::sync::mpsc::channel();
        let batcher = Batcher::spawn_thread(MAX_BATCH_SIZE, move |inputs| {
            thread::sleep(Duration::from_millis(10));
            let rows = inputs[0].clone().into_dimensionality::<Ix2>()?;
            size_sender.send((rows.column(0).iter().filter(|&&value| value != 0.0).count(), rows.nrows()))?;
            Ok(rows * inputs[1].sum())
        })
        .unwrap();
        let run_worker = |seed| {
            let mut rng = crate::random::create_indexed_rng(1, seed);
            for _ in 0..20 {
                let row_count = rng.random_range(1..=max_request_size);
                let rows = Array2::from_shape_simple_fn([row_count, 2], || rng.random_range(1.0..2.0));
                let scalar = f32::from(rng.random_range(1..=scalar_count));
                let logits = batcher.run_batch(vec![rows.clone().into_dyn(), arr0(scalar).into_dyn()]).unwrap();
                assert_eq!(logits, rows * scalar);
            }
        };
        thread::scope(|scope| (0..WORKER_COUNT).for_each(|seed| drop(scope.spawn(move || run_worker(seed)))));
        sizes.try_iter().collect()
    }

    #[test]
    fn requests_of_16_workers_fill_batches() {
        let sizes = run_workers(MAX_BATCH_SIZE / 2, 1);
        let mean_size = sizes.iter().map(|&(size, _)| size).sum::<usize>() as f64 / sizes.len() as f64;
        println!("mean batch size: {mean_size:.1} in {} batches", sizes.len());
        assert!(mean_size >= 58.0, "{sizes:?}");
    }

    #[test]
    fn rows_with_different_scalars_get_separate_batches_of_fixed_sizes() {
        let sizes = run_workers(6, 4);
        let is_smallest_fit = |&(size, padded_size)| {
            matches!((size, padded_size), (1..=4, 4) | (5..=16, 16) | (17..=MAX_BATCH_SIZE, MAX_BATCH_SIZE))
        };
        assert!(sizes.iter().all(is_smallest_fit), "{sizes:?}");
    }

    #[test]
    fn backend_failures_reach_the_caller() {
        let mut call_count = 0;
        let batcher = Batcher::spawn_thread(MAX_BATCH_SIZE, move |_| {
            call_count += 1;
            match call_count {
                1 => Err(anyhow!("out of memory")),
                2 => Ok(Array2::zeros([1, 1])),
                _ => panic!("the driver crashed"),
            }
        })
        .unwrap();
        for expected in ["out of memory", "its output has 1 rows for 4", THREAD_STOPPED, THREAD_STOPPED] {
            assert_eq!(batcher.run_batch(vec![ArrayD::zeros(vec![2, 1])]).unwrap_err().to_string(), expected);
        }
    }
}
