//! NanoVar: a small dense network on each supporting read, whose mean output is discounted at low read support.

mod encoder;
mod network;
mod segments;

use anyhow::Result;

use super::query::predict_in_chunks;
use super::{Method, MethodSpec, Prediction, compute_sigmoid};
use crate::evidence::LocusEvidence;
use crate::inference::{BatchPolicy, Session};
use crate::io::alignment::Window;
use crate::variant::SvAllele;
pub use encoder::{EncodedCall, FEATURE_COUNT, stack_junctions};
#[cfg(feature = "train")]
pub use network::build_network;

/// The score that rounds to the published QUAL threshold of 1.
const MIN_SCORE: f32 = 0.1965;

static SPEC: MethodSpec = MethodSpec {
    name: "nanovar",
    title: "NanoVar",
    summary: "Features of each supporting read",
    encoder: ("nanovar", 1),
    built_in_model: include_bytes!("../../../models/nanovar.onnx"),
    batch_policy: BatchPolicy::FEATURE_VECTORS,
    unsupported_alleles: None,
    image_read_types: &[],
};

pub struct NanoVar;

impl Method for NanoVar {
    fn get_spec(&self) -> &'static MethodSpec {
        &SPEC
    }

    fn request_windows(&self, allele: &SvAllele) -> Vec<Window> {
        encoder::compute_windows(allele).into()
    }

    fn predict_alleles(
        &self,
        loci: &[LocusEvidence],
        selected: &[(usize, usize)],
        session: &Session,
    ) -> Result<Vec<Prediction>> {
        predict_in_chunks(self, loci, selected, |queries| {
            let calls: Vec<_> = queries.iter().map(EncodedCall::new).collect();
            let junctions: Vec<_> = calls.iter().flat_map(|call| &call.junctions).collect();
            let logits = session.compute_logits(&junctions, |batch| vec![stack_junctions(batch)])?;
            let mut probabilities = logits.into_iter().map(|[logit]| compute_sigmoid(logit));
            let predictions = calls.iter().map(|call| {
                let read_count = call.junctions.len();
                let mean = probabilities.by_ref().take(read_count).sum::<f32>() / read_count.max(1) as f32;
                let score = call.compute_score(mean);
                Prediction::from_error_probability(1.0 - score, score >= MIN_SCORE)
            });
            Ok(predictions.collect())
        })
    }
}
