//! Tries several codec lists on a sample chunk, and prints the one that stores it in the fewest
//! bytes, as a `zarr.json` would have it.

use std::error::Error;

use zarr_codec::{Buffer, Chain, ChunkType, Registry};
use zarr_meta::{CodecSpec, DataType, Json};

const SHAPE: [u64; 2] = [256, 256];

/// The heights of rolling hills, as little-endian `int32`.
fn sample() -> Vec<u8> {
    let mut elements = Vec::new();
    for y in 0..SHAPE[0] {
        for x in 0..SHAPE[1] {
            let height = 50_000.0 * (x as f64 / 40.0).sin() * (y as f64 / 70.0).cos();
            elements.extend((height as i32).to_le_bytes());
        }
    }
    elements
}

fn candidates() -> [Vec<CodecSpec>; 5] {
    let bytes = || CodecSpec::new("bytes").with("endian", "little");
    [
        vec![bytes(), CodecSpec::new("crc32c")],
        vec![bytes(), CodecSpec::new("gzip")],
        vec![bytes(), CodecSpec::new("zstd")],
        vec![bytes(), CodecSpec::new("blosc").with("shuffle", "bitshuffle")],
        vec![CodecSpec::new("numcodecs.delta"), bytes(), CodecSpec::new("zstd")],
    ]
}

/// The stored size of the chunk, once it is known to come back whole.
fn stored_size(chain: &Chain, elements: &[u8]) -> Result<usize, zarr_codec::Error> {
    let mut stored = Buffer::default();
    chain.encode(elements, &SHAPE, &mut stored)?;
    let mut decoded = Buffer::default();
    chain.decode(&stored, &SHAPE, &mut decoded)?;
    assert!(decoded[..] == *elements, "the chunk did not come back");
    Ok(stored.len())
}

fn main() -> Result<(), Box<dyn Error>> {
    let elements = sample();
    let mut results = Vec::new();
    for mut specs in candidates() {
        let chunk = ChunkType::new(DataType::Int32, SHAPE.len());
        // This also fills in the defaults of `specs`.
        let chain = Chain::from_v3(&mut specs, chunk, &Registry::default())?;
        let size = stored_size(&chain, &elements)?;
        let names: Vec<&str> = specs.iter().map(|spec| spec.name.as_str()).collect();
        println!("{size:>7} bytes: {}", names.join(", "));
        results.push((size, specs));
    }
    let (size, best) = results.into_iter().min_by_key(|(size, _)| *size).ok_or("no candidates")?;
    assert!(size < elements.len() / 2, "smooth values should shrink to less than half");
    println!("\"codecs\": {}", Json::from(best));
    Ok(())
}
