//! The fuzz targets. Any input may be refused, but none may panic, hang or exhaust memory.
//! `conformance` includes this file and runs each target on seeded mutations of [`seeds`].

mod files;
// The command is no library, so its parsers are compiled in.
#[allow(dead_code)]
#[path = "../../zarr-cli/src/npy/mod.rs"]
mod npy;
#[allow(dead_code)]
#[path = "../../zarr-cli/src/syntax.rs"]
mod syntax;
mod tiles;

pub use files::{netcdf, npy, words, zip};
pub use tiles::tiff;
use zarr_array::store::{ByteRange, Condition, MemoryStore, Store, Writable};
use zarr_array::{
    Array, CodecSpec, DataType, IndexLocation, Location, Node, Selection, Threads, Values, s,
};

fn location(store: &MemoryStore) -> Location {
    Location::new(store.clone()).with_options(|options| {
        options.max_chunk_size = 1 << 20;
        options.threads = Threads::new(1);
        options.use_consolidated = Some(true);
    })
}

fn put(store: &MemoryStore, key: &str, bytes: &[u8]) {
    store.put(key, &[bytes], Condition::Always).unwrap();
}

fn get(store: &MemoryStore, key: &str) -> Vec<u8> {
    store.get(key, ByteRange::ALL, None).unwrap().unwrap().bytes.into()
}

/// A document of any kind. What opens must survive a rewrite, and take a read and a write.
pub fn metadata(input: &[u8]) {
    for name in ["zarr.json", ".zarray"] {
        let store = MemoryStore::default();
        put(&store, name, input);
        match Node::open(location(&store)) {
            Ok(Node::Array(mut array)) => {
                let last = Selection::axes(array.shape().iter().map(|_| -1));
                if array.data_type().size().is_none_or(|size| size < 1 << 12)
                    && let Ok(ones) = Values::from_bytes(
                        array.data_type().clone(),
                        &[],
                        vec![1; array.data_type().size().unwrap_or(0)],
                    )
                    && array.write(&last, ones).is_ok()
                {
                    let _ = array.read::<Values>(&last);
                }
                if array.update_attributes(|_| ()).is_ok() {
                    assert_eq!(
                        Array::open(location(&store)).unwrap().metadata().to_json(),
                        array.metadata().to_json()
                    );
                }
            }
            Ok(Node::Group(group)) => drop(group.walk()),
            Err(_) => {}
        }
    }
}

fn sharded(variant: u8, store: &MemoryStore) -> Array {
    let builder =
        Array::builder([7, 8], DataType::UInt8).chunks([2, 2]).shards([8, 8]).compressors([]);
    // With no checksum, mutations reach the entries.
    let builder = builder
        .index_codecs([CodecSpec::new("bytes").with("endian", "little")])
        .index_location(if variant & 1 == 1 { IndexLocation::Start } else { IndexLocation::End });
    if variant & 2 == 2 { builder.inner_shards([4, 4]) } else { builder }
        .create(location(store))
        .unwrap()
}

/// A byte that picks the layout, then a shard.
pub fn shard_index(input: &[u8]) {
    let Some((&variant, shard)) = input.split_first() else { return };
    let store = MemoryStore::default();
    let mut array = sharded(variant, &store);
    put(&store, "c/0/0", shard);
    let before = array.read::<Vec<u8>>(..);
    let _ = array.read::<Vec<u8>>(s![3, [7, 0]]);
    if array.write(s![0, 0], 9_u8).is_ok()
        && let Ok(mut expected) = before
    {
        expected[0] = 9;
        assert_eq!(array.read::<Vec<u8>>(..).unwrap(), expected);
    }
    let _ = array.resize([8, 8]);
    array.write(.., 1_u8).unwrap();
    assert!(array.read::<Vec<u8>>(..).unwrap().iter().all(|&value| value == 1));
}

const CHAINS: u8 = 22;

