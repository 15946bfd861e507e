//! The chunks and shards of a level, which may be smaller than one of them.

use zarr_array::grid::{Axis as Edges, Edges as StoredEdges};
use zarr_array::{Array, ArrayBuilder, Error, Result};
use zarr_dataset::{Cut, Layout, Length};

/// The lengths that a user has given, by the name of their axis. `u64::MAX` is all of it.
type Lengths = Vec<(String, u64)>;

#[derive(Debug, Clone, Default)]
pub(crate) struct Wishes {
    chunks: Option<Lengths>,
    /// An empty list removes them.
    shards: Option<Lengths>,
}

impl Wishes {
    /// `names` are those of the axes that a list of lengths is for.
    pub fn new(layout: &Layout, names: &[&str]) -> Result<Self> {
        let lengths = |cut: &Option<Cut>| cut.as_ref().map(|cut| lengths(cut, names)).transpose();
        Ok(Self { chunks: lengths(&layout.chunks)?, shards: lengths(&layout.shards)? })
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_none() && self.shards.is_none()
    }
}

fn lengths(cut: &Cut, names: &[&str]) -> Result<Lengths> {
    let given = match cut {
        Cut::ByName(given) => given.clone(),
        Cut::ByAxis(edges) if edges.is_empty() || edges.len() == names.len() => {
            let lengths = edges.iter().cloned().map(Length::Edges);
            names.iter().map(|name| name.to_string()).zip(lengths).collect()
        }
        _ => return Err(Error::Invalid(format!("give a length for each of the axes {names:?}"))),
    };
    let fixed = |(name, length): (String, Length)| match length {
        _ if !names.contains(&name.as_str()) => {
            Err(format!("there is no axis {name:?}; choose from {}", names.join(", ")))
        }
        Length::Whole => Ok((name, u64::MAX)),
        Length::Edges(Edges::Fixed(length @ 1..)) => Ok((name, length)),
        _ => Err(format!("an image's chunks and shards along {name:?} need one length, from 1 up")),
    };
    given.into_iter().map(fixed).collect::<Result<_, _>>().map_err(Error::Invalid)
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tiling {
    pub chunks: Vec<u64>,
    pub shards: Option<Vec<u64>>,
}

impl Tiling {
    /// Edges that vary become their longest, since viewers know no others.
    pub fn of(array: &Array) -> Self {
        let longest = |shape: &Vec<StoredEdges>| {
            shape.iter().map(|edges| edges.sizes().max().unwrap_or(1)).collect()
        };
        Self {
            chunks: longest(&array.chunk_shape()),
            shards: array.shard_shapes().first().map(longest),
        }
    }

    /// The shape of the stored objects: the shards, or else the chunks.
    pub fn objects(&self) -> &[u64] {
        self.shards.as_ref().unwrap_or(&self.chunks)
    }

    /// This tiling changed by `wishes`, and cut to a level of `shape` in an image whose first level has
    /// `first_shape`. As in any copy, chunks alone remove shards.
    pub fn fit(&self, wishes: &Wishes, names: &[&str], shape: &[u64], first_shape: &[u64]) -> Self {
        let is_sharded = match &wishes.shards {
            Some(lengths) => !lengths.is_empty(),
            None => self.shards.is_some() && wishes.chunks.is_none(),
        };
        let along = |axis: usize| {
            let wish = |lengths: &Option<Lengths>| {
                Some(lengths.as_ref()?.iter().find(|(name, _)| name == names[axis])?.1)
            };
            let own = (self.chunks[axis], self.objects()[axis]);
            let wished = (wish(&wishes.chunks), wish(&wishes.shards));
            fit_axis(own, wished, shape[axis].max(1), shape[axis] < first_shape[axis])
        };
        let (chunks, shards) = (0..shape.len()).map(along).unzip();
        Self { chunks, shards: is_sharded.then_some(shards) }
    }

    pub fn apply(&self, builder: ArrayBuilder) -> ArrayBuilder {
        let builder = builder.without_grid().chunks(&self.chunks);
        match &self.shards {
            Some(shards) => builder.shards(shards),
            None => builder,
        }
    }
}

/// The lengths of a chunk and of a shard along one axis.
fn fit_axis(
    (chunk, shard): (u64, u64),
    wished: (Option<u64>, Option<u64>),
    length: u64,
    is_smaller: bool,
) -> (u64, u64) {
    let (mut chunk, shard) = (wished.0.unwrap_or(chunk), wished.1.unwrap_or(shard));
    if is_smaller || chunk == u64::MAX {
        chunk = chunk.min(length);
    }
    let holding = |length: u64| length.checked_next_multiple_of(chunk).unwrap_or(chunk);
    let fits = shard.is_multiple_of(chunk) && shard != u64::MAX;
    match wished {
        (None, Some(_)) if shard < chunk => (shard, shard),
        _ if length <= shard && (is_smaller || !fits) => (chunk, holding(length)),
        (_, None) => (chunk, holding(shard)),
        (None, Some(_)) => (largest_divisor(shard, chunk), shard),
        // If these do not fit, the engine says so.
        (Some(_), Some(_)) => (chunk, shard),
    }
}

/// The search is cut short for a huge `whole` with no such divisor near `most`.
fn largest_divisor(whole: u64, most: u64) -> u64 {
    let mut counts = (whole.div_ceil(most)..=whole).take(1 << 20);
    counts.find(|count| whole.is_multiple_of(*count)).map_or(whole, |count| whole / count)
}
