//! The fuzz targets, on seeded mutations of valid inputs.

use conformance::Case;
use fastrand::Rng;
use rstest::rstest;

#[path = "../../../fuzz/src/lib.rs"]
mod targets;

fn seeds(target: &str) -> Vec<Vec<u8>> {
    if target != "metadata" {
        return targets::seeds(target);
    }
    let objects = Case::golden().unwrap().into_iter().filter_map(|case| case.objects()).flatten();
    let documents = objects.filter(|(key, _)| key == "zarr.json" || key == ".zarray");
    documents.map(|(_, text)| zarr_array::Json::parse(&text).unwrap().to_string().into()).collect()
}

fn mutate(rng: &mut Rng, input: &mut Vec<u8>) {
    let extremes: [&[u8]; 8] =
        [b"0", b"-1", b"18446744073709551615", b"4294967296", b"null", b"[]", &[0xff; 8], &[0; 8]];
    let at = rng.usize(..=input.len());
    let digit = (at..input.len()).find(|&at| input[at].is_ascii_digit()).unwrap_or(at);
    let extreme = extremes[rng.usize(..8)];
    match rng.u8(..8) {
        0 => input.truncate(at),
        1 | 2 => drop(input.splice(at..input.len().min(at + 1), [rng.u8(..)])),
        3 => drop(input.splice(at..input.len().min(at + extreme.len()), extreme.iter().copied())),
        4 => drop(input.splice(digit..input.len().min(digit + 1), [rng.u8(b'0'..=b'9')])),
        _ => drop(input.splice(digit..input.len().min(digit + 1), extreme.iter().copied())),
    }
}

#[rstest]
#[case("metadata", targets::metadata)]
#[case("shard_index", targets::shard_index)]
#[case("codec_chain", targets::codec_chain)]
#[case("tiff", targets::tiff)]
#[case("selection", targets::selection)]
#[case("zip", targets::zip)]
#[case("netcdf", targets::netcdf)]
#[case("npy", targets::npy)]
#[case("words", targets::words)]
fn mutated_inputs_break_no_target(#[case] name: &str, #[case] target: fn(&[u8])) {
    let (seeds, mut rng) = (seeds(name), Rng::with_seed(1));
    // Whole files are far longer than the other inputs.
    for _ in 0..if name == "netcdf" { 800 } else { 3000 } {
        let mut input = seeds[rng.usize(..seeds.len())].clone();
        (0..rng.u8(1..=2)).for_each(|_| mutate(&mut rng, &mut input));
        assert!(
            std::panic::catch_unwind(|| target(&input)).is_ok(),
            "on b\"{}\"",
            input.escape_ascii()
        );
    }
}

#[test]
#[ignore = "writes the starting corpus for cargo-fuzz"]
fn write_fuzz_corpus() {
    for target in [
        "metadata",
        "shard_index",
        "codec_chain",
        "tiff",
        "selection",
        "zip",
        "netcdf",
        "npy",
        "words",
    ] {
        let folder =
            std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/corpus").join(target);
        std::fs::create_dir_all(&folder).unwrap();
        let seeds = seeds(target);
        assert!(!seeds.is_empty());
        seeds.iter().enumerate().for_each(|(nth, seed)| {
            std::fs::write(folder.join(format!("seed-{nth}")), seed).unwrap()
        });
    }
}
