//! Converts a model's graph to half precision. Its inputs and its output stay in single precision.

use std::collections::HashSet;

use prost::Message;

use super::onnx::{FLOAT, OUTPUT, build_integer_attribute};
use super::proto::{ModelProto, Node};

const FLOAT16: i32 = 10;

/// Casts every input and weight, so that all operations run in half precision. ONNX Runtime folds the casts of the
/// weights when it loads the graph.
pub fn convert_to_half_precision(model: &ModelProto) -> Vec<u8> {
    let mut model = model.clone();
    if let Some(graph) = &mut model.graph {
        let input_names = graph.input.iter().map(|input| &input.name);
        let sources: Vec<_> = input_names.chain(graph.initializer.iter().map(|tensor| &tensor.name)).collect();
        let renamed: HashSet<_> = sources.iter().map(|name| name.as_str()).chain([OUTPUT]).collect();
        for name in graph.node.iter_mut().flat_map(|node| node.input.iter_mut().chain(&mut node.output)) {
            if renamed.contains(name.as_str()) {
                *name = format_half_name(name);
            }
        }
        graph.node.splice(..0, sources.iter().map(|name| build_cast(name, &format_half_name(name), FLOAT16)));
        graph.node.push(build_cast(&format_half_name(OUTPUT), OUTPUT, FLOAT));
    }
    model.encode_to_vec()
}

fn format_half_name(name: &str) -> String {
    format!("{name}.half")
}

fn build_cast(input: &str, output: &str, data_type: i32) -> Node {
    Node {
        input: vec![input.into()],
        output: vec![output.into()],
        op_type: "Cast".into(),
        attribute: vec![build_integer_attribute("to", data_type.into())],
    }
}
