//! Against c-blosc, with seeded settings and data.

use fastrand::Rng;

use super::header::{Header, ONE_STREAM, number};
use super::*;

fn settings(random: &mut Rng) -> Blosc {
    let compressors = [c"lz4", c"lz4", c"lz4", c"zstd", c"zstd", c"blosclz", c"zlib", c"lz4hc"];
    Blosc {
        compressor: random.choice(compressors).unwrap(),
        level: random.i32(0..=9),
        shuffle: random.i32(0..=2),
        type_size: random.choice([1, 2, 2, 3, 4, 4, 6, 8, 12, 16, 17, 40, 200, 255, 256]).unwrap(),
        block_size: random.choice([0, 0, 1, 200, 1000, 2048, 4096, 5001, 1 << 30]).unwrap(),
    }
}

/// Some bytes of each element are noise and the others change slowly, so that streams, and whole
/// chunks, fall on both sides of being worth compressing.
fn data(random: &mut Rng, type_size: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    random.fill(&mut bytes);
    let noisy = random.usize(0..type_size);
    let tame = random.choice([0, 20, 60, 300, len, len, len, len]).unwrap().min(len);
    for (at, byte) in bytes[..tame].iter_mut().enumerate() {
        if at % type_size >= noisy {
            *byte = (at / 500 + at % type_size) as u8 ^ u8::from(*byte < 30);
        }
    }
    bytes
}

fn case(seed: u64) -> (Rng, Blosc, Vec<u8>) {
    let mut random = Rng::with_seed(seed);
    let blosc = settings(&mut random);
    let most = random.choice([300, 300, 5000, 5000, 5000, 40_000, 150_000]).unwrap();
    let mut len = random.usize(0..most);
    if random.bool() {
        len -= len % (8 * blosc.type_size);
    }
    let data = data(&mut random, blosc.type_size, len);
    (random, blosc, data)
}

fn by_c_blosc(blosc: &Blosc, data: &[u8]) -> Vec<u8> {
    let mut frame = vec![0; HEADER + data.len()];
    let len = ffi::compress_frame(blosc, data, &mut frame).unwrap();
    frame.truncate(len);
    frame
}

fn encoded(blosc: &Blosc, data: &[u8]) -> Vec<u8> {
    let mut frame = vec![0xaa; HEADER + data.len()];
    let len = blosc.compress(data, &mut frame).unwrap();
    frame.truncate(len);
    frame
}

fn decoded(frame: &[u8], len: usize) -> Option<Vec<u8>> {
    let mut output = vec![0xaa; len];
    let mut sink = Sink::over_slice(&mut output);
    Blosc::default().decode(frame, &[], &mut sink).ok()?;
    (sink.written() == len).then_some(output)
}

fn some_ranges(random: &mut Rng, len: usize) -> Vec<Range<usize>> {
    let first = random.usize(0..len);
    let last = if random.bool() { len } else { random.usize(first + 1..=len) };
    let mut edges: Vec<_> =
        (0..2 * random.usize(0..4)).map(|_| random.usize(first..last)).collect();
    edges.extend([first, last]);
    edges.sort_unstable();
    edges.chunks(2).map(|pair| pair[0]..pair[1]).filter(|range| !range.is_empty()).collect()
}

/// The blocks in reverse, as threads may leave them.
fn reordered(frame: &[u8]) -> Vec<u8> {
    let header = Header::read(frame).unwrap();
    if header.is_uncompressed() {
        return frame.to_vec();
    }
    let mut output = frame[..header.table_end()].to_vec();
    let mut end = frame.len();
    for (nth, start) in frame[HEADER..header.table_end()].as_chunks().0.iter().enumerate().rev() {
        let moved_to = output.len() as u32;
        output[HEADER + 4 * nth..][..4].copy_from_slice(&moved_to.to_le_bytes());
        output.extend(&frame[number(start)..end]);
        end = number(start);
    }
    output
}

#[test]
fn frames_are_written_and_read_as_by_c_blosc() {
    for seed in 0..1000 {
        let (_, blosc, data) = case(seed);
        let frame = by_c_blosc(&blosc, &data);
        assert!(encoded(&blosc, &data) == frame, "encoding seed {seed}: {blosc:?}");
        assert!(decoded(&frame, data.len()) == Some(data), "decoding seed {seed}: {blosc:?}");
    }
}

#[test]
fn large_chunks_have_the_blocks_of_c_blosc() {
    let data = vec![0; (1 << 20) + 4099];
    for compressor in [c"lz4", c"zstd"] {
        for level in 0..=9 {
            for type_size in [1, 12] {
                let blosc = Blosc { compressor, level, type_size, ..Blosc::default() };
                assert!(encoded(&blosc, &data) == by_c_blosc(&blosc, &data), "{blosc:?}");
            }
        }
    }
}

