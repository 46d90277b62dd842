//! The built-in engine, `rten`, which needs nothing installed.

use std::sync::Arc;

use anyhow::Result;
use ndarray::{Array2, ArrayD};
use rten::{ModelOptions, NodeId, RunOptions, ThreadPool, Value};

use super::Backend;
use crate::model::{Model, onnx};

thread_local! {
    /// The workers already use every core, so each runs its own batches on one thread.
    static POOL: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

pub struct CpuBackend {
    graph: rten::Model,
    inputs: Vec<NodeId>,
    output: NodeId,
}

impl CpuBackend {
    pub fn new(model: &Model) -> Result<Self> {
        let graph = ModelOptions::with_all_ops().load(model.bytes.to_vec())?;
        let inputs = model.list_inputs().map(|(name, _)| graph.node_id(name)).collect::<Result<_, _>>()?;
        Ok(Self { inputs, output: graph.node_id(onnx::OUTPUT)?, graph })
    }
}

impl Backend for CpuBackend {
    fn run_batch(&self, tensors: Vec<ArrayD<f32>>) -> Result<Array2<f32>> {
        let mut inputs = Vec::new();
        for (&node, tensor) in self.inputs.iter().zip(tensors) {
            inputs.push((node, Value::from_shape(tensor.shape().to_vec(), tensor.into_raw_vec_and_offset().0)?.into()));
        }
        let options = RunOptions::default().with_thread_pool(Some(POOL.with(Arc::clone)));
        let [output] = self.graph.run_n(inputs, [self.output], Some(options))?;
        let (shape, logits) = output.into_shape_vec::<f32, 2>()?;
        Ok(Array2::from_shape_vec(shape, logits)?)
    }
}
