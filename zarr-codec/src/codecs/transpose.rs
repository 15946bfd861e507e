//! The `transpose` codec, and v2's Fortran order.

use std::sync::Arc;

use multiversion::multiversion;
use smallvec::SmallVec;
use zarr_meta::Json;

use super::{Built, Outcome, element_count};
use crate::{ChunkType, Codec, Role, Settings, Shape, Sink, variable};

/// The side of the squares in which two axes are swapped. Both squares fit the first-level cache.
const TILE: usize = 16;

#[derive(Debug)]
pub(crate) struct Transpose {
    order: Vec<usize>,
    inverse: Vec<usize>,
    element_size: Option<usize>,
}

pub(super) fn transpose(settings: &mut Settings, chunk: &ChunkType) -> Built {
    // The two letters are from drafts of v3.
    let order: Vec<usize> = match settings.json("order").as_ref().and_then(Json::as_str) {
        Some("C") => (0..chunk.rank).collect(),
        Some("F") => (0..chunk.rank).rev().collect(),
        _ => settings.required("order")?,
    };
    settings.store("order", Some(order.clone().into()));
    if order.len() != chunk.rank || !(0..chunk.rank).all(|axis| order.contains(&axis)) {
        return Err(format!("the order must name each of the {} axes once", chunk.rank).into());
    }
    Ok(Arc::new(Transpose::new(order, chunk)))
}

impl Transpose {
    pub fn new(order: Vec<usize>, chunk: &ChunkType) -> Self {
        let mut inverse = order.clone();
        order.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
        Self { order, inverse, element_size: chunk.data_type.size() }
    }

    fn apply(&self, input: &[u8], shape: &[u64], order: &[usize], output: &mut Sink) -> Outcome {
        let output = output.grow(input.len())?;
        let mut axes = output_axes(shape, order);
        let Some(mut size) = self.element_size else {
            let elements = variable::unpack(input, element_count(shape))?;
            let mut moved = elements.clone();
            rearrange(&axes, 0, 0, &mut |from, to| moved[to] = elements[from]);
            return variable::pack(&moved, output);
        };
        // Axes that stay last move as one larger element.
        let mut width = 1;
        while let Some(last) = axes.last().filter(|last| last.from == width) {
            width *= last.length;
            axes.pop();
        }
        for axis in &mut axes {
            axis.from /= width;
            axis.to /= width;
        }
        size *= width;
        match size {
            1 => rearrange_fixed::<1>(&axes, input, output),
            2 => rearrange_fixed::<2>(&axes, input, output),
            4 => rearrange_fixed::<4>(&axes, input, output),
            8 => rearrange_fixed::<8>(&axes, input, output),
            16 => rearrange_fixed::<16>(&axes, input, output),
            _ => rearrange(&axes, 0, 0, &mut |from, to| {
                output[to * size..][..size].copy_from_slice(&input[from * size..][..size]);
            }),
        }
        Ok(())
    }
}

/// An axis with its stride in the input and in the output.
#[derive(Clone, Copy)]
struct Axis {
    length: usize,
    from: usize,
    to: usize,
}

/// The axes longer than 1, in the output's order.
fn output_axes(shape: &[u64], order: &[usize]) -> SmallVec<[Axis; 6]> {
    let moved = permute(shape, order);
    let axes = order.iter().enumerate().map(|(at, &axis)| Axis {
        length: shape[axis] as usize,
        from: element_count(&shape[axis + 1..]),
        to: element_count(&moved[at + 1..]),
    });
    axes.filter(|axis| axis.length != 1).collect()
}

fn permute(shape: &[u64], order: &[usize]) -> Shape {
    order.iter().map(|&axis| shape[axis]).collect()
}

#[multiversion(targets("x86_64+avx2"))]
fn rearrange_fixed<const N: usize>(axes: &[Axis], input: &[u8], output: &mut [u8]) {
    let input = input.as_chunks::<N>().0;
    let output = output.as_chunks_mut::<N>().0;
    // The axis that is contiguous in the input is tiled against the one that is in the output.
    let Some((last, others)) = axes.split_last() else { return output.copy_from_slice(input) };
    let mut outer: SmallVec<[Axis; 6]> = others.into();
    let contiguous = outer.iter().position(|axis| axis.from == 1);
    let across = contiguous.map_or(Axis { length: 1, from: 1, to: 0 }, |at| outer.remove(at));
    rearrange(&outer, 0, 0, &mut |from, to| {
        for row in (0..across.length).step_by(TILE) {
            let rows = TILE.min(across.length - row);
            let mut tile = [[[0; N]; TILE]; TILE];
            for column in (0..last.length).step_by(TILE) {
                let columns = TILE.min(last.length - column);
                let from = from + row + column * last.from;
                let to = to + row * across.to + column;
                for (at, line) in tile[..columns].iter_mut().enumerate() {
                    copy_line(line, &input[from + at * last.from..][..rows]);
                }
                for at in 0..rows {
                    let transposed: [_; TILE] = std::array::from_fn(|column| tile[column][at]);
                    copy_line(&mut output[to + at * across.to..], &transposed[..columns]);
                }
            }
        }
    });
}

/// The first case has a fixed length, so it compiles to a few vector moves.
#[inline(always)]
fn copy_line<T: Copy>(to: &mut [T], from: &[T]) {
    match from.first_chunk::<TILE>() {
        Some(full) => to[..TILE].copy_from_slice(full),
        None => to[..from.len()].copy_from_slice(from),
    }
}

fn rearrange(axes: &[Axis], from: usize, to: usize, copy: &mut impl FnMut(usize, usize)) {
    let Some((axis, inner)) = axes.split_first() else { return copy(from, to) };
    (0..axis.length)
        .for_each(|at| rearrange(inner, from + at * axis.from, to + at * axis.to, copy));
}

impl Codec for Transpose {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        self.apply(input, shape, &self.order, output)
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        self.apply(input, &permute(shape, &self.order), &self.inverse, output)
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }

    fn encoded_shape(&self, shape: &mut Shape) -> Outcome {
        if shape.len() != self.order.len() {
            return Err(format!("the chunk does not have {} axes", self.order.len()).into());
        }
        *shape = permute(shape, &self.order);
        Ok(())
    }

    fn is_identity(&self) -> bool {
        self.order.is_sorted()
    }

    fn permutation(&self) -> Option<&[usize]> {
        Some(&self.order)
    }
}
