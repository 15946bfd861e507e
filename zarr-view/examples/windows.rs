//! Cuts training samples from two variables, each of which is stored month by month.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Result, s};
use zarr_view::{View, read_batch};

/// Each cell holds `base` and the number of its day.
fn variable(base: i16) -> Result<View> {
    let month = |first: i16, days: i16| {
        let values = Vec::from_iter((first..first + days).flat_map(|day| [base + day; 16]));
        let builder = Array::builder([days as u64, 4, 4], DataType::Int16).chunks([8, 4, 4]);
        let builder = builder.dimension_names(["time", "lat", "lon"]);
        builder.create_from(&MemoryStore::default(), values).map(|array| View::of(&array))
    };
    View::concat(&[month(0, 31)?, month(31, 28)?], 0)
}

fn main() -> Result<()> {
    let channels = View::stack(&[variable(200)?, variable(900)?], 1)?.astype(DataType::Float32)?;
    println!("{:?} of {:?}", channels.shape(), channels.dimension_names());

    // The second window spans two months. All are read in one call.
    let windows = [3, 30, 50].map(|day| channels.select(s![day..day + 2, .., 1, 2]));
    let windows = read_batch::<Vec<f32>>(&windows.into_iter().collect::<Result<Vec<_>>>()?)?;
    assert_eq!(windows[1], [230.0, 930.0, 231.0, 931.0]);
    println!("{windows:?}");
    Ok(())
}
