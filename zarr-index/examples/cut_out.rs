//! Cuts a flipped and thinned window out of an image that is held as tiles, and touches only the
//! tiles that the window needs.

use std::error::Error;

use zarr_grid::{ChunkGrid, Edges};
use zarr_index::{AxisPart, Selection};

const SHAPE: [u64; 3] = [3, 1000, 1000];
const TILE: u64 = 64;

fn pixel(band: u64, y: u64, x: u64) -> u64 {
    band * 1_000_000 + y * 1000 + x
}

/// Stands for a fetch and a decode. A tile has one band, as rows of pixels.
fn load_tile(origin: &[u64]) -> Vec<Vec<u64>> {
    let row = |y| (0..TILE).map(|x| pixel(origin[0], origin[1] + y, origin[2] + x)).collect();
    (0..TILE).map(row).collect()
}

fn describe(axis: AxisPart) -> String {
    match (axis.as_slice(), axis.result_axis()) {
        (Some(slice), None) => format!("index {}", slice.start),
        (Some(slice), Some(_)) => {
            format!("{} from {} by {} to {}..", slice.count, slice.start, slice.step, slice.place)
        }
        (None, _) => format!("(index, place) {:?}", Vec::from_iter(axis.indices())),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let grid = ChunkGrid::from_edges(&SHAPE, &[1, TILE, TILE].map(Edges::Fixed))?;
    let selection: Selection = "-1, 200:100:-7, [999, 5, 70, 5]".parse()?;
    let resolved = selection.resolve(&grid)?;
    let &[height, width] = resolved.shape() else { return Err("the window has two axes".into()) };
    let mut window = vec![vec![0; width as usize]; height as usize];

    let split = resolved.into_part().split(grid.dimensions())?;
    for (chunk, part) in split.iter() {
        let axes: Vec<AxisPart> = part.axes().ok_or("the selection is by axis")?.collect();
        let texts: Vec<String> = axes.iter().copied().map(describe).collect();
        println!("tile {chunk:?}: {}", texts.join("; "));

        let tile = load_tile(&grid.chunk(&chunk).origin);
        for (y, row) in axes[1].indices() {
            for (x, column) in axes[2].indices() {
                window[row as usize][column as usize] = tile[y as usize][x as usize];
            }
        }
    }

    let row = |y| Vec::from([999, 5, 70, 5].map(|x| pixel(2, y, x)));
    assert_eq!(window, Vec::from_iter((101..=200).rev().step_by(7).map(row)));
    assert_eq!(split.len(), 3 * 3);
    Ok(())
}
