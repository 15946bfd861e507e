//! Random histories over random grids and codec trees, against a plain array in memory.

use std::collections::HashMap;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zarr_array::store::MemoryStore;
use zarr_array::{
    Array, CodecSpec, DataType, Index, InnerOrder, Location, Selection, VaryingDimension,
    ZarrFormat,
};

use crate::support::{Hooked, little};

const FILL: i32 = 3;

/// The cells that hold something other than the fill value.
type Model = HashMap<Vec<u64>, i32>;

/// The array under test holds numbers, or the same numbers as text.
struct Subject {
    array: Array,
    /// What a new edge on each axis must be a multiple of.
    units: Vec<u64>,
}

fn transpose(rng: &mut Rng, rank: usize) -> (CodecSpec, Vec<usize>) {
    let mut order: Vec<usize> = (0..rank).collect();
    rng.shuffle(&mut order);
    (CodecSpec::new("transpose").with("order", order.clone()), order)
}

/// A codec list, and the shape that every chunk given to it must be a multiple of.
fn codec_tree(rng: &mut Rng, rank: usize, is_text: bool, depth: u32) -> (Vec<CodecSpec>, Vec<u64>) {
    let (mut codecs, mut units) =
        (vec![if is_text { CodecSpec::new("vlen-utf8") } else { little() }], vec![1; rank]);
    if depth > 0 {
        let (inner, inner_units) = codec_tree(rng, rank, is_text, depth - 1);
        units = inner_units.iter().map(|unit| unit * rng.u64(1..=2)).collect();
        codecs = vec![
            CodecSpec::sharding(&units, inner)
                .with("index_location", if rng.bool() { "start" } else { "end" }),
        ];
    }
    if rng.u8(..4) == 0 {
        let (codec, order) = transpose(rng, rank);
        units = (0..rank)
            .map(|axis| units[order.iter().position(|&from| from == axis).unwrap()])
            .collect();
        codecs.insert(0, codec);
    }
    if rng.u8(..8) == 0 && !is_text {
        codecs.insert(0, CodecSpec::new("scale_offset").with("offset", 5));
    }
    if rng.u8(..4) == 0 {
        codecs.push(CodecSpec::new(["crc32c", "zstd", "gzip", "blosc"][rng.usize(..4)]));
    }
    (codecs, units)
}

impl Subject {
    fn random(rng: &mut Rng) -> Self {
        let (rank, is_text, is_v2) = (rng.usize(0..=3), rng.u8(..4) == 0, rng.u8(..8) == 0);
        let depth = if is_v2 { 0 } else { rng.u32(0..=3) };
        let (codecs, units) = codec_tree(rng, rank, is_text, depth);
        let shape: Vec<u64> = (0..rank).map(|_| rng.u64(0..10)).collect();
        let builder =
            Array::builder(&shape, if is_text { DataType::String } else { DataType::Int32 });
        let mut builder = builder
            .fill_value(FILL)
            .chunks(Vec::from_iter(units.iter().map(|unit| unit * rng.u64(1..=3))));
        if is_v2 {
            builder = builder.zarr_format(ZarrFormat::V2).fortran_order(rng.bool());
        } else {
            let at = codecs
                .iter()
                .position(|codec| !["transpose", "scale_offset"].contains(&&*codec.name))
                .unwrap();
            builder = builder
                .filters(codecs[..at].to_vec())
                .serializer(codecs[at].clone())
                .compressors(codecs[at + 1..].to_vec());
            for axis in 0..rank {
                let edges = (0..shape[axis].div_ceil(units[axis]).max(1))
                    .map(|_| units[axis] * rng.u64(1..=3));
                let edges = VaryingDimension::new(edges.collect::<Vec<_>>()).unwrap();
                builder =
                    if rng.u8(..3) == 0 { builder.chunks_along(axis, edges) } else { builder };
            }
        }
        // Some stores pose as buckets, which takes the other driver and forbids conditional deletes.
        let mut store = Hooked::new(&MemoryStore::default(), |_, _| Ok(()));
        store.capabilities.remote = rng.u8(..3) == 0;
        store.capabilities.conditional_delete = !store.capabilities.remote;
        let location = Location::new(store).with_options(|options| {
            options.write_empty_chunks = rng.u8(..5) == 0;
            options.inner_order = [InnerOrder::Morton, InnerOrder::Colexicographic][rng.usize(..2)];
            options.network.max_request_size = rng.u64(20..400);
            options.network.max_gap = rng.u64(..50);
            options.network.max_requests = rng.usize(1..4);
        });
        Self { array: builder.create(location).unwrap(), units }
    }

