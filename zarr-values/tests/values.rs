//! Bytes, shapes, views and casts. Expected bytes are those that NumPy gives.

use zarr_values::{
    Bytes, Conversion, DataType, Error, Input, IntoShape, Rounding, Values, ValuesRef, target,
};

fn of(data_type: &str, shape: &[u64], values: impl Input) -> Result<Values, Error> {
    Values::new(data_type.parse().unwrap(), shape, values)
}

#[test]
fn elements_are_little_endian_and_padded() {
    assert_eq!(*of("int16", &[2], [1_i16, -2]).unwrap().to_bytes(), [1, 0, 0xfe, 0xff]);
    assert_eq!(*of("float32", &[], 1.5_f32).unwrap().to_bytes(), [0, 0, 0xc0, 0x3f]);
    let text = of("<U2", &[1], "é").unwrap();
    assert_eq!(*text.to_bytes(), [0xe9, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(text.into_vec::<String>().unwrap(), ["é"]);
    assert_eq!(*of("|S3", &[], Bytes::from("ab")).unwrap().to_bytes(), *b"ab\0");
    assert!(matches!(of("<U2", &[1], "abc"), Err(Error::Invalid(_))));
}

#[test]
fn another_type_or_count_is_refused() {
    assert!(matches!(of("int16", &[2], [1_u16, 2]), Err(Error::ElementType { .. })));
    assert!(matches!(of("int16", &[3], [1_i16, 2]), Err(Error::Shape { .. })));
    assert!(matches!(of("uint8", &[u64::MAX], 1_u8), Err(Error::OutOfMemory { .. })));
    let values = of("uint8", &[3], 7_u8).unwrap();
    assert!(matches!(target::assign(&mut [0_u8; 2], values.clone()), Err(Error::Shape { .. })));
    assert!(matches!(target::assign(&mut [0_i8; 3], values), Err(Error::ElementType { .. })));
}

#[test]
fn a_view_is_transposed_and_broadcast_by_its_strides() {
    let view = || ValuesRef::from_bytes(DataType::UInt8, &[1, 2, 3, 4, 5, 6]).unwrap();
    let transposed = view().strided(&[3, 2], &[1, 3]).unwrap().copied().unwrap();
    assert_eq!(*of("uint8", &[3, 2], transposed.view()).unwrap().to_bytes(), [1, 4, 2, 5, 3, 6]);
    let column = view().strided(&[2, 1], &[3, 1]).unwrap();
    assert_eq!(*of("uint8", &[2, 2], column).unwrap().to_bytes(), [1, 1, 4, 4]);
    assert!(view().strided(&[3, 2], &[2, 2]).is_err());
}

#[test]
fn a_cast_names_the_first_value_that_does_not_fit() {
    let values = of("float64", &[2, 2], [1.0, 255.0, 0.5, 1e300]).unwrap();
    let error = values.clone().cast::<Vec<u8>>().unwrap_err().to_string();
    assert!(error.contains("0.5 at [1, 0]"), "{error}");
    let error = values.cast::<Vec<f32>>().unwrap_err().to_string();
    assert!(error.contains("at [1, 1]"), "{error}");
    assert_eq!(of("int64", &[], (1_i64 << 24) + 1).unwrap().cast::<f32>().unwrap(), 16_777_216.0);
    let text = of("string", &[], "1").unwrap();
    let cast = Conversion::cast(text.data_type(), &DataType::UInt8, Rounding::AsNumPy);
    assert!(matches!(cast, Err(Error::ElementType { .. })));
    assert!(matches!(text.cast::<u8>(), Err(Error::ElementType { .. })));
}

fn lengths<L>(shape: impl IntoShape<L>) -> Vec<u64> {
    shape.into_shape()
}

#[test]
fn literal_shapes_need_no_suffix() {
    assert_eq!(lengths([5_000_000_000, 2]), [5_000_000_000, 2]);
    assert_eq!(lengths(vec![3, 4]), [3, 4]);
    assert_eq!(lengths((3, 4)), [3, 4]);
    assert_eq!(lengths([]), [0_u64; 0]);
}

#[cfg(feature = "ndarray")]
#[test]
fn an_ndarray_gives_its_shape_and_comes_back_from_values() {
    use zarr_values::ndarray::{Array2, Array3, ArrayD, array};

    let matrix = array![[1_u8, 2, 3], [4, 5, 6]];
    let dynamic = matrix.clone().into_dyn();
    for shape in [lengths(matrix.shape()), lengths(matrix.dim()), lengths(dynamic.dim())] {
        assert_eq!(shape, [2, 3]);
    }
    assert_eq!(lengths(matrix.row(0).dim()), [3]);

    let values = of("uint8", &[3, 2], matrix.t()).unwrap();
    assert_eq!(*values.to_bytes(), [1, 4, 2, 5, 3, 6]);
    assert_eq!(Array2::<u8>::try_from(values.clone()).unwrap(), matrix.t());
    assert!(matches!(Array3::<u8>::try_from(values.clone()), Err(Error::Shape { .. })));
    assert!(matches!(ArrayD::<i8>::try_from(values), Err(Error::ElementType { .. })));
}
