//! Initialises a backbone from pretrained weights, in a safetensors file with torchvision's parameter names.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, SafeTensors};

use crate::nn::Network;

const REMEDY: &str = "give the --backbone, --width and --depth that the weights are for";

pub fn load_pretrained_weights(path: &Path, backbone: &Network, weights: &mut [Vec<f32>]) -> Result<()> {
    let bytes = std::fs::read(path).context("cannot read the file; check the path")?;
    let file =
        SafeTensors::deserialize(&bytes).ok().context("this is not a safetensors file; convert the weights to one")?;
    for (parameter, values) in
        backbone.parameters.iter().zip(weights).filter(|(parameter, _)| !parameter.name.starts_with("input."))
    {
        let (name, shape) = (&parameter.name, &parameter.shape);
        let tensor = file.tensor(name).ok().with_context(|| format!("the file has no tensor {name}; {REMEDY}"))?;
        // The first layer expects RGB. Grayscale input equals three identical channels, so their kernels are summed.
        let is_rgb = matches!((&shape[..], tensor.shape()), ([a, 1, b @ ..], [c, 3, d @ ..]) if (a, b) == (c, d));
        ensure!(
            is_rgb || tensor.shape() == shape,
            "tensor {name} has shape {:?}, but the network expects {shape:?}; {REMEDY}",
            tensor.shape()
        );
        ensure!(
            tensor.dtype() == Dtype::F32,
            "tensor {name} has type {:?}; save the weights as float32",
            tensor.dtype()
        );
        *values = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        if is_rgb {
            let kernel_area = shape[2..].iter().product();
            let sum_channels = |filter: &[f32]| {
                (0..kernel_area).map(|offset| filter[offset..].iter().step_by(kernel_area).sum()).collect::<Vec<f32>>()
            };
            *values = values.chunks(3 * kernel_area).flat_map(sum_channels).collect();
        }
    }
    let layer_weight_names =
        file.names().into_iter().filter(|name| name.starts_with("layer") && name.ends_with(".weight"));
    let unused =
        layer_weight_names.filter(|name| backbone.parameters.iter().all(|parameter| parameter.name != **name)).min();
    unused.map_or(Ok(()), |name| Err(anyhow::anyhow!("the network has no parameter {name}; {REMEDY}")))
}
