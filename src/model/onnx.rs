//! Writes a network and its weights as ONNX, and reads the weights back.

use prost::Message;

use super::proto::*;
use crate::nn::{NORM_EPSILON, Network, Op, Weights};

pub const OUTPUT: &str = "logits";
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;
pub(super) const FLOAT: i32 = 1;
const INT32: i64 = 6;
const ATTRIBUTE_FLOAT: i32 = 1;
const ATTRIBUTE_INT: i32 = 2;
const ATTRIBUTE_INTS: i32 = 7;

/// How a model combines the members of its ensemble.
#[derive(Clone, Copy, PartialEq)]
pub enum EnsembleMode {
    /// Averages their logits, which reduces the variance due to random initialisation.
    Mean,
    /// Runs the member that the extra input `member` selects for the whole batch.
    Select,
    /// Averages the even or the odd members, as the extra input `member` selects for the whole batch.
    MeanOfSelected,
}

impl EnsembleMode {
    /// The number of consecutive members whose weights are stacked in one tensor.
    fn count_choices(self, member_count: usize) -> usize {
        match self {
            Self::Mean => 1,
            Self::Select => member_count,
            Self::MeanOfSelected => 2,
        }
    }

    /// `term` is the index of the member, or of the stack of members, in the mean.
    fn format_tensor_name(self, term: usize, parameter: &str) -> String {
        if self == Self::Select { parameter.into() } else { format!("member{term}.{parameter}") }
    }
}

pub fn export_network(
    network: &Network,
    members: &[Weights],
    ensemble_mode: EnsembleMode,
    metadata: &[(&str, String)],
) -> Vec<u8> {
    let mut graph = GraphProto { name: "svpipe".into(), ..GraphProto::default() };
    graph.input = network.inputs.iter().map(|(name, shape)| build_value_info(name, Some(shape))).collect();
    graph.output = vec![build_value_info(OUTPUT, Some(&[network.output_count]))];
    let choice_count = ensemble_mode.count_choices(members.len());
    let choice = (ensemble_mode != EnsembleMode::Mean).then(|| {
        graph.input.push(build_value_info("member", None));
        graph.add_node("Cast", ["member"], [build_integer_attribute("to", INT32)])
    });
    let outputs = members.chunks(choice_count).enumerate().map(|(term, choices)| {
        let names = network.parameters.iter().enumerate().map(|(index, parameter)| {
            let values: Vec<_> = choices.iter().flat_map(|weights| &weights[index]).copied().collect();
            let shape: Vec<_> = choice.iter().map(|_| choice_count).chain(parameter.shape.iter().copied()).collect();
            let constant = graph.add_constant(ensemble_mode.format_tensor_name(term, &parameter.name), &shape, &values);
            choice.as_ref().map_or(constant.clone(), |choice| graph.add_node("Gather", [&constant, choice], []))
        });
        let names: Vec<_> = names.collect();
        graph.add_network(network, &names)
    });
    let outputs: Vec<_> = outputs.collect();
    if ensemble_mode != EnsembleMode::Select {
        let count = graph.add_constant("members".into(), &[1], &[outputs.len() as f32]);
        let sum = outputs.into_iter().reduce(|sum, next| graph.add_node("Add", [&sum, &next], [])).unwrap_or_default();
        graph.add_node("Div", [&sum, &count], []);
    }
    if let Some(last) = graph.node.last_mut() {
        last.output = vec![OUTPUT.into()];
    }
    let entries = metadata.iter().map(|(key, value)| Entry { key: key.to_string(), value: value.clone() });
    ModelProto {
        ir_version: IR_VERSION,
        producer_name: "svpipe".into(),
        graph: Some(graph),
        opset_import: vec![OperatorSet { version: OPSET }],
        metadata_props: entries.collect(),
    }
    .encode_to_vec()
}

/// Reads the weights that `export_network` wrote; `None` if `model` has a different architecture.
pub fn import_weights(model: &ModelProto, network: &Network, ensemble_mode: EnsembleMode) -> Option<Vec<Weights>> {
    let tensors = &model.graph.as_ref()?.initializer;
    let read_values = |name: &str, chunk_index: usize, size: usize| {
        let elements = tensors.iter().find(|tensor| tensor.name == name)?.raw_data.as_chunks().0;
        Some(elements.chunks_exact(size).nth(chunk_index)?.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    };
    let read_member = |member: usize| {
        let choice_count = ensemble_mode.count_choices(usize::MAX);
        let weights = network.parameters.iter().map(|parameter| {
            read_values(
                &ensemble_mode.format_tensor_name(member / choice_count, &parameter.name),
                member % choice_count,
                parameter.count_elements(),
            )
        });
        weights.collect()
    };
    Some((0..).map_while(read_member).collect::<Vec<_>>()).filter(|members| !members.is_empty())
}

/// Declares a batch of tensors of `shape`, or a scalar if it is `None`.
fn build_value_info(name: &str, shape: Option<&[usize]>) -> ValueInfo {
    let batch = shape.map(|_| Dimension { value: None, param: Some("batch".into()) });
    let sizes = shape.into_iter().flatten().map(|&size| Dimension { value: Some(size as i64), param: None });
    let tensor_type =
        TensorType { elem_type: FLOAT, shape: Some(Shape { dim: batch.into_iter().chain(sizes).collect() }) };
    ValueInfo { name: name.into(), value_type: Some(Type { tensor_type: Some(tensor_type) }) }
}

fn build_float_attribute(name: &str, value: f32) -> Attribute {
    Attribute { name: name.into(), f: Some(value), attribute_type: ATTRIBUTE_FLOAT, ..Attribute::default() }
}

pub(super) fn build_integer_attribute(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), i: Some(value), attribute_type: ATTRIBUTE_INT, ..Attribute::default() }
}