fn chained(variant: u8, store: &MemoryStore) -> Array {
    let codec = CodecSpec::new;
    let numcodec = |name| CodecSpec::new(format!("numcodecs.{name}"));
    let numbers = Array::builder([8, 16], DataType::Int32).chunks([8, 16]).compressors([]);
    let strings = Array::builder([8, 16], DataType::String).chunks([8, 16]).compressors([]);
    let transpose = codec("transpose").with("order", vec![1, 0]);
    let builder = match variant % CHAINS {
        0 => numbers.compressors([codec("zstd")]),
        1 => numbers.compressors([codec("gzip")]),
        nth @ 2..=5 => {
            numbers
                .compressors([codec("blosc")
                    .with("cname", ["blosclz", "lz4", "zlib", "zstd"][nth as usize - 2])])
        }
        6 => numbers.compressors([codec("blosc").with("shuffle", "bitshuffle")]),
        7 => numbers.compressors([numcodec("lz4")]),
        8 => numbers.compressors([numcodec("bz2")]),
        9 => numbers.compressors([numcodec("lzma").with("format", 3).with("preset", 0)]),
        10 => numbers.compressors([numcodec("lzma").with("check", 0).with("preset", 0)]),
        11 => numbers.compressors([
            numcodec("zlib"),
            numcodec("shuffle").with("elementsize", 1),
            codec("zstd"),
        ]),
        12 => numbers.compressors([numcodec("fletcher32"), numcodec("jenkins_lookup3")]),
        13 => numbers.serializer(numcodec("pcodec")),
        14 => numbers.filters([transpose, numcodec("delta").with("astype", "i1")]),
        15 => numbers.filters([
            codec("scale_offset").with("scale", -1),
            codec("cast_value").with("data_type", "float32"),
        ]),
        16 => numbers.filters([numcodec("fixedscaleoffset").with("scale", 0.5).with("offset", 3)]),
        17 => numbers
            .filters([codec("scale_offset")])
            .serializer(CodecSpec::sharding(&[4, 8], [codec("bytes").with("endian", "big")])),
        18 => {
            Array::builder([8, 16], DataType::Bool).filters([numcodec("packbits")]).compressors([])
        }
        19 => strings.filters([transpose]),
        20 => strings.compressors([codec("zstd")]),
        _ => strings.compressors([numcodec("lz4")]),
    };
    builder.create(location(store)).unwrap()
}

/// A byte that picks the codecs, then a chunk.
pub fn codec_chain(input: &[u8]) {
    let Some((&variant, chunk)) = input.split_first() else { return };
    let store = MemoryStore::default();
    let array = chained(variant, &store);
    put(&store, "c/0/0", chunk);
    assert_eq!(array.read::<Values>(..).is_ok(), array.read::<Values>(s![1..3, ..;-2]).is_ok());
}

/// The text of a selection. What is written to it must read back from it.
pub fn selection(input: &[u8]) {
    let Some(selection) =
        str::from_utf8(input).ok().and_then(|text| text.parse::<Selection>().ok())
    else {
        return;
    };
    let array = sharded(2, &MemoryStore::default());
    for selection in [selection.clone(), selection.blocks()] {
        if array.write(&selection, 5_u8).is_ok() {
            assert!(array.read::<Vec<u8>>(&selection).unwrap().iter().all(|&value| value == 5));
        }
    }
}

/// Valid inputs for the target of that name, other than `metadata`, whose seeds are the fixtures.
pub fn seeds(target: &str) -> Vec<Vec<u8>> {
    let stored = |variant: u8, make: fn(u8, &MemoryStore) -> Array| {
        let store = MemoryStore::default();
        let array = make(variant, &store);
        let counts = (0..array.shape().iter().product::<u64>()).map(|at| at % 11);
        match array.data_type() {
            DataType::UInt8 => array.write(.., Vec::from_iter(counts.map(|n| n as u8))),
            DataType::Int32 => array.write(.., Vec::from_iter(counts.map(|n| n as i32))),
            DataType::Bool => array.write(.., Vec::from_iter(counts.map(|n| n > 4))),
            _ => array.write(.., Vec::from_iter(counts.map(|n| n.to_string()))),
        }
        .unwrap();
        [vec![variant], get(&store, "c/0/0")].concat()
    };
    match target {
        "shard_index" => (0..4).map(|variant| stored(variant, sharded)).collect(),
        "codec_chain" => (0..CHAINS).map(|variant| stored(variant, chained)).collect(),
        "selection" => {
            ["1:5:2, -1", "..., [3,1,1]", "::-3, [True,False,True,True,True,False,False,False]"]
                .map(Vec::from)
                .into()
        }
        "tiff" => tiles::seeds(),
        other => files::seeds(other),
    }
}
