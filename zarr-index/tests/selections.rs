//! Selections against what NumPy gives for `arange(10)`.

use rstest::rstest;
use zarr_grid::{ChunkGrid, Edges};
use zarr_index::{Error, Selection, s};

fn grid(shape: &[u64], chunk: u64) -> ChunkGrid {
    ChunkGrid::from_edges(shape, &vec![Edges::Fixed(chunk); shape.len()]).unwrap()
}

fn picked(selection: &Selection) -> Result<Vec<u64>, Error> {
    let grid = grid(&[10], 3);
    let part = selection.resolve(&grid)?.into_part();
    let (mut result, split) =
        (vec![u64::MAX; part.count() as usize], part.split(grid.dimensions())?);
    for nth in 0..split.len() {
        split.part(nth).for_each_rows(&[3], &mut |rows| {
            rows.elements().for_each(|(offset, place)| {
                result[place] = split.chunk(nth)[0] * 3 + offset as u64
            });
        });
    }
    Ok(result)
}

#[rstest]
#[case("-1", &[9])]
#[case(" 2 : 5 ,", &[2, 3, 4])]
#[case("(7:)", &[7, 8, 9])]
#[case("-99:2", &[0, 1])]
#[case("8:1_000", &[8, 9])]
#[case("5:2", &[])]
#[case("1::4", &[1, 5, 9])]
#[case("::-4", &[9, 5, 1])]
#[case("5:2:-1", &[5, 4, 3])]
#[case("2:-99:-1", &[2, 1, 0])]
#[case("99:7:-1", &[9, 8])]
#[case("-99::-1", &[])]
#[case("3::99999999999999999999999", &[3])]
#[case("[7, 0, -3,]", &[7, 0, 7])]
#[case("[]", &[])]
#[case("..., [True,false,false,false,false,false,false,false,false,true]", &[0, 9])]
fn text_selects_as_numpy_does(#[case] selection: Selection, #[case] expected: &[u64]) {
    assert_eq!(picked(&selection).unwrap(), expected);
}

#[test]
fn inclusive_ranges_and_blocks() {
    assert_eq!(picked(&s![7..=-1]).unwrap(), [7, 8, 9]);
    assert_eq!(picked(&s![..=1]).unwrap(), [0, 1]);
    assert_eq!(picked(&s![5..=3;-1]).unwrap(), [5, 4, 3]);
    assert_eq!(picked(&s![2..=0;-1]).unwrap(), [2, 1, 0]);
    assert_eq!(picked(&s![-2..].blocks()).unwrap(), [6, 7, 8, 9]);
}

#[rstest]
#[case(s![10], "index 10 is out of bounds for axis 0 of length 10")]
#[case(s![-11], "index -11 is out of bounds")]
#[case(s![u64::MAX], "index 18446744073709551615 is out of bounds")]
#[case(s![[0, i64::MIN]], "out of bounds")]
#[case(s![4].blocks(), "out of bounds")]
#[case(s![0, 0], "there are 2 indices and the array has 1 axes")]
#[case(s![..., ...], "only once")]
#[case(s![..;0], "the step on axis 0 is 0")]
#[case(s![[true]], "has 1 entries and the axis has 10")]
#[case(s![..;2].blocks(), "step 1")]
#[case(Selection::points([vec![1], vec![1, 2], vec![1]]), "each point needs 1 coordinates")]
#[case(Selection::mask([true]), "does not fit the shape")]
fn a_selection_that_does_not_fit_says_why(#[case] selection: Selection, #[case] message: &str) {
    let error = picked(&selection).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[rstest]
#[case("1.5", "expected an integer")]
#[case("1,,2", "expected an integer")]
#[case("1:2:3:4", "at most two colons")]
#[case("[1, 2", "does not end with `]`")]
#[case("[1:2, 3]", "leave out the outer brackets")]
fn bad_syntax_says_why(#[case] text: &str, #[case] message: &str) {
    let error = text.parse::<Selection>().unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn planning_follows_the_chunks_touched() {
    let huge = grid(&[1 << 62, 1 << 62], 2);
    let split = s![..;1_u64 << 60, [5, 4, -1]]
        .resolve(&huge)
        .unwrap()
        .into_part()
        .split(huge.dimensions())
        .unwrap();
    assert_eq!(split.len(), 4 * 2);
    assert_eq!(
        s![].resolve(&huge).unwrap().into_part().split(huge.dimensions()).unwrap_err(),
        Error::TooManyChunks
    );
}