#[test]
fn frames_from_before_the_flag_for_one_stream_are_read() {
    for (type_size, len) in [(17, 5000), (4, 500)] {
        let data: Vec<u8> = (0..len).map(|at| (at % type_size) as u8).collect();
        let blosc = Blosc { compressor: c"lz4", level: 5, shuffle: 1, type_size, block_size: 0 };
        let mut frame = by_c_blosc(&blosc, &data);
        assert!(frame.len() < len && frame[2] & ONE_STREAM != 0);
        frame[2] &= !ONE_STREAM;
        assert_eq!(decoded(&frame, len), Some(data));
    }
}

#[test]
fn a_plane_of_one_byte_is_told_from_one_that_nearly_is() {
    let blosc = Blosc { compressor: c"lz4", level: 5, shuffle: 1, type_size: 2, block_size: 0 };
    for count in [128, 279, 280, 281, 3000] {
        for changed in [0, 1, count, 2 * count - 11, 2 * count - 10, 2 * count - 1] {
            let mut data = [7, 9].repeat(count);
            data[changed] = 8;
            let frame = by_c_blosc(&blosc, &data);
            assert_eq!(decoded(&frame, data.len()), Some(data), "{changed} of {count}");
        }
    }
}

#[test]
fn snappy_frames_are_read_back() {
    for seed in 0..100 {
        let (_, blosc, data) = case(seed);
        let frame = encoded(&Blosc { compressor: c"snappy", ..blosc }, &data);
        assert!(decoded(&frame, data.len()) == Some(data), "seed {seed}");
    }
}

#[test]
fn ranges_are_decoded_from_the_bytes_that_were_asked_for() {
    let mut shortened = 0;
    for seed in 1000..1600 {
        let (mut random, blosc, data) = case(seed);
        if data.is_empty() {
            continue;
        }
        let frame = by_c_blosc(&blosc, &data);
        let frame = if random.bool() { reordered(&frame) } else { frame };
        let head = &frame[..blosc.head_len(data.len()).unwrap_or(HEADER + 4).min(frame.len())];
        let wanted = some_ranges(&mut random, data.len());
        let range = blosc.encoded_range(head, &wanted).unwrap();
        shortened += usize::from(range.len() < frame.len() / 2);

        let mut output = vec![0xaa; data.len()];
        let excerpt = Excerpt::new(head, range.start, &frame[range.clone()], frame.len());
        assert!(blosc.decode_ranges(excerpt, &wanted, &mut output).unwrap(), "seed {seed}");
        for range in &wanted {
            assert!(output[range.clone()] == data[range.clone()], "seed {seed}, {range:?}");
        }

        let lacking = Excerpt::new(&frame[..HEADER], 0, &frame[..range.end - 1], frame.len());
        assert!(!blosc.decode_ranges(lacking, &wanted, &mut output).unwrap(), "seed {seed}");
        assert!(!blosc.decode_ranges(excerpt, &wanted, &mut output[1..]).unwrap(), "seed {seed}");
        let cut = Excerpt::whole(&frame[..frame.len() - 1]);
        assert!(blosc.decode_ranges(cut, &wanted, &mut output).is_err(), "seed {seed}");
    }
    assert!(shortened > 100, "{shortened}");
}

#[test]
fn damaged_frames_are_refused_or_read_as_by_c_blosc() {
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let blosc = Blosc { level: random.i32(0..=5), ..settings(&mut random) };
        let len = random.usize(1..3000);
        let intact = by_c_blosc(&blosc, &data(&mut random, blosc.type_size, len));
        for _ in 0..20 {
            let mut frame = intact.clone();
            let within = random.choice([HEADER, 40, frame.len()]).unwrap().min(frame.len());
            frame[random.usize(..within)] ^= 1 << random.u8(0..8);
            let stated = number(frame[12..].first_chunk().unwrap()).min(frame.len());
            let expected = ffi::decompress_frame(&frame[..stated], len);
            // LZ4 takes an offset of 0, and then the result depends on what the buffer held.
            let is_lz4 = blosc.compressor.to_bytes().starts_with(b"lz4");
            let found = decoded(&frame, len);
            assert_eq!(found.is_some(), expected.is_some(), "seed {seed}: {blosc:?}");
            assert!(is_lz4 || found == expected, "seed {seed}: {blosc:?}");

            let wanted = some_ranges(&mut random, len);
            let range = blosc.encoded_range(&frame, &wanted);
            assert!(range.is_none_or(|range| range.start < range.end));
            let partial = blosc.decode_ranges(Excerpt::whole(&frame), &wanted, &mut vec![0; len]);
            assert!(found.is_none() || partial.unwrap(), "seed {seed}: {blosc:?}");
        }
    }
}
