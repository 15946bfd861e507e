//! What an array reports as its chunks and shards.

use rstest::rstest;
use zarr_array::grid::Edges;
use zarr_array::store::MemoryStore;
use zarr_array::{ArrayBuilder, CodecSpec, ZarrFormat};

use crate::support::*;

fn cube() -> ArrayBuilder {
    bytes_array(&[24, 24, 24]).chunks([12, 12, 12])
}

fn shard(shape: [u64; 3]) -> CodecSpec {
    CodecSpec::sharding(&shape, [little()])
}

fn rotate() -> CodecSpec {
    CodecSpec::new("transpose").with("order", vec![1, 2, 0])
}

#[rstest]
#[case::plain(cube(), &[])]
#[case::v2(cube().zarr_format(ZarrFormat::V2), &[])]
#[case::sharded(cube().shards([12; 3]).chunks([2, 3, 4]), &[[2, 3, 4]])]
#[case::nested(cube().shards([12; 3]).inner_shards([6; 3]).chunks([1, 2, 3]), &[[6; 3], [1, 2, 3]])]
#[case::checksum_after(cube().serializer(shard([2, 3, 4])).compressors([CodecSpec::new("crc32c")]), &[[2, 3, 4]])]
#[case::filter_before(cube().serializer(shard([2, 3, 4])).filters([CodecSpec::new("scale_offset").with("scale", 2)]), &[[2, 3, 4]])]
// The shard's first axis is the array's second.
#[case::transposed(cube().serializer(shard([2, 3, 4])).filters([rotate()]), &[[4, 2, 3]])]
#[case::transposed_at_each_level(
    cube().filters([rotate()]).serializer(CodecSpec::sharding(&[4, 6, 12], [rotate(), shard([3, 1, 2])])),
    &[[12, 4, 6], [1, 2, 3]]
)]
#[case::reshaped(
    cube().filters([CodecSpec::new("reshape").with("shape", vec![6, 24, 12])]).serializer(shard([2, 3, 4])),
    &[]
)]
fn chunks_and_shards_are_on_the_arrays_axes(
    #[case] builder: ArrayBuilder,
    #[case] inner: &[[u64; 3]],
) {
    let array = builder.create(&MemoryStore::default()).unwrap();
    let levels = [[12; 3]].iter().chain(inner).map(|shape| shape.map(Edges::Fixed));
    let levels = Vec::from_iter(levels);
    let (chunks, shards) = levels.split_last().unwrap();
    assert_eq!(array.chunk_shape(), chunks);
    assert_eq!(array.shard_shapes(), shards);
}
