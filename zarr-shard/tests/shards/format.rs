//! One small shard, byte by byte.

use rstest::rstest;
use zarr_index::{Part, Selection, s};
use zarr_meta::{CodecSpec, DataType};
use zarr_shard::{
    Cells, CellsMut, Draft, Error, InnerOrder, LayoutOptions, Outcome, Piece, Serial,
};

use crate::spec::{ABSENT, index};
use crate::{Codecs, little_endian};

const SHAPE: [u64; 2] = [2, 4];
/// In inner chunks of 1 by 2, of which the last holds the fill value.
const VALUES: [u8; 8] = [1, 2, 3, 4, 5, 6, 0, 0];
const ENTRIES: [[u64; 2]; 4] = [[0, 2], [2, 2], [4, 2], ABSENT];

fn codecs_with(index_location: &str, inner_order: InnerOrder) -> Codecs {
    let shard =
        CodecSpec::sharding(&[1, 2], [little_endian()]).with("index_location", index_location);
    let mut options = LayoutOptions::default();
    options.inner_order = inner_order;
    Codecs::new(&SHAPE, DataType::UInt8, vec![shard], &options)
}

fn codecs() -> Codecs {
    codecs_with("end", InnerOrder::Lexicographic)
}

fn shard(data: &[u8], entries: [[u64; 2]; 4]) -> Vec<u8> {
    [data, &index(&entries)].concat()
}

fn written(codecs: &Codecs, old: Option<Vec<u8>>, selection: Selection, values: &[u8]) -> Outcome {
    let mut draft = Draft::new(&codecs.layout, &SHAPE, old.map(Into::into)).unwrap();
    draft.write(&codecs.part(selection), Cells::Fixed(values), &Serial).unwrap();
    draft.finish().unwrap()
}

fn stored(outcome: Outcome) -> Vec<u8> {
    let Outcome::Stored(pieces) = outcome else { panic!("{outcome:?} is not stored") };
    pieces.concat()
}

fn read(shard: &[u8], selection: Selection) -> Result<Vec<u8>, Error> {
    let part = codecs().part(selection);
    let mut values = vec![99; part.count() as usize];
    codecs().read_by_range(shard, &part, CellsMut::Fixed(&mut values))?;
    Ok(values)
}

#[rstest]
#[case(InnerOrder::Lexicographic, [1, 2, 3, 4, 5, 6], ENTRIES)]
#[case(InnerOrder::Colexicographic, [1, 2, 5, 6, 3, 4], [[0, 2], [4, 2], [2, 2], ABSENT])]
fn the_index_is_in_c_order_whatever_the_order_of_the_chunks(
    #[case] order: InnerOrder,
    #[case] data: [u8; 6],
    #[case] entries: [[u64; 2]; 4],
) {
    let outcome = written(&codecs_with("end", order), None, s![.., ..], &VALUES);
    assert_eq!(stored(outcome), shard(&data, entries));
}

#[test]
fn chunks_follow_a_z_curve_by_default() {
    let shard = CodecSpec::sharding(&[1, 1], [little_endian()]);
    let codecs = Codecs::new(&[4, 4], DataType::UInt8, vec![shard], &LayoutOptions::default());
    let mut draft = Draft::new(&codecs.layout, &[4, 4], None).unwrap();
    draft.write(&Part::whole(&[4, 4]), Cells::Fixed(&Vec::from_iter(1..=16)), &Serial).unwrap();
    let curve = [1, 5, 2, 6, 9, 13, 10, 14, 3, 7, 4, 8, 11, 15, 12, 16];
    assert_eq!(stored(draft.finish().unwrap())[..16], curve);
}

#[test]
fn offsets_count_an_index_at_the_start() {
    let outcome =
        written(&codecs_with("start", InnerOrder::Lexicographic), None, s![.., ..], &VALUES);
    let expected = [index(&[[68, 2], [70, 2], [72, 2], ABSENT]), vec![1, 2, 3, 4, 5, 6]];
    assert_eq!(stored(outcome), expected.concat());
}

#[test]
fn a_shard_that_is_left_with_the_fill_value_is_empty() {
    let old = shard(&[1, 2], [[0, 2], ABSENT, ABSENT, ABSENT]);
    assert!(matches!(written(&codecs(), Some(old), s![0, 0..2], &[0, 0]), Outcome::Empty));
}

