//! Reads that fetch or decode only a part of a chunk.

use rstest::rstest;
use zarr_array::ndarray::{Array3, ShapeBuilder, s as slice};
use zarr_array::store::CountingStore;
use zarr_array::{Array, ChunkCache, CodecSpec, DataType, IntoLocation, s};

use crate::support::*;

const SHAPE: [usize; 3] = [12, 200, 300];

fn blosc(shuffle: &str) -> CodecSpec {
    let codec = CodecSpec::new("blosc").with("cname", "lz4").with("clevel", 5);
    codec.with("shuffle", shuffle).with("blocksize", 16 << 10)
}

fn zstd(checksum: bool) -> CodecSpec {
    CodecSpec::new("zstd").with("level", 1).with("checksum", checksum)
}

fn model() -> Array3<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    Array3::from_shape_simple_fn(SHAPE, || random.u32(..1 << 20))
}

fn stored_with(
    compressors: Vec<CodecSpec>,
    is_transposed: bool,
    is_sharded: bool,
    cache_size: usize,
) -> (Array, CountingStore) {
    let store = counting();
    // The chunks reach past the array's end on the last axis.
    let mut builder = Array::builder(SHAPE.map(|length| length as u64), DataType::UInt32)
        .chunks([12, 200, 310])
        .compressors(compressors);
    if is_transposed {
        builder = builder.filters([CodecSpec::new("transpose").with("order", vec![2, 0, 1])]);
    }
    if is_sharded {
        builder = builder.shards([12, 400, 310]);
    }
    builder.create(&store).unwrap().write(.., model()).unwrap();
    let location = (&store).into_location().unwrap();
    let location =
        location.with_options(|options| options.chunk_cache = ChunkCache::new(cache_size));
    (Array::open(location).unwrap(), store)
}

#[rstest]
fn any_box_reads_as_in_the_model(
    #[values(vec![blosc("shuffle")], vec![blosc("bitshuffle")], vec![zstd(false)], vec![])]
    compressors: Vec<CodecSpec>,
    #[values(false, true)] is_transposed: bool,
    #[values(false, true)] is_sharded: bool,
    #[values(0, 64 << 20)] cache_size: usize,
) {
    let (array, _) = stored_with(compressors, is_transposed, is_sharded, cache_size);
    let model = model();
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..12 {
        let [z, y, x] = SHAPE.map(|length| {
            let start = random.usize(..length);
            start..length.min(start + [1, 5, 100][random.usize(..3)])
        });
        let step = [1, 1, 3, -2][random.usize(..4)];
        let expected = model.slice(slice![z.clone(), y.clone(), x.clone()]);
        let mut found = Array3::<u32>::zeros(expected.raw_dim().set_f(random.bool()));
        array.read_into(s![z.clone(), y.clone(), x.clone()], &mut found).unwrap();
        assert_eq!(found, expected);
        let found: Array3<u32> = array.read(s![z.clone(), ..;step, x.clone()]).unwrap();
        assert_eq!(found, model.slice(slice![z, ..;step, x]));
    }
}

#[rstest]
#[case(vec![blosc("shuffle")], false)]
#[case(vec![], false)]
#[case(vec![], true)]
fn a_few_elements_fetch_few_bytes(#[case] compressors: Vec<CodecSpec>, #[case] is_sharded: bool) {
    let (array, store) = stored_with(compressors, false, is_sharded, 0);
    store.take_counts();
    assert_eq!(array.read::<u32>(s![6, 7, 8]).unwrap(), model()[[6, 7, 8]]);
    assert!(store.take_counts().bytes_read < get(&store, "c/0/0/0").len() as u64 / 8);
}

#[rstest]
fn no_checksum_is_skipped(
    #[values(
        vec![zstd(true)],
        vec![zstd(false), CodecSpec::new("crc32c")],
        vec![blosc("shuffle"), CodecSpec::new("crc32c")],
        vec![CodecSpec::new("crc32c"), blosc("noshuffle")],
        vec![CodecSpec::new("gzip").with("level", 1)]
    )]
    compressors: Vec<CodecSpec>,
    #[values(0, 64 << 20)] cache_size: usize,
) {
    let (array, store) = stored_with(compressors, false, false, cache_size);
    let mut chunk = get(&store, "c/0/0/0").to_vec();
    let late = chunk.len() / 10 * 9;
    chunk[late..late + 8].iter_mut().for_each(|byte| *byte ^= 1);
    put(&store, "c/0/0/0", chunk);
    assert_fails(array.read::<u32>(s![0, 0, 0]), &["c/0/0/0"]);
}
