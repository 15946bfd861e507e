//! Random chains of operations on views give what NumPy gives. `zarr-py/tests/chains.py` made them.

use zarr_array::index::{IndexArray, Transform};
use zarr_array::store::MemoryStore;
use zarr_array::values::{Conversion, Rounding, element_count};
use zarr_array::{Array, DataType, Index, Json, Location, Selection, Values, ZarrFormat, s};
use zarr_tools::CopyOptions;
use zarr_view::View;

fn field<T: serde::de::DeserializeOwned>(node: &Json, name: &str) -> T {
    node.get(name).cloned().unwrap_or_default().deserialize().unwrap()
}

fn list<'a>(node: &'a Json, name: &str) -> &'a [Json] {
    node.get(name).and_then(Json::as_array).unwrap()
}

fn data_type(node: &Json) -> DataType {
    DataType::from_v3(node.get("dtype").unwrap().clone()).unwrap()
}

/// With so little `memory`, downsampling goes block by block.
fn stored(node: &Json, memory: u64) -> Array {
    let (shape, data_type): (Vec<u64>, _) = (field(node, "shape"), data_type(node));
    let is_bool = data_type == DataType::Bool;
    let fill: u8 = field(node, "fill");
    let mut builder = Array::builder(&shape, data_type.clone())
        .chunks(field::<Vec<u64>>(node, "chunks"))
        .zarr_format(if field::<u8>(node, "format") == 2 { ZarrFormat::V2 } else { ZarrFormat::V3 })
        .fill_value(if is_bool { Json::from(fill == 1) } else { fill.into() });
    if let Some(shards) = field::<Option<Vec<u64>>>(node, "shards") {
        builder = builder.shards(shards);
    }
    if let Some(scale) = node.get("scale") {
        builder = builder
            .attribute("scale_factor", scale.clone())
            .attribute("add_offset", 3)
            .attribute("missing_value", 13);
    }
    let place =
        Location::new(MemoryStore::default()).with_options(|options| options.memory = memory);
    let array = builder.create(place).unwrap();

    let skipped = field::<u64>(node, "skipped");
    let first = skipped * element_count(shape.get(1..).unwrap_or_default());
    let number = |at| (at * 7 + field::<u64>(node, "first")) % if is_bool { 2 } else { 97 };
    let selection = if shape.is_empty() { Selection::from(..) } else { s![skipped..] };
    let numbers = Vec::from_iter((first..element_count(&shape)).map(number));
    let numbers =
        Values::new(DataType::UInt64, &array.shape_of(&selection).unwrap(), numbers).unwrap();
    let cast = Conversion::cast(&DataType::UInt64, &data_type, Rounding::Never).unwrap();
    array.write(selection, cast.apply(&numbers).unwrap()).unwrap();
    array
}

fn index(item: &Json) -> Index {
    match (item.get("slice"), item.get("array")) {
        (Some(_), _) => {
            let [start, stop, step]: [Option<i64>; 3] = field(item, "slice");
            Index::Slice {
                start: start.map(Into::into),
                stop: stop.map(Into::into),
                step: step.unwrap().into(),
            }
        }
        (_, Some(_)) => field::<Vec<i64>>(item, "array").into(),
        _ => item.to_int::<i64>().unwrap().into(),
    }
}

/// NumPy puts the arrays' axes in their place if they stand together, and otherwise first.
fn take(view: &View, key: &[Json]) -> View {
    let given = key.iter().enumerate().filter(|(_, item)| item.get("array").is_some());
    let arrays = Vec::from_iter(given.map(|(axis, item)| IndexArray {
        axis,
        shape: field(item, "shape"),
        indices: field(item, "array"),
    }));
    let are_together = arrays.windows(2).all(|pair| pair[0].axis + 1 == pair[1].axis);
    let first = arrays.first().filter(|_| are_together).map_or(0, |array| array.axis);
    view.transform(Transform::take(view.shape(), &arrays, first).unwrap()).unwrap()
}

fn build(node: &Json, memory: u64) -> View {
    let of = || build(node.get("of").unwrap(), memory);
    let members = || Vec::from_iter(list(node, "members").iter().map(|it| build(it, memory)));
    let axis = || field(node, "axis");
    match &*field::<String>(node, "op") {
        "array" => View::of(&stored(node, memory)),
        "decode" => zarr_dataset::decode(&of()).unwrap(),
        "oindex" => of().select(Selection::axes(list(node, "key").iter().map(index))).unwrap(),
        "index" => take(&of(), list(node, "key")),
        "transpose" => of().transpose(&field::<Vec<_>>(node, "order")).unwrap(),
        "new_axis" => of().new_axis(axis()).unwrap(),
        "astype" => of().astype(data_type(node)).unwrap(),
        "concat" => zarr_dataset::concat(&members(), axis()).unwrap(),
        "stack" => zarr_dataset::stack(&members(), axis()).unwrap(),
        "ranges" => {
            let [starts, stops]: [Vec<u64>; 2] = ["starts", "stops"].map(|name| field(node, name));
            of().ranges(axis(), starts.into_iter().zip(stops).map(|(start, stop)| start..stop))
                .unwrap()
        }
        "downsample" => {
            let method = field::<String>(node, "method").parse().unwrap();
            zarr_dataset::downsample(&of(), &field::<Vec<_>>(node, "factors"), method).unwrap()
        }
        other => panic!("there is no operation {other}"),
    }
}

#[test]
fn chains_give_what_numpy_gives() {
    let lines = Vec::from_iter(include_str!("chains.jsonl").lines());
    assert_eq!(lines.len(), 300);
    for (line, memory) in lines.iter().flat_map(|line| [(line, 64), (line, 1 << 29)]) {
        let case = Json::parse(line.as_bytes()).unwrap();
        let view = build(case.get("chain").unwrap(), memory);
        assert_eq!(
            (view.shape(), view.data_type()),
            (&field::<Vec<u64>>(&case, "shape")[..], &data_type(&case)),
            "{line}"
        );
        let copy = Location::new(MemoryStore::default());
        zarr_tools::copy(&view, &copy, &CopyOptions::default()).unwrap();
        let arrays = [view.to_array().unwrap(), Array::open(copy).unwrap()];
        for found in
            arrays.iter().map(|array| array.read_as::<Vec<f64>>(..)).chain([view.read_as(..)])
        {
            let found =
                Vec::from_iter(found.unwrap().into_iter().map(|it| (!it.is_nan()).then_some(it)));
            assert_eq!(found, field::<Vec<Option<f64>>>(&case, "values"), "{line}");
        }
    }
}