fn build_integer_list_attribute(name: &str, value: usize, count: usize) -> Attribute {
    Attribute {
        name: name.into(),
        ints: vec![value as i64; count],
        attribute_type: ATTRIBUTE_INTS,
        ..Attribute::default()
    }
}

fn build_window_attributes(kernel: usize, stride: usize) -> [Attribute; 3] {
    [
        build_integer_list_attribute("kernel_shape", kernel, 2),
        build_integer_list_attribute("strides", stride, 2),
        build_integer_list_attribute("pads", (kernel - 1) / 2, 4),
    ]
}

impl GraphProto {
    fn add_constant(&mut self, name: String, shape: &[usize], values: &[f32]) -> String {
        let dims = shape.iter().map(|&size| size as i64).collect();
        let raw_data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.initializer.push(TensorProto { dims, data_type: FLOAT, name: name.clone(), raw_data });
        name
    }

    fn add_node(
        &mut self,
        operation: &str,
        inputs: impl IntoIterator<Item = impl ToString>,
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> String {
        let output = format!("{}{}", operation.to_lowercase(), self.node.len());
        self.node.push(Node {
            input: inputs.into_iter().map(|name| name.to_string()).collect(),
            output: vec![output.clone()],
            op_type: operation.into(),
            attribute: attributes.into_iter().collect(),
        });
        output
    }

    /// Adds one member's nodes, and returns the name of its output.
    fn add_network(&mut self, network: &Network, parameters: &[String]) -> String {
        let mut output_names: Vec<String> = Vec::new();
        for (op, inputs) in &network.nodes {
            let inputs: Vec<_> = inputs.iter().map(|&node_index| &output_names[node_index]).collect();
            let append_parameters = |indices: &[usize]| {
                [inputs.clone(), indices.iter().map(|&index| &parameters[index]).collect()].concat()
            };
            let output_name = match *op {
                Op::Input(index) => network.inputs[index].0.into(),
                Op::Dropout(_) => inputs[0].clone(),
                Op::Dense { weights, biases } => {
                    let product = self.add_node("MatMul", append_parameters(&[weights]), []);
                    self.add_node("Add", [&product, &parameters[biases]], [])
                }
                Op::Rescale([gain, shift]) => {
                    let product = self.add_node("Mul", append_parameters(&[gain]), []);
                    self.add_node("Add", [&product, &parameters[shift]], [])
                }
                Op::Conv { weights, biases, stride, groups } => {
                    let window = build_window_attributes(network.parameters[weights].shape[2], stride);
                    let attributes = window.into_iter().chain([build_integer_attribute("group", groups as i64)]);
                    self.add_node("Conv", append_parameters(&[&[weights], biases.as_slice()].concat()), attributes)
                }
                Op::Norm(indices) => self.add_node(
                    "BatchNormalization",
                    append_parameters(&indices),
                    [build_float_attribute("epsilon", NORM_EPSILON)],
                ),
                Op::MaxPool { kernel } => self.add_node("MaxPool", inputs, build_window_attributes(kernel, 2)),
                Op::MeanPool => {
                    let means = self.add_node("GlobalAveragePool", inputs, []);
                    self.add_node("Flatten", [means], [])
                }
                Op::Relu6 => {
                    let [low, high] = [0.0, 6.0]
                        .map(|bound| self.add_constant(format!("bound{}", self.initializer.len()), &[], &[bound]));
                    self.add_node("Clip", [inputs[0], &low, &high], [])
                }
                Op::Concat => self.add_node("Concat", inputs, [build_integer_attribute("axis", 1)]),
                Op::Flatten => self.add_node("Flatten", inputs, []),
                Op::MatMul => self.add_node("MatMul", inputs, []),
                Op::Add => self.add_node("Add", inputs, []),
                Op::Mul => self.add_node("Mul", inputs, []),
                Op::Relu => self.add_node("Relu", inputs, []),
                Op::Sigmoid => self.add_node("Sigmoid", inputs, []),
            };
            output_names.push(output_name);
        }
        output_names.pop().unwrap_or_default()
    }
}