#[test]
fn chunks_may_lie_in_any_order_with_gaps_and_shared_bytes() {
    let shard = shard(&[9, 5, 6, 9, 9, 1, 2], [[5, 2], ABSENT, [1, 2], [5, 2]]);
    assert_eq!(read(&shard, s![.., ..]).unwrap(), [1, 2, 0, 0, 5, 6, 1, 2]);
}

#[rstest]
#[case::one_chunk(s![0, 3], &[(2, 4)])]
#[case::neighbours(s![0, 1..3], &[(0, 4)])]
#[case::apart(s![.., 0], &[(0, 2), (4, 6)])]
#[case::absent(s![1, 2..], &[])]
fn a_read_asks_for_the_index_and_the_chunks_that_it_needs(
    #[case] selection: Selection,
    #[case] chunks: &[(u64, u64)],
) {
    let (shard, part) = (shard(&VALUES[..6], ENTRIES), codecs().part(selection));
    let ranges = codecs().read_by_range(&shard, &part, CellsMut::Fixed(&mut [0; 2])).unwrap();
    let mut ranges = Vec::from_iter(ranges.iter().map(|range| (range.start, range.end)));
    assert_eq!(ranges.remove(0), (6, 74));
    ranges.sort();
    assert_eq!(ranges, chunks);
}

#[test]
fn a_write_needs_only_the_index_and_a_chunk_that_it_changes_in_part() {
    let (codecs, old) = (codecs(), shard(&VALUES[..6], ENTRIES));
    let part = codecs.part(s![0, 1..]);
    let mut draft = Draft::new(&codecs.layout, &SHAPE, None).unwrap();
    draft.rebase(74);
    for (start, end) in [(6, 74), (0, 2)] {
        assert_eq!(draft.needs(&part).unwrap(), std::slice::from_ref(&(start..end)));
        draft.supply(start, old[start as usize..end as usize].to_vec().into());
    }
    assert_eq!(draft.needs(&part).unwrap(), []);
    draft.write(&part, Cells::Fixed(&[7, 8, 9]), &Serial).unwrap();
    let Outcome::Stored(pieces) = draft.into_pieces().unwrap() else { panic!("it is not stored") };
    let new = |bytes: Vec<u8>| Piece::New(bytes.into());
    let kept = Piece::Kept { source: Piece::OLD, range: 4..6 };
    assert_eq!(pieces, [new(vec![1, 7]), new(vec![8, 9]), kept, new(index(&ENTRIES))]);
}

#[rstest]
#[case::past_the_end([100, 2])]
#[case::into_the_index([5, 2])]
#[case::overflowing([u64::MAX - 1, 4])]
#[case::half_absent([u64::MAX, 2])]
#[case::empty([2, 0])]
#[case::too_short([2, 1])]
fn a_wrong_entry_is_damage_to_its_own_chunk_alone(#[case] entry: [u64; 2]) {
    let shard = shard(&VALUES[..6], [[0, 2], entry, [4, 2], ABSENT]);
    let error = read(&shard, s![0, 2]).unwrap_err();
    assert!(error.is_damage(), "{error}");
    assert!(matches!(&error, Error::Inner { chunk, .. } if chunk == &[0, 1]), "{error}");
    assert_eq!(read(&shard, s![.., 0]).unwrap(), [1, 5]);
}

#[test]
#[cfg_attr(miri, ignore = "slow, and it reaches no unsafe code")]
fn a_changed_index_and_a_shortened_shard_are_damage() {
    let intact = shard(&VALUES[..6], ENTRIES);
    for at in 6..intact.len() {
        let mut changed = intact.clone();
        changed[at] ^= 1;
        assert!(read(&changed, s![0, 0]).unwrap_err().is_damage(), "byte {at}");
    }
    for len in 0..intact.len() {
        assert!(read(&intact[..len], s![0, 0]).unwrap_err().is_damage(), "{len} bytes");
    }
}

#[test]
#[should_panic = "outside its buffer"]
fn a_short_buffer_is_never_overrun() {
    let shard = shard(&VALUES[..6], ENTRIES);
    let _ = codecs().layout.read(
        Some(&shard),
        &SHAPE,
        &Part::whole(&SHAPE),
        CellsMut::Fixed(&mut [0; 5]),
    );
}
