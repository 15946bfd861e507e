//! A codec and a dimension from outside the library.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use zarr_array::codec::{Codec, Fault, Registry, Sink};
use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, DimensionGrid, Location, s};

use crate::support::*;

#[derive(Debug)]
struct Xor {
    key: u8,
    encoded: Arc<AtomicUsize>,
}

impl Codec for Xor {
    fn encode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault> {
        self.encoded.fetch_add(1, Ordering::Relaxed);
        self.decode(input, shape, output)
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Result<(), Fault> {
        output.extend(&Vec::from_iter(input.iter().map(|byte| byte ^ self.key)))
    }
}

/// A nested shard of 8 chunks, and the count of the chunks that this handle encodes.
fn counting_encoder(location: Location) -> (Array, Arc<AtomicUsize>) {
    let encoded = Arc::new(AtomicUsize::new(0));
    let counter = encoded.clone();
    let registry = Registry::default().with("example.xor", move |settings, _| {
        Ok(Xor { key: settings.or("key", 0xf0)?, encoded: counter.clone() })
    });
    let array = bytes_array(&[16])
        .chunks([2])
        .inner_shards([8])
        .shards([16])
        .compressors([CodecSpec::new("example.xor")])
        .overwrite(true)
        .create(location.with_options(|options| options.registry = registry))
        .unwrap();
    (array, encoded)
}

#[test]
fn a_conflict_encodes_again_only_the_chunks_that_are_partly_written() {
    let store = MemoryStore::default();
    let (other, _) = counting_encoder(Location::new(store.clone()));
    let contested = interrupted(&store, "put", "c/0", move || other.write(s![15], 9_u8).unwrap());
    let (array, encoded) = counting_encoder(Location::new(Arc::into_inner(contested).unwrap()));
    array.write(s![..13], 1_u8).unwrap();
    assert_eq!(encoded.load(Ordering::Relaxed), 6 + 2);
    assert_eq!(all(&array)[11..], [1, 1, 0, 0, 9]);
}

#[test]
fn a_registered_codec_works_in_shards_and_sees_only_touched_chunks() {
    let store = MemoryStore::default();
    let (array, encoded) = counting_encoder(Location::new(store.clone()));
    array.write(.., 1_u8).unwrap();
    assert_eq!(encoded.swap(0, Ordering::Relaxed), 8);
    array.write(s![1], 2_u8).unwrap();
    assert_eq!(encoded.load(Ordering::Relaxed), 1);

    assert_eq!(get(&store, "c/0")[..3], [0xf1, 0xf2, 0xf1]);
    assert_eq!(all(&array)[..3], [1, 2, 1]);
    assert!(
        array
            .metadata()
            .to_json()
            .to_string()
            .contains(r#"{"name": "example.xor", "configuration": {"key": 240}}"#)
    );
    assert_fails(Array::open(&store), &[r#"unsupported codec "example.xor""#]);
}

#[derive(Debug)]
struct Squares;

impl DimensionGrid for Squares {
    fn chunk_start(&self, chunk: u64) -> u64 {
        chunk.saturating_mul(chunk)
    }

    fn chunk_at(&self, index: u64) -> u64 {
        index.isqrt()
    }
}

#[test]
fn a_dimension_of_two_methods_is_stored_as_standard_edges() {
    let store = MemoryStore::default();
    bytes_array(&[3])
        .chunks_along(0, Squares)
        .create(&store)
        .unwrap()
        .append(0, [1_u8; 7])
        .unwrap();
    let reopened = Array::open(&store).unwrap();
    assert!(
        reopened.metadata().to_json().to_string().contains(r#""chunk_shapes": [[1, 3, 5, 7]]"#)
    );
    assert_eq!(all(&reopened), [0, 0, 0, 1, 1, 1, 1, 1, 1, 1]);
}
