//! Adapts a stored model to the current features, by name, and to one ensemble for each read type. The model
//! gives the same output for the same values.

use anyhow::{Context, Result, bail};

use super::encoder::FeatureSchema;
use super::network::{
    CANDIDATE_WEIGHTS, ENSEMBLE_MODE, OUTPUT_COUNT, OUTPUT_LAYER, READ_WEIGHTS, build_network, build_sized_network,
};
use crate::methods::DEFAULT_METHOD;
use crate::model::onnx::{self, EnsembleMode};
use crate::model::{InvalidModel, Model, key};

/// The features of encoder version 2, for files that do not list their own: one line for each input. Never edit it.
const VERSION_2_FEATURES: &str = include_str!("features_v2.txt");
/// Version 1 had a prefix of those features, and no subset coefficients.
const VERSION_1_FEATURE_COUNT: usize = 127;
const VERSION_1_OUTPUT_COUNT: usize = 3;

/// A feature that the model lacks gets weights of 0, as do outputs that it lacks.
pub(super) fn migrate_model(mut model: Model) -> Result<Model> {
    let version = model.get_encoder()?.1;
    let (is_version_1, has_one_ensemble) = (version == 1, version < 3);
    for (key, line) in [key::FEATURES, key::READ_FEATURES].into_iter().zip(VERSION_2_FEATURES.lines()) {
        let count = if is_version_1 { VERSION_1_FEATURE_COUNT } else { usize::MAX };
        model.add_missing_metadata(key, line.split(',').take(count).collect::<Vec<_>>().join(","));
    }
    let [candidate, read] = [key::FEATURES, key::READ_FEATURES]
        .map(|key| model.get_metadata(key).unwrap_or_default().split(',').map(String::from).collect());
    let (stored, current) = (FeatureSchema { candidate, read }, FeatureSchema::get_current());
    if stored == current && !has_one_ensemble {
        return Ok(model);
    }

    let output_count = if is_version_1 { VERSION_1_OUTPUT_COUNT } else { OUTPUT_COUNT };
    let (old, new) = (build_sized_network(stored.candidate.len(), stored.read.len(), output_count), build_network());
    let stored_mode = if has_one_ensemble { EnsembleMode::Mean } else { ENSEMBLE_MODE };
    let mut members = onnx::import_weights(&model.proto, &old, stored_mode).context(InvalidModel)?;
    if has_one_ensemble {
        members = members.into_iter().flat_map(|weights| [weights.clone(), weights]).collect();
    }
    for (values, parameter) in members.iter_mut().flat_map(|weights| weights.iter_mut().zip(&old.parameters)) {
        let width = parameter.shape[parameter.shape.len() - 1];
        *values = match parameter.name.as_str() {
            CANDIDATE_WEIGHTS => reorder_rows(values, width, &stored.candidate, &current.candidate)?,
            READ_WEIGHTS => reorder_rows(values, width, &stored.read, &current.read)?,
            name if name.starts_with(OUTPUT_LAYER) => {
                values.chunks(width).flat_map(|row| [row, &[0.0; OUTPUT_COUNT][width..]].concat()).collect()
            }
            _ => continue,
        };
    }
    // The first entry of a key is the one that is read.
    let mut metadata: Vec<(&str, String)> = DEFAULT_METHOD.build_metadata();
    metadata.extend(model.list_metadata().map(|(key, value)| (key, value.into())));
    let bytes = onnx::export_network(&new, &members, ENSEMBLE_MODE, &metadata);
    model.replace_graph(bytes)
}

/// `weights` has one row for each `stored` feature, then rows for other inputs, which are kept.
fn reorder_rows(weights: &[f32], width: usize, stored: &[String], current: &[String]) -> Result<Vec<f32>> {
    if let Some(unknown) = stored.iter().find(|name| !current.contains(name)) {
        bail!("the model needs the feature {unknown:?}, which this svpipe lacks; upgrade svpipe");
    }
    let (named_rows, other_rows) = weights.split_at(stored.len() * width);
    let find_row =
        |name| named_rows.chunks(width).zip(stored).find_map(|(row, other)| (other == name).then(|| row.to_vec()));
    let rows = current.iter().flat_map(|name| find_row(name).unwrap_or(vec![0.0; width]));
    Ok(rows.chain(other_rows.iter().copied()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_reordered_by_feature_name() {
        let (weights, stored) = ([1.0, 2.0, 3.0, 4.0, 9.0, 9.0], ["a", "b"].map(String::from));
        let reordered = reorder_rows(&weights, 2, &stored, &["b", "new", "a"].map(String::from)).unwrap();
        assert_eq!(reordered, [3.0, 4.0, 0.0, 0.0, 1.0, 2.0, 9.0, 9.0]);
        assert!(reorder_rows(&weights, 2, &stored, &stored[..1]).unwrap_err().to_string().contains("feature \"b\""));
    }
}
