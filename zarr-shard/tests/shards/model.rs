//! Random writes and reads, against a plain array. What is stored is also decoded by the
//! specification alone, so a mistake that the writer and the reader share would show.

use bytes::Bytes;
use fastrand::Rng;
use rstest::rstest;
use zarr_index::{Index, Part, Selection};
use zarr_meta::{CodecSpec, DataType};
use zarr_shard::{Cells, CellsMut, Draft, LayoutOptions, Outcome, Piece, Serial};

use crate::{Codecs, little_endian, spec};

const SHAPE: [usize; 2] = [8, 12];
const ROUNDS: usize = if cfg!(miri) { 3 } else { 300 };

/// Codecs of two axes, from the outside in.
#[derive(Debug)]
enum Tree {
    Bytes,
    Transposed(&'static Tree),
    Checksummed(&'static Tree),
    Shard([usize; 2], &'static Tree),
    IndexFirst([usize; 2], &'static Tree),
}

use Tree::{Checksummed, IndexFirst, Shard, Transposed};

impl Tree {
    fn specs(&self) -> Vec<CodecSpec> {
        let shard = |shape: &[usize; 2], inner: &Self| {
            CodecSpec::sharding(&shape.map(|length| length as u64), inner.specs())
        };
        match self {
            Self::Bytes => vec![little_endian()],
            Transposed(inner) => {
                [vec![CodecSpec::new("transpose").with("order", vec![1, 0])], inner.specs()]
                    .concat()
            }
            Checksummed(inner) => [inner.specs(), vec![CodecSpec::new("crc32c")]].concat(),
            Shard(shape, inner) => vec![shard(shape, inner)],
            IndexFirst(shape, inner) => vec![shard(shape, inner).with("index_location", "start")],
        }
    }

    /// The elements in C order.
    fn decode(&self, stored: Option<&[u8]>, [rows, columns]: [usize; 2]) -> Vec<u16> {
        let Some(stored) = stored else { return vec![0; rows * columns] };
        let cells = (0..rows * columns).map(|at| (at / columns, at % columns));
        match self {
            Self::Bytes => stored.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect(),
            Checksummed(inner) => inner.decode(Some(spec::checked(stored)), [rows, columns]),
            Transposed(inner) => {
                let turned = inner.decode(Some(stored), [columns, rows]);
                cells.map(|(y, x)| turned[x * rows + y]).collect()
            }
            &(Shard([height, width], inner) | IndexFirst([height, width], inner)) => {
                let across = columns / width;
                let chunks = spec::inner_chunks(
                    stored,
                    rows / height * across,
                    matches!(self, IndexFirst(..)),
                );
                let chunks =
                    Vec::from_iter(chunks.into_iter().map(|it| inner.decode(it, [height, width])));
                cells
                    .map(|(y, x)| {
                        chunks[y / height * across + x / width][y % height * width + x % width]
                    })
                    .collect()
            }
        }
    }
}

/// An index along one axis, and the positions that it selects.
fn random_index(rng: &mut Rng, length: usize) -> (Index, Vec<usize>) {
    let start = rng.usize(..length);
    let (stop, step) = (rng.usize(start + 1..=length), rng.usize(1..4));
    match rng.u8(..5) {
        0 => ((..).into(), (0..length).collect()),
        1 => ((start..stop).into(), (start..stop).collect()),
        2 => (Index::stepped(start..stop, step), (start..stop).step_by(step).collect()),
        3 => (Index::stepped(start.., -(step as i8)), (0..=start).rev().step_by(step).collect()),
        _ => {
            let mut list = Vec::from_iter(0..length);
            rng.shuffle(&mut list);
            list.truncate(stop);
            ((&list).into(), list)
        }
    }
}

/// A part, and where the plain array has the element for each of its places.
fn random_part(rng: &mut Rng, codecs: &Codecs) -> (Part, Vec<usize>) {
    let [(down, ys), (across, xs)] = SHAPE.map(|length| random_index(rng, length));
    let cells = ys.iter().flat_map(|y| xs.iter().map(move |x| y * SHAPE[1] + x));
    (codecs.part(Selection::axes([down, across])), cells.collect())
}

/// Writes in one of the three ways that a draft has, and returns what is then stored.
fn write(
    way: usize,
    codecs: &Codecs,
    old: Option<Bytes>,
    part: &Part,
    values: Cells,
) -> Option<Bytes> {
    let (in_memory, in_two_halves) = (way == 0, way == 1);
    let cut = |range: std::ops::Range<u64>| {
        old.as_ref().unwrap().slice(range.start as usize..range.end as usize)
    };
    let mut draft =
        Draft::new(&codecs.layout, &codecs.shape, old.clone().filter(|_| in_memory)).unwrap();
    if in_two_halves {
        draft.write_covered(part, values, &Serial).unwrap();
    }
    if let Some(old) = old.as_ref().filter(|_| !in_memory) {
        draft.rebase(old.len() as u64);
        while let Some(range) = draft.needs(part).unwrap().pop() {
            draft.supply(range.start, cut(range));
        }
    }
    let finish = if in_two_halves { Draft::write_rest } else { Draft::write };
    finish(&mut draft, part, values, &Serial).unwrap();
    let bytes = |piece| match piece {
        Piece::New(bytes) => bytes,
        Piece::Kept { range, .. } => cut(range),
    };
    match draft.into_pieces().unwrap() {
        Outcome::Unchanged => old,
        Outcome::Empty => None,
        Outcome::Stored(pieces) => Some(pieces.into_iter().flat_map(bytes).collect()),
    }
}

#[rstest]
#[case::chunk(Tree::Bytes)]
#[case::transposed_chunk(Transposed(&Checksummed(&Tree::Bytes)))]
#[case::shard(Shard([2, 3], &Tree::Bytes))]
#[case::index_first(IndexFirst([4, 4], &Transposed(&Tree::Bytes)))]
#[case::transposed_shard(Transposed(&Shard([3, 2], &Checksummed(&Tree::Bytes))))]
#[case::checksummed_shard(Checksummed(&Shard([2, 6], &Tree::Bytes)))]
#[case::nested(Shard([4, 6], &IndexFirst([2, 2], &Tree::Bytes)))]
fn a_history_agrees_with_a_plain_array(#[case] tree: Tree) {
    let codecs = Codecs::new(&[8, 12], DataType::UInt16, tree.specs(), &LayoutOptions::default());
    let (mut plain, mut stored) = (vec![0; 8 * 12], None);
    let rng = &mut Rng::with_seed(1);
    for round in 0..ROUNDS {
        let (part, cells) = random_part(rng, &codecs);
        // Half of the writes clear, so that inner chunks and whole objects come and go.
        let most = if rng.bool() { u16::MAX } else { 0 };
        cells.iter().for_each(|&at| plain[at] = rng.u16(..=most));
        let values = Vec::from_iter(cells.iter().flat_map(|&at| plain[at].to_le_bytes()));
        stored = write(round % 3, &codecs, stored, &part, Cells::Fixed(&values));
        assert_eq!(tree.decode(stored.as_deref(), SHAPE), plain, "round {round}");
        assert_eq!(stored.is_some(), plain.iter().any(|&value| value != 0), "round {round}");

        let (part, cells) = random_part(rng, &codecs);
        let expected = Vec::from_iter(cells.iter().flat_map(|&at| plain[at].to_le_bytes()));
        let mut found = vec![0xaa; expected.len()];
        let room = CellsMut::Fixed(&mut found);
        match stored.as_deref() {
            Some(stored) if rng.bool() => drop(codecs.read_by_range(stored, &part, room).unwrap()),
            whole => codecs.layout.read(whole, &codecs.shape, &part, room).unwrap(),
        }
        assert_eq!(found, expected, "round {round}");
    }
}

#[test]
fn a_history_of_strings_agrees_with_a_plain_array() {
    let shard = CodecSpec::sharding(&[2, 3], [CodecSpec::new("vlen-utf8")]);
    let codecs = Codecs::new(&[8, 12], DataType::String, vec![shard], &LayoutOptions::default());
    let (mut plain, mut stored) = (vec![Vec::new(); 8 * 12], None);
    let rng = &mut Rng::with_seed(2);
    for round in 0..ROUNDS {
        let (part, cells) = random_part(rng, &codecs);
        cells.iter().for_each(|&at| plain[at] = vec![rng.u8(b'a'..=b'z'); rng.usize(..3)]);
        let values = Vec::from_iter(cells.iter().map(|&at| &plain[at][..]));
        stored = write(round % 3, &codecs, stored, &part, Cells::Variable(&values));

        let (part, cells) = random_part(rng, &codecs);
        let mut found = vec![b"stale".to_vec(); cells.len()];
        codecs
            .layout
            .read(stored.as_deref(), &codecs.shape, &part, CellsMut::Variable(&mut found))
            .unwrap();
        assert_eq!(
            found,
            Vec::from_iter(cells.iter().map(|&at| plain[at].clone())),
            "round {round}"
        );
    }
}

/// Each range of widths has a loop of its own, which copies through raw pointers.
#[test]
fn rows_of_every_width_are_copied_exactly() {
    let codecs =
        Codecs::new(&[3, 131], DataType::UInt8, vec![little_endian()], &LayoutOptions::default());
    for width in [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 32, 33, 64, 65, 128, 129] {
        let part = codecs.part(zarr_index::s![..;-1, 1..=width]);
        let values = Vec::from_iter((0..3 * width).map(|at| (at % 251) as u8 + 1));
        let mut expected = vec![0; 3 * 131];
        for (row, values) in expected.chunks_mut(131).rev().zip(values.chunks(width)) {
            row[1..=width].copy_from_slice(values);
        }
        let stored = write(0, &codecs, None, &part, Cells::Fixed(&values)).unwrap();
        assert_eq!(stored, expected, "width {width}");
        let mut found = vec![0; values.len()];
        codecs
            .layout
            .read(Some(&stored), &codecs.shape, &part, CellsMut::Fixed(&mut found))
            .unwrap();
        assert_eq!(found, values, "width {width}");
    }
}
