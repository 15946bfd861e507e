//! Reads that convert the type. Rust's own `as` and `try_from` are the model.

use zarr_array::ndarray::{Array2, array};
use zarr_array::store::MemoryStore;
use zarr_array::{Array, Complex32, Input, Values, f16, s};

use crate::support::*;

fn holding(data_type: &str, shape: &[u64], values: impl Input) -> Array {
    let builder = Array::builder(shape, data_type.parse().unwrap()).compressors([]);
    let array = builder.create(&MemoryStore::default()).unwrap();
    array.write(.., values).unwrap();
    array
}

#[test]
fn every_pair_of_integer_types_agrees_with_try_from_and_floats_with_as() {
    macro_rules! check {
        ($($name:literal $from:ty),*) => {$(
            let values = [<$from>::MIN, 0, 1, 100, <$from>::MAX / 2 + 1, <$from>::MAX];
            let array = holding($name, &[6], values);
            check!(@to array, values, i8 i16 i32 i64 u8 u16 u32 u64);
            assert_eq!(array.read_as::<Vec<f32>>(..).unwrap(), values.map(|value| value as f32));
            assert_eq!(array.read_as::<Vec<f64>>(..).unwrap(), values.map(|value| value as f64));
        )*};
        (@to $array:ident, $values:ident, $($to:ty)*) => {$(
            for (at, value) in $values.into_iter().enumerate() {
                let expected = <$to>::try_from(i128::from(value)).ok();
                assert_eq!($array.read_as::<$to>(s![at]).ok(), expected, "{value}");
            }
        )*};
    }
    check!("int8" i8, "int16" i16, "int32" i32, "int64" i64);
    check!("uint8" u8, "uint16" u16, "uint32" u32, "uint64" u64);
}

#[test]
fn a_float_narrows_to_the_nearest_unless_it_would_overflow() {
    let array = holding("float64", &[5], [0.1, f64::NEG_INFINITY, 1e-300, f64::NAN, 1e300]);
    assert_eq!(array.read_as::<Vec<f32>>(s![..3]).unwrap(), [0.1, f32::NEG_INFINITY, 0.0]);
    assert!(array.read_as::<f16>(s![3]).unwrap().is_nan());
    assert_fails(array.read_as::<Vec<f32>>(..), &["1e+300", "[4]", "float32"]);
    assert_fails(holding("int32", &[1], 70_000).read_as::<f16>(..), &["70000", "float16"]);
}

#[test]
fn only_a_whole_float_in_range_becomes_an_integer() {
    let values = [-3.0, 0.5, f32::NAN, f32::INFINITY, 2_f32.powi(63), 3e38];
    let array = holding("float32", &[6], values);
    assert_eq!(array.read_as::<i64>(s![0]).unwrap(), -3);
    assert_eq!(array.read_as::<u64>(s![4]).unwrap(), 1 << 63);
    for (at, name) in [(1, "0.5"), (2, "NaN"), (3, "Infinity"), (4, "e+18"), (5, "e+38")] {
        assert_fails(array.read_as::<i64>(s![at]), &[name, "int64"]);
    }
}

#[test]
fn any_container_and_any_real_type_will_do() {
    let table = holding("uint16", &[2, 2], [0_u16, 1, 2, 3]);
    let flipped: Array2<f32> = table.read_as(s![..;-1]).unwrap();
    assert_eq!(flipped, array![[2.0, 3.0], [0.0, 1.0]]);
    assert_eq!(table.read_as::<Vec<bool>>(s![0]).unwrap(), [false, true]);
    assert_fails(table.read_as::<Vec<bool>>(..), &["value 2 at [1, 0]"]);
    assert_fails(table.read_as::<f64>(..), &["a single value"]);
    assert_eq!(table.read_as::<Vec<f64>>(s![..0]).unwrap(), [0.0; 0]);
    assert_eq!(table.read_as::<Values>(..).unwrap(), table.read::<Values>(..).unwrap());
    assert_eq!(holding("bool", &[], true).read_as::<f64>(..).unwrap(), 1.0);

    let nibbles = Values::from_bytes("int4".parse().unwrap(), &[2], vec![0x07, 0x0f]).unwrap();
    assert_eq!(holding("int4", &[2], nibbles).read_as::<Vec<i8>>(..).unwrap(), [7, -1]);
}

#[test]
fn other_types_are_not_converted() {
    let complex = holding("complex64", &[1], Complex32::new(1.0, 2.0));
    assert_fails(complex.read_as::<Vec<f64>>(..), &["complex64", "f64"]);
    let times = holding("datetime64[s]", &[1], zarr_array::DateTime64::NAT);
    assert_fails(times.read_as::<Vec<f64>>(..), &["M8[s]", "f64"]);
    assert_fails(holding("uint8", &[1], 1_u8).read_as::<Vec<String>>(..), &["uint8", "String"]);
}

#[test]
fn values_keep_their_places_across_slabs() {
    // 24 MB, which is two slabs.
    let array = holding("int64", &[3, 1_000_000], 0_i64);
    array.write(s![.., 7], [1_i64, 2, 300]).unwrap();
    let values: Vec<f32> = array.read_as(..).unwrap();
    let set = values.iter().enumerate().filter(|(_, value)| **value != 0.0);
    assert_eq!(Vec::from_iter(set), [(7, &1.0), (1_000_007, &2.0), (2_000_007, &300.0)]);
    assert_fails(array.read_as::<Vec<u8>>(..), &["300 at [2, 7]"]);
}
