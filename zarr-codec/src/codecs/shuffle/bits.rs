//! Between elements and rows of bits. A row holds the same bit of every element, the first
//! element's lowest. The eight rows of a byte follow each other, where its plane would be.
//!
//! The elements come in eights, and have at most 255 bytes.

#[cfg(target_arch = "x86_64")]
use super::avx2;
use super::bytes::{self, Planes};

/// The planes between the two steps fit the first cache.
const TILE_BYTES: usize = 16 << 10;

/// How many elements are moved at a time.
fn tile_len(size: usize) -> usize {
    1 << (TILE_BYTES / size).ilog2()
}

/// Room for the planes of a tile.
pub(crate) fn scratch_len(size: usize) -> usize {
    size * tile_len(size)
}

/// Fills `elements` from rows of `row_len` bytes. `rows` gives each byte's first row.
pub(crate) fn join(
    size: usize,
    rows: Planes,
    row_len: usize,
    elements: &mut [u8],
    scratch: &mut [u8],
) {
    for (nth, tile) in elements.chunks_mut(scratch_len(size)).enumerate() {
        let first = nth * tile_len(size) / 8;
        let count = tile.len() / size;
        let planes = if size == 1 { &mut *tile } else { &mut scratch[..tile.len()] };
        for (byte, plane) in planes.chunks_exact_mut(count).enumerate() {
            let rows = rows(byte);
            let rows = std::array::from_fn(|bit| &rows[bit * row_len + first..]);
            join_plane(rows, plane.as_chunks_mut().0);
        }
        if size > 1 {
            bytes::join(size, &|byte| &scratch[byte * count..], tile);
        }
    }
}

/// Writes the rows of `elements` one after another.
pub(crate) fn split(size: usize, elements: &[u8], rows: &mut [u8], scratch: &mut [u8]) {
    let row_len = elements.len() / size / 8;
    for (nth, tile) in elements.chunks(scratch_len(size)).enumerate() {
        let first = nth * tile_len(size) / 8;
        let planes = &mut scratch[..tile.len()];
        bytes::split(size, tile, planes);
        let planes = planes.chunks_exact_mut(tile.len() / size);
        for (plane, rows) in planes.zip(rows.chunks_exact_mut(8 * row_len)) {
            split_plane(plane.as_chunks_mut().0, bytes::rows(rows, row_len, first));
        }
    }
}

fn join_plane(rows: [&[u8]; 8], squares: &mut [[u8; 8]]) {
    #[cfg(target_arch = "x86_64")]
    let (rows, squares) = avx2::join::<8, true>(rows, squares);
    bytes::join_portably(rows, squares);
    transpose(squares);
}

fn split_plane(squares: &mut [[u8; 8]], rows: [&mut [u8]; 8]) {
    #[cfg(target_arch = "x86_64")]
    let (squares, rows) = {
        let (rest, rows) = avx2::split::<8, true>(squares, rows);
        let done = squares.len() - rest.len();
        (&mut squares[done..], rows)
    };
    transpose(squares);
    bytes::split_portably(squares, rows);
}

/// Mirrors squares of 8 by 8 bits, by swapping the corners of ever larger parts.
fn transpose(squares: &mut [[u8; 8]]) {
    const CORNERS: [(u32, u64); 3] =
        [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)];
    for square in squares {
        let mut bits = u64::from_le_bytes(*square);
        for (distance, corner) in CORNERS {
            let differing = (bits ^ (bits >> distance)) & corner;
            bits ^= differing | (differing << distance);
        }
        *square = bits.to_le_bytes();
    }
}
