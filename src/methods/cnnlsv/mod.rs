//! cnnLSV: a convolutional network for each SV type, on an RGB image of the read fragments that resemble the SV.

mod encoder;
mod network;

use anyhow::Result;

use super::query::predict_in_chunks;
use super::{AlleleQuery, Method, MethodSpec, Prediction, compute_sigmoid};
use crate::evidence::LocusEvidence;
use crate::inference::{BatchPolicy, Session};
use crate::io::alignment::{ReadType, Window};
use crate::nn::image::{Image, stack_images};
use crate::variant::{LARGE_SV_THRESHOLD, SvAllele, SvType};
#[cfg(feature = "train")]
pub use network::build_network;

/// Each SV type has a separate network, selected by its index here through the input `member`.
pub const SV_TYPES: [SvType; 4] = [SvType::Insertion, SvType::Deletion, SvType::Duplication, SvType::Inversion];

static SPEC: MethodSpec = MethodSpec {
    name: "cnnlsv",
    title: "cnnLSV",
    summary: "Images of the read fragments that resemble the SV",
    encoder: ("cnnlsv", 1),
    built_in_model: include_bytes!("../../../models/cnnlsv.onnx"),
    batch_policy: BatchPolicy::IMAGES,
    unsupported_alleles: Some("translocations, other bare junctions and SVs over 50 kb"),
    image_read_types: &[ReadType::Long],
};

pub struct CnnLsv;

impl Method for CnnLsv {
    fn get_spec(&self) -> &'static MethodSpec {
        &SPEC
    }

    fn supports_allele(&self, allele: &SvAllele) -> bool {
        !allele.is_junction() && allele.size <= LARGE_SV_THRESHOLD
    }

    fn request_windows(&self, allele: &SvAllele) -> Vec<Window> {
        vec![encoder::compute_window(allele)]
    }

    fn draw_image(&self, query: &AlleleQuery) -> Option<Image> {
        Some(encoder::draw_image(query))
    }

    fn predict_alleles(
        &self,
        loci: &[LocusEvidence],
        selected: &[(usize, usize)],
        session: &Session,
    ) -> Result<Vec<Prediction>> {
        predict_in_chunks(self, loci, selected, |queries| predict_by_type(queries, session))
    }
}

fn predict_by_type(queries: &[AlleleQuery], session: &Session) -> Result<Vec<Prediction>> {
    let mut logits = vec![0.0; queries.len()];
    for (member, sv_type) in SV_TYPES.into_iter().enumerate() {
        let indices: Vec<_> = (0..queries.len()).filter(|&index| queries[index].allele.sv_type == sv_type).collect();
        let images: Vec<_> = indices.iter().map(|&index| encoder::draw_image(&queries[index])).collect();
        let stack_inputs = |batch: &[&Image]| vec![stack_images(batch), ndarray::arr0(member as f32).into_dyn()];
        let outputs = session.compute_logits(&Vec::from_iter(&images), stack_inputs)?;
        indices.into_iter().zip(outputs).for_each(|(index, [logit])| logits[index] = logit);
    }
    Ok(logits
        .into_iter()
        .map(|logit| Prediction::from_error_probability(compute_sigmoid(-logit), logit > 0.0))
        .collect())
}
