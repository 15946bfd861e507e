//! Arrays.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use zarrs::array::codec::array_to_bytes::sharding::{ShardingCodecOptions, SubchunkWriteOrder};
use zarrs::array::{ArrayBytes, ArrayCreateError, ArraySubset, CodecOptions, CodecSpecificOptions};
use zarrs::plugin::ExtensionName;

use crate::cells::{Elements, boxes, flatten};
use crate::{
    Refusal, Result, Store, edit_attributes, groups, items, number, numbers, text, unsupported,
};

type Array = zarrs::array::Array<Store>;

pub struct OpenArray {
    array: Array,
    options: CodecOptions,
}

/// Tells what zarrs does not have from any other error. Within a shard, the cause is only text.
fn refusal(error: ArrayCreateError) -> Refusal {
    let message = error.to_string();
    let lacks = ["not supported", "unsupported", "enum DataTypeMetadataV2"];
    if lacks.iter().any(|words| message.contains(words)) {
        return Refusal::Unsupported(message);
    }
    Refusal::Error(message)
}

/// zarrs has no Morton order, and its default order is not repeatable.
fn in_c_order(array: Array) -> Array {
    let order = ShardingCodecOptions::default().with_subchunk_write_order(SubchunkWriteOrder::C);
    array.with_codec_specific_options(&CodecSpecificOptions::default().with_option(order))
}

/// zarrs stores a parsed codec that has no configuration as a bare name, which zarr-python refuses.
/// With an empty configuration it stores an object, as it does for a codec from its own builder.
fn spell_out_codecs(parent: &mut Value) {
    for key in ["codecs", "index_codecs"] {
        for codec in parent.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten() {
            if codec.is_string() {
                *codec = json!({"name": codec});
            }
            if codec["configuration"].is_null() {
                codec["configuration"] = json!({});
            }
            spell_out_codecs(&mut codec["configuration"]);
        }
    }
}

fn store_document(store: Arc<Store>, path: &str, mut document: Value) -> Result<Array> {
    if document["dtype"].is_array() {
        return unsupported("records in v2");
    }
    spell_out_codecs(&mut document);
    let metadata = serde_json::from_value(document)?;
    let array = Array::new_with_metadata(store, path, metadata).map_err(refusal)?;
    array.store_metadata()?;
    Ok(in_c_order(array))
}

impl OpenArray {
    pub fn open(store: Arc<Store>, path: &str) -> Result<Self> {
        let array = in_c_order(Array::open(store, path).map_err(refusal)?);
        Ok(Self { array, options: CodecOptions::default() })
    }

    pub fn create(store: Arc<Store>, path: &str, request: &Value) -> Result<Self> {
        if request["overwrite"] == true {
            groups::erase(&store, path)?;
        }
        groups::create_parents(&store, path, request)?;
        let mut document = request["document"].clone();
        if let Some(attributes) = request.get("attributes") {
            document["attributes"] = attributes.clone();
        }
        let keeps_empty = request["write_empty_chunks"] == true;
        let options = CodecOptions::default().with_store_empty_chunks(keeps_empty);
        Ok(Self { array: store_document(store, path, document)?, options })
    }

    pub fn answer(&mut self, request: &Value) -> Result<Value> {
        match text(&request["op"]) {
            "describe" => return self.describe(),
            "read" => return self.read(request),
            "batch" => {
                let reads = items(&request["reads"]).iter().map(|read| self.read(read));
                return Ok(json!({"reads": reads.collect::<Result<Vec<_>>>()?}));
            }
            "write" => self.write(&boxes(request), request)?,
            "append" => self.append(request)?,
            "resize" => self.resize_and_clear(request)?,
            "add_edges" => {
                let mut document = self.document()?;
                let edges = edge_list(&mut document, number(&request["axis"]) as usize);
                edges.expect("a list of edges").extend_from_slice(items(&request["edges"]));
                self.replace_document(document)?;
            }
            "attributes" => {
                edit_attributes(self.array.attributes_mut(), request);
                self.array.store_metadata()?;
            }
            other => return unsupported(other),
        }
        Ok(json!({}))
    }

    fn document(&self) -> Result<Value> {
        Ok(serde_json::to_value(self.array.metadata())?)
    }

    fn replace_document(&mut self, document: Value) -> Result<()> {
        self.array = store_document(self.array.storage(), self.array.path().as_str(), document)?;
        Ok(())
    }

