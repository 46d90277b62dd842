//! CSV-Filter: a ResNet that classifies a grayscale image of CIGAR strings as no SV, a deletion or an insertion.

mod encoder;
mod network;

use anyhow::Result;

use super::query::predict_in_chunks;
use super::{AlleleQuery, Method, MethodSpec, Prediction};
use crate::evidence::LocusEvidence;
use crate::inference::{BatchPolicy, Session};
use crate::io::alignment::{ReadType, Window};
use crate::nn::image::{Image, stack_images};
use crate::variant::{LARGE_SV_THRESHOLD, SvAllele, SvType};
#[cfg(feature = "train")]
pub use {
    encoder::{IMAGE_SIZE, draw_rows, stretch_rows},
    network::ArchitectureConfig,
};

/// The class of each of the network's outputs.
pub const CLASSES: [Option<SvType>; 3] = [None, Some(SvType::Deletion), Some(SvType::Insertion)];

static SPEC: MethodSpec = MethodSpec {
    name: "csv-filter",
    title: "CSV-Filter",
    summary: "Images of CIGAR strings",
    encoder: ("csv-filter", 1),
    built_in_model: include_bytes!("../../../models/csv-filter.onnx"),
    batch_policy: BatchPolicy { benefits_from_gpu: true, ..BatchPolicy::IMAGES },
    unsupported_alleles: Some("duplications, inversions, translocations, other bare junctions and SVs over 50 kb"),
    image_read_types: &ReadType::ALL,
};

pub struct CsvFilter;

impl Method for CsvFilter {
    fn get_spec(&self) -> &'static MethodSpec {
        &SPEC
    }

    fn supports_allele(&self, allele: &SvAllele) -> bool {
        CLASSES.contains(&Some(allele.sv_type)) && allele.size <= LARGE_SV_THRESHOLD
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
        predict_in_chunks(self, loci, selected, |queries| {
            let images: Vec<_> = queries.iter().map(encoder::draw_image).collect();
            let logits = session.compute_logits(&Vec::from_iter(&images), |batch| vec![stack_images(batch)])?;
            Ok(logits.into_iter().map(decode_logits).collect())
        })
    }
}

fn decode_logits([negative, deletion, insertion]: [f32; CLASSES.len()]) -> Prediction {
    let error_probability = 1.0 / (1.0 + (deletion - negative).exp() + (insertion - negative).exp());
    Prediction::from_error_probability(error_probability, deletion.max(insertion) > negative)
}
