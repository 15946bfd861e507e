//! Attributes through serde.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Group, Json};

use crate::support::assert_fails;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Source {
    Unknown,
    Station(String),
    Point(i8, i8),
    Model { run: u128 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Quantity {
    units: Option<char>,
    sources: Vec<Source>,
    flags: BTreeMap<u8, bool>,
    range: (f32, f64),
}

#[test]
fn a_struct_is_stored_in_the_layout_of_serde_json_and_comes_back() {
    let sources = [Source::Unknown, Source::Station("é".into()), Source::Point(-1, 2)];
    let mut quantity = Quantity {
        units: Some('K'),
        sources: sources.into_iter().chain([Source::Model { run: u128::MAX }]).collect(),
        flags: [(1, true)].into(),
        range: (0.5, 2.0),
    };
    let theirs = Json::parse(&serde_json::to_vec(&quantity).unwrap()).unwrap();
    assert_eq!(Json::from_serde(&quantity).unwrap().to_string(), theirs.to_string());

    quantity.range = (0.1, f64::INFINITY);
    let store = MemoryStore::default();
    let builder = Array::builder([1], DataType::UInt8).attribute("other", 7);
    builder.create(&store).unwrap().insert_attributes(&quantity).unwrap();
    let array = Array::open(&store).unwrap();
    assert_eq!(array.attributes_as::<Quantity>().unwrap(), quantity);
    assert_eq!(array.attributes()["other"], 7.into());
}

#[test]
fn what_has_no_fields_or_lacks_one_is_refused() {
    let mut group = Group::create(&MemoryStore::default()).unwrap();
    assert_fails(group.insert_attributes(&[1, 2]), &["attributes"]);
    assert_fails(group.insert_attributes(&BTreeMap::from([((1, 2), 3)])), &["[1, 2]", "key"]);
    assert_fails(group.attributes_as::<Quantity>(), &["sources"]);
}
