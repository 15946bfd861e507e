//! The throughput of the codecs that rearrange or compute on a chunk, and of the fill test.
#![allow(missing_docs)]

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use zarr_array::codec::{Buffer, Chain, ChunkType, Registry};
use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, DataType};

/// 1 MiB of float32.
const SHAPE: [u64; 3] = [64; 3];

fn codecs(criterion: &mut Criterion) {
    let (spec, bytes) = (CodecSpec::new, |endian| CodecSpec::new("bytes").with("endian", endian));
    let filter = |filter| vec![filter, bytes("little")];
    let packed = spec("numcodecs.fixedscaleoffset")
        .with("offset", 280)
        .with("scale", 10)
        .with("astype", "<i2");
    let chains = [
        ("byte swap", vec![bytes("big")]),
        ("shuffle", vec![bytes("little"), spec("numcodecs.shuffle")]),
        ("crc32c", vec![bytes("little"), spec("crc32c")]),
        ("transpose", filter(spec("transpose").with("order", vec![2, 1, 0]))),
        ("bitround", filter(spec("numcodecs.bitround").with("keepbits", 7))),
        ("delta", filter(spec("numcodecs.delta"))),
        ("fixedscaleoffset", filter(packed)),
        ("scale_offset", filter(spec("scale_offset").with("offset", 280).with("scale", 10))),
    ];
    let values = Vec::from_iter((0..1 << 18).map(|nth| 270.0 + (nth % 201) as f32 / 10.0));
    let elements: &[u8] = bytemuck::cast_slice(&values);
    let mut group = criterion.benchmark_group("1 MiB");
    group.throughput(Throughput::Bytes(elements.len() as u64));
    for (name, mut specs) in chains {
        let chain =
            Chain::from_v3(&mut specs, ChunkType::new(DataType::Float32, 3), &Registry::default())
                .unwrap();
        let (mut encoded, mut decoded) = (Buffer::default(), Buffer::default());
        chain.encode(elements, &SHAPE, &mut encoded).unwrap();
        group.bench_function(format!("{name}, encode"), |timer| {
            timer.iter(|| chain.encode(elements, &SHAPE, &mut encoded).unwrap())
        });
        group.bench_function(format!("{name}, decode"), |timer| {
            timer.iter(|| chain.decode(&encoded, &SHAPE, &mut decoded).unwrap())
        });
    }
    let builder = Array::builder(SHAPE, DataType::Float32).chunks(SHAPE).fill_value(f32::NAN);
    let (array, fill) = (builder.create(&MemoryStore::default()).unwrap(), vec![f32::NAN; 1 << 18]);
    group.bench_function("fill test", |timer| timer.iter(|| array.write(.., &fill).unwrap()));
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400)).nresamples(2000);
    targets = codecs
}
criterion_main!(benches);