    fn is_text(&self) -> bool {
        *self.array.data_type() == DataType::String
    }

    fn values(&self, shape: &[u64], numbers: &[i32]) -> zarr_array::Values {
        let data_type = self.array.data_type().clone();
        let texts = Vec::from_iter(numbers.iter().map(i32::to_string));
        if self.is_text() {
            zarr_array::Values::new(data_type, shape, texts)
        } else {
            zarr_array::Values::new(data_type, shape, numbers)
        }
        .unwrap()
    }

    /// A length for `axis` at which a new edge keeps the shards divisible.
    fn longer(&self, rng: &mut Rng, axis: usize) -> u64 {
        (self.array.shape()[axis] + rng.u64(1..4)).next_multiple_of(self.units[axis])
    }
}

fn product(axes: &[Vec<u64>]) -> Vec<Vec<u64>> {
    axes.iter().fold(vec![vec![]], |cells, axis| {
        cells
            .iter()
            .flat_map(|cell| axis.iter().map(move |&at| [&cell[..], &[at]].concat()))
            .collect()
    })
}

fn every_cell(shape: &[u64]) -> Vec<Vec<u64>> {
    product(&Vec::from_iter(shape.iter().map(|&length| Vec::from_iter(0..length))))
}

/// An index, and the positions that it stands for.
fn random_index(rng: &mut Rng, length: u64) -> (Index, Vec<u64>) {
    let signed = |rng: &mut Rng, at: u64| at as i64 - if rng.bool() { length as i64 } else { 0 };
    if length == 0 {
        return ((..).into(), vec![]);
    }
    let (at, step) = (rng.u64(..length), rng.usize(1..4));
    match rng.u8(..7) {
        0 => (signed(rng, at).into(), vec![at]),
        1 => (Index::stepped(signed(rng, at).., step), (at..length).step_by(step).collect()),
        2 => (
            Index::stepped(signed(rng, at).., -(step as i32)),
            (0..=at).rev().step_by(step).collect(),
        ),
        3 => ((..signed(rng, at)).into(), (0..at).collect()),
        4 => {
            let list: Vec<u64> = (0..rng.u8(..5)).map(|_| rng.u64(..length)).collect();
            (Vec::from_iter(list.iter().map(|&at| signed(rng, at))).into(), list)
        }
        5 => {
            let mask: Vec<bool> = (0..length).map(|_| rng.bool()).collect();
            (mask.clone().into(), (0..length).filter(|&at| mask[at as usize]).collect())
        }
        _ => ((..).into(), (0..length).collect()),
    }
}

/// A selection, and its cells in the order of the result.
fn random_selection(rng: &mut Rng, shape: &[u64]) -> (Selection, Vec<Vec<u64>>) {
    let cells = every_cell(shape);
    match rng.u8(..6) {
        0 if !cells.is_empty() => {
            let points: Vec<Vec<u64>> =
                (0..rng.u8(..12)).map(|_| cells[rng.usize(..cells.len())].clone()).collect();
            (Selection::points(&points), points)
        }
        1 => {
            let mask: Vec<bool> = cells.iter().map(|_| rng.u8(..5) > 0).collect();
            (
                Selection::mask(mask.clone()),
                cells
                    .into_iter()
                    .zip(mask)
                    .filter_map(|(cell, kept)| kept.then_some(cell))
                    .collect(),
            )
        }
        _ => {
            let (indices, axes): (Vec<_>, Vec<_>) =
                shape.iter().map(|&length| random_index(rng, length)).unzip();
            (Selection::axes(indices), product(&axes))
        }
    }
}

