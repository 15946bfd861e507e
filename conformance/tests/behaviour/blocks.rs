//! Maps over blocks, and reads into views with gaps.

use ndarray::{Array2, Array3, ShapeBuilder};
use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Error, Selection, s};

use crate::support::*;

fn model() -> Array2<u16> {
    Array2::from_shape_fn((7, 10), |(y, x)| (y * 10 + x) as u16)
}

fn stored_model() -> Array {
    let builder = Array::builder([7, 10], DataType::UInt16).chunks([2, 3]).shards([4, 6]);
    let array = builder.create(&MemoryStore::default()).unwrap();
    array.write(.., model()).unwrap();
    array
}

fn model_blocks(shape: [usize; 2]) -> Vec<(Vec<u64>, Array2<u16>)> {
    let mut blocks = Vec::new();
    for y in (0..7).step_by(shape[0]) {
        for x in (0..10).step_by(shape[1]) {
            let window = ndarray::s![y..7.min(y + shape[0]), x..10.min(x + shape[1])];
            blocks.push((vec![y as u64, x as u64], model().slice(window).to_owned()));
        }
    }
    blocks
}

#[test]
fn a_map_sees_every_block_once_and_keeps_their_order() {
    let array = stored_model();
    let keep = |block: &zarr_array::grid::ChunkSpec, values: Array2<u16>| {
        Ok::<_, Error>((block.origin.to_vec(), values))
    };
    assert_eq!(array.map_chunks(keep).unwrap(), model_blocks([2, 3]));
    assert_eq!(array.map_blocks([5, 4], keep).unwrap(), model_blocks([5, 4]));
    assert_eq!(array.map_blocks([99, 99], keep).unwrap(), model_blocks([99, 99]));
    assert_fails(array.map_blocks([5, 0], keep), &["0"]);
    assert_fails(array.map_blocks([5], keep), &["1", "2"]);
}

#[test]
fn a_map_ends_in_the_callers_own_error() {
    type Failure = Box<dyn std::error::Error + Send + Sync>;
    let refuse_33 = |_: &_, values: Vec<u16>| match values.contains(&33) {
        true => Err(Failure::from("found 33")),
        false => Ok(()),
    };
    assert_eq!(stored_model().map_chunks(refuse_33).unwrap_err().to_string(), "found 33");
}

#[rstest]
fn a_read_into_a_view_leaves_its_gaps(
    #[values("1:5, 2:8", "4:0:-1, 7:1:-1", "[6, 0, 3, 3], [9, 0, 1, 2, 5, 4]")] selection: &str,
    #[values(2, -2)] row_step: isize,
    #[values(3, -3)] column_step: isize,
    #[values(false, true)] fortran: bool,
) {
    let array = stored_model();
    let selection: Selection = selection.parse().unwrap();
    let window = ndarray::s![..;row_step, 1, ..;column_step];
    let mut canvas = Array3::from_elem((8, 2, 18).set_f(fortran), 999_u16);
    let mut expected = canvas.clone();
    expected.slice_mut(window).assign(&array.read::<Array2<u16>>(selection.clone()).unwrap());
    array.read_into(selection, &mut canvas.slice_mut(window)).unwrap();
    assert_eq!(canvas, expected);
}

#[test]
fn points_fill_a_backward_view() {
    let mut line = ndarray::Array1::from_elem(5, 0_u16);
    let points = Selection::points([[6, 9], [0, 1], [3, 3]]);
    stored_model().read_into(points, &mut line.slice_mut(ndarray::s![..;-2])).unwrap();
    assert_eq!(line.to_vec(), [33, 0, 1, 0, 69]);
    assert_fails(stored_model().read_into(s![0], &mut line.view_mut()), &["10", "5"]);
}