    fn describe(&self) -> Result<Value> {
        let document = self.document()?;
        Ok(json!({
            "kind": "array",
            "shape": self.array.shape(),
            "data_type": document.get("data_type").cloned().unwrap_or_else(|| self.v2_type(&document)),
            "attributes": self.array.attributes(),
            "dimension_names": self.array.dimension_names(),
        }))
    }

    fn v2_type(&self, document: &Value) -> Value {
        if document["dtype"] != "|O" {
            return document["dtype"].clone();
        }
        self.array.data_type().name_v3().as_deref().into()
    }

    fn read(&self, request: &Value) -> Result<Value> {
        let mut values = Vec::new();
        for subset in boxes(request) {
            values.extend(flatten(self.array.retrieve_array_subset(&subset)?)?);
        }
        Ok(json!({"values": STANDARD.encode(values)}))
    }

    fn write(&self, boxes: &[ArraySubset], request: &Value) -> Result<()> {
        let total = boxes.iter().map(ArraySubset::num_elements_usize).sum();
        let elements = Elements::parse(request, self.array.data_type().fixed_size(), total)?;
        let mut first = 0;
        for subset in boxes {
            let count = subset.num_elements_usize();
            let values = elements.part(first, count)?;
            self.array.store_array_subset_opt(subset, values, &self.options)?;
            first += count;
        }
        Ok(())
    }

    /// The cells from `start` to the end of `axis`.
    fn tail(&self, axis: usize, start: u64) -> ArraySubset {
        let mut ranges = Vec::from_iter(self.array.shape().iter().map(|&length| 0..length));
        ranges[axis].start = start;
        ArraySubset::new_with_ranges(&ranges)
    }

    fn append(&mut self, request: &Value) -> Result<()> {
        let axis = number(&request["axis"]) as usize;
        let mut shape = numbers(&request["shape"]);
        let start = self.array.shape()[axis];
        let mut fitting = self.array.shape().to_vec();
        fitting[axis] = shape[axis];
        if shape != fitting {
            return unsupported("checking an append, which the adapter makes of other calls");
        }
        shape[axis] += start;
        self.resize(shape)?;
        self.write(&[self.tail(axis, start)], request)
    }

    fn resize_and_clear(&mut self, request: &Value) -> Result<()> {
        let before = self.array.shape().to_vec();
        self.resize(numbers(&request["shape"]))?;
        for axis in request.get("cleared").map(numbers).unwrap_or_default() {
            let exposed = self.tail(axis as usize, before[axis as usize]);
            let fill = ArrayBytes::new_fill_value(
                self.array.data_type(),
                exposed.num_elements(),
                self.array.fill_value(),
            )?;
            self.array.store_array_subset_opt(&exposed, fill, &self.options)?;
        }
        Ok(())
    }

    /// zarrs leaves it to its caller to add edges, and to erase the chunks that fall outside.
    fn resize(&mut self, shape: Vec<u64>) -> Result<()> {
        let mut document = self.document()?;
        let inner = document["codecs"][0]["configuration"].get("chunk_shape").map(numbers);
        for (axis, &length) in shape.iter().enumerate() {
            let Some(edges) = edge_list(&mut document, axis) else { continue };
            let lacking = length.saturating_sub(edges.iter().map(run_length).sum());
            if lacking > 0 {
                let unit = inner.as_ref().map_or(1, |inner| inner[axis]);
                edges.push(lacking.next_multiple_of(unit).into());
            }
        }
        let old_chunks = ArraySubset::new_with_shape(self.array.chunk_grid_shape().to_vec());
        let mut outside = Vec::new();
        for chunk in &old_chunks.indices() {
            let origin = self.array.chunk_origin(&chunk)?;
            if origin.iter().zip(&shape).any(|(start, length)| start >= length) {
                outside.push(chunk);
            }
        }
        document["shape"] = shape.into();
        self.replace_document(document)?;
        for chunk in outside {
            self.array.erase_chunk(&chunk)?;
        }
        Ok(())
    }
}

fn edge_list(document: &mut Value, axis: usize) -> Option<&mut Vec<Value>> {
    document.pointer_mut(&format!("/chunk_grid/configuration/chunk_shapes/{axis}"))?.as_array_mut()
}

/// A run is one edge, or a size and a count.
fn run_length(run: &Value) -> u64 {
    run.as_u64().unwrap_or_else(|| numbers(run).iter().product())
}