fn run_history(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let (mut subject, mut model) = (Subject::random(rng), Model::new());
    for _ in 0..12 {
        let shape = subject.array.shape().to_vec();
        let (selection, cells) = random_selection(rng, &shape);
        let numbers =
            |rng: &mut Rng, count: usize| Vec::from_iter((0..count).map(|_| rng.i32(2..9)));
        let axis = rng.usize(..shape.len().max(1));
        match rng.u8(..if shape.is_empty() { 4 } else { 7 }) {
            0 | 1 => {
                let numbers = numbers(rng, cells.len());
                subject
                    .array
                    .write(
                        &selection,
                        subject.values(&subject.array.shape_of(&selection).unwrap(), &numbers),
                    )
                    .unwrap();
                model.extend(cells.into_iter().zip(numbers));
            }
            2 => {
                let scalar = if rng.bool() { FILL } else { 77 };
                subject.array.write(&selection, subject.values(&[], &[scalar])).unwrap();
                model.extend(cells.into_iter().map(|cell| (cell, scalar)));
            }
            3 => subject.array.refresh().unwrap(),
            4 => {
                let resized = Vec::from_iter((0..shape.len()).map(|axis| {
                    if rng.bool() { rng.u64(..=shape[axis]) } else { subject.longer(rng, axis) }
                }));
                subject.array.resize(&resized).unwrap();
                model.retain(|cell, _| cell.iter().zip(&resized).all(|(at, length)| at < length));
            }
            kind => {
                let mut added = shape.clone();
                added[axis] = subject.longer(rng, axis) - shape[axis];
                let (mut cells, numbers) =
                    (every_cell(&added), numbers(rng, added.iter().product::<u64>() as usize));
                let values = subject.values(&added, &numbers);
                if kind == 5 {
                    subject.array.append(axis, values).unwrap();
                } else {
                    let mut stream = subject.array.stream(axis).unwrap();
                    // With nothing stored, it would fill the array from its start.
                    stream.seek(shape[axis]).unwrap();
                    stream.push(values).unwrap();
                    subject.array = stream.finish().unwrap();
                }
                cells.iter_mut().for_each(|cell| cell[axis] += shape[axis]);
                model.extend(cells.into_iter().zip(numbers));
            }
        }
        check(rng, &subject, &model);
    }
}

fn check(rng: &mut Rng, subject: &Subject, model: &Model) {
    let array = &subject.array;
    let expected = |selection: &Selection, cells: &[Vec<u64>]| {
        let numbers =
            Vec::from_iter(cells.iter().map(|cell| model.get(cell).copied().unwrap_or(FILL)));
        subject.values(&array.shape_of(selection).unwrap(), &numbers)
    };
    let wanted = [
        ((..).into(), every_cell(array.shape())),
        random_selection(rng, array.shape()),
        random_selection(rng, array.shape()),
    ];
    let batch: Vec<zarr_array::Values> =
        array.read_batch(&wanted.clone().map(|(selection, _)| selection)).unwrap();
    for ((selection, cells), from_batch) in wanted.iter().zip(batch) {
        let mut dirty = subject.values(from_batch.shape(), &vec![-1; cells.len()]);
        array.read_into(selection, &mut dirty).unwrap();
        assert_eq!(
            dirty,
            expected(selection, cells),
            "{selection:?} of {}",
            array.metadata().to_json()
        );
        assert_eq!(from_batch, dirty, "{selection:?} in a batch");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn histories_agree_with_a_plain_array(seed: u64) {
        run_history(seed);
    }
}
