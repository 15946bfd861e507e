//! Where zarrkit differs from zarr-python on purpose. `docs/compatibility.md` lists them.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, Complex32, DataType, Group, Location, s};

use crate::support::*;

#[test]
fn gzip_has_no_time() {
    let store = MemoryStore::default();
    bytes_array(&[1])
        .compressors([CodecSpec::new("gzip")])
        .create(&store)
        .unwrap()
        .write(.., 1_u8)
        .unwrap();
    assert_eq!(get(&store, "c/0")[..10], [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
}

#[test]
fn cells_that_a_resize_exposes_are_fill() {
    let mut array = bytes_array(&[12])
        .chunks([2])
        .shards([8])
        .fill_value(99)
        .create(&MemoryStore::default())
        .unwrap();
    array.write(.., Vec::from_iter(1..=12_u8)).unwrap();
    array.resize([1]).unwrap();
    array.resize([12]).unwrap();
    assert_eq!(all(&array), [&[1][..], &[99; 11]].concat());
}

#[test]
fn complex_parts_are_compared_one_by_one() {
    let stored_bits = |fill: Vec<f32>, value: Complex32| {
        let store = MemoryStore::default();
        let array =
            Array::builder([1], DataType::Complex64).fill_value(fill).create(&store).unwrap();
        array.write(.., value).unwrap();
        let back: Complex32 = array.read(..).unwrap();
        (keys(&store).len() == 2).then_some([back.re.to_bits(), back.im.to_bits()])
    };
    assert_eq!(
        stored_bits(vec![f32::NAN; 2], Complex32::new(f32::NAN, 5.0)),
        Some([f32::NAN, 5.0].map(f32::to_bits))
    );
    assert_eq!(stored_bits(vec![0.0; 2], Complex32::new(-0.0, 0.0)), Some([1 << 31, 0]));
    assert_eq!(stored_bits(vec![f32::NAN, 5.0], Complex32::new(-f32::NAN, 5.0)), None);
}

#[test]
fn minus_zero_in_a_struct_is_stored() {
    let array = Array::builder([1], r#"[["a", "<f4"]]"#.parse().unwrap())
        .create(&MemoryStore::default())
        .unwrap();
    array.write(.., (-0.0_f32,)).unwrap();
    assert!(array.read::<(f32,)>(..).unwrap().0.is_sign_negative());
}

#[test]
fn a_bucket_gets_an_empty_shard_in_place_of_a_deletion() {
    let inner = MemoryStore::default();
    let mut bucket = Hooked::new(&inner, |_, _| Ok(()));
    bucket.capabilities.conditional_delete = false;
    let array = bytes_array(&[4]).chunks([2]).shards([4]).create(Location::new(bucket)).unwrap();
    array.write(s![0], 1_u8).unwrap();
    array.write(s![0], 0_u8).unwrap();
    assert_eq!(get(&inner, "c/0")[..32], [0xff; 32]);
    assert_eq!(all(&array), [0; 4]);
    array.write(.., 0_u8).unwrap();
    assert_eq!(inner.walk("c").unwrap(), []);
}

#[test]
fn names_that_differ_only_by_case_are_consolidated_in_byte_order() {
    let mut root = Group::create(&MemoryStore::default()).unwrap();
    for name in ["ab", "AB", "Ab"] {
        Group::create(root.join(name).unwrap()).unwrap();
    }
    root.consolidate().unwrap();
    assert_eq!(
        Vec::from_iter(root.metadata().consolidated.as_ref().unwrap().keys()),
        ["AB", "Ab", "ab"]
    );
}

#[test]
fn a_bytes_fill_value_keeps_its_last_nul() {
    let array = Array::builder([2], DataType::Bytes)
        .fill_value(vec![255, 0])
        .create(&MemoryStore::default())
        .unwrap();
    array.write(s![0], zarr_array::Bytes::from("a")).unwrap();
    assert_eq!(array.read::<zarr_array::Bytes>(s![1]).unwrap()[..], [255, 0]);
}

#[test]
fn delta_refuses_a_nan_that_would_wipe_later_values() {
    let builder = Array::builder([2, 2], DataType::Float64)
        .fill_value(f64::NAN)
        .filters([CodecSpec::new("numcodecs.delta")]);
    let mut array = builder.create(&MemoryStore::default()).unwrap();
    array.write(.., [1.0, 2.0, 3.0, 4.0]).unwrap();
    assert_fails(array.write(s![0, 1], f64::NAN), &["would be lost"]);
    array.resize([2, 1]).unwrap();
    assert_fails(array.resize([2, 2]), &["would be lost"]);
    assert_eq!(array.read::<Vec<f64>>(..).unwrap(), [1.0, 3.0]);
}

#[test]
fn delta_refuses_a_step_that_its_stored_type_would_wrap() {
    let delta = CodecSpec::new("numcodecs.delta").with("astype", "|i1");
    let array = Array::builder([3], DataType::Int32)
        .chunks([4])
        .filters([delta])
        .create(&MemoryStore::default())
        .unwrap();
    array.write(.., [100, 200, 300]).unwrap();
    assert_fails(array.write(.., [300, 301, 302]), &["does not fit int8"]);
    assert_fails(array.write(s![2], 1), &["does not fit int8"]);
    assert_eq!(array.read::<Vec<i32>>(..).unwrap(), [100, 200, 300]);
}
