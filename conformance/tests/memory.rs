//! Peak memory, with each step in a process of its own. That process is this program again.

use std::process::Command;

use conformance::servers::{S3_ENDPOINT, fresh_s3_url, s3_server};
use libtest_mimic::{Arguments, Failed, Trial};
use zarr_array::{Array, ArrayBuilder, DataType, Location, StreamOptions, s};
use zarr_image::ImageOptions;
use zarr_tools::{CopyOptions, CopyPlan};

const STEP: &str = "ZARRKIT_TEST_STEP";
const MIB: u64 = 1 << 20;
const BOUND: u64 = 128 * MIB;

fn main() {
    if let Ok(step) = std::env::var(STEP) {
        let [name, size, root] = step.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{STEP} is {step:?}")
        };
        let options = if root.starts_with("s3:") { s3_server() } else { Default::default() };
        run_step(name, size.parse().unwrap(), &Location::open(root, &options).unwrap());
        return println!("{}", status("VmHWM"));
    }
    let shard = ["stream", "patch", "verify", "reshard", "copy"].as_slice();
    let sparse = ["sparse", "rechunk", "diff"].as_slice();
    let mut trials = vec![
        on_disk("a_shard_of_205_mib", shard, 205),
        on_disk("a_shard_of_2_gib", shard, 2048).with_ignored_flag(true),
        on_disk("a_sparse_array_of_1e13", sparse, 10_u64.pow(13)),
        on_disk("a_sparse_array_of_1e14", sparse, 10_u64.pow(14)),
        on_disk("an_image_of_192_mib", &["frames", "pyramid"], 192),
        on_disk("idle_threads", &["idle"], 32),
    ];
    for size in [205, 2048] {
        let check = move || stays_within_the_bound(shard, size, &fresh_s3_url());
        let trial = Trial::test(format!("s3::a_shard_of_{size}_mib"), check);
        trials.push(trial.with_ignored_flag(std::env::var_os(S3_ENDPOINT).is_none() || size > 205));
    }
    if !cfg!(target_os = "linux") {
        trials = trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect();
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn on_disk(name: &str, steps: &'static [&str], size: u64) -> Trial {
    Trial::test(name, move || {
        let folder = tempfile::tempdir()?;
        stays_within_the_bound(steps, size, &folder.path().to_string_lossy())
    })
}

fn stays_within_the_bound(steps: &[&str], size: u64, root: &str) -> Result<(), Failed> {
    for step in steps {
        let mut child = Command::new(std::env::current_exe()?);
        let output = child.env(STEP, format!("{step} {size} {root}")).output()?;
        if !output.status.success() {
            return Err(format!("{step}: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        let peak: u64 = String::from_utf8(output.stdout)?.trim().parse()?;
        if peak >= BOUND {
            return Err(format!("{step} took {} MiB", peak / MIB).into());
        }
        println!("{step} at {size}: {} MiB", peak / MIB);
    }
    Ok(())
}

/// A size that Linux keeps for this process, in bytes.
fn status(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
}

fn copy(source: &Location, target: &Location, layout: impl Fn(ArrayBuilder) -> ArrayBuilder) {
    let mut plan = CopyPlan::new(source, target, &CopyOptions::default()).unwrap();
    plan.lay_out(|_, builder| layout(builder)).unwrap();
    plan.run().unwrap();
}

/// The value of every cell of a frame, and never the fill value.
fn shade(frame: u64) -> u8 {
    (frame % 250) as u8 + 1
}

fn run_step(name: &str, size: u64, root: &Location) {
    let first = root.join("first").unwrap();
    let second = root.join("second").unwrap();
    let check_frames = |location: Location| {
        let array = Array::open(location).unwrap();
        assert_eq!(array.read::<Vec<u8>>(s![100, 6..9]).unwrap(), [shade(100), 255, shade(100)]);
        for frame in (0..size).step_by(17) {
            assert_eq!(array.read::<u8>(s![frame, -1]).unwrap(), shade(frame));
        }
    };
    match name {
        "stream" => {
            let builder = Array::builder([0, MIB], DataType::UInt8).compressors([]);
            let array = builder.chunks([1, MIB]).shards([size, MIB]).create(first).unwrap();
            let mut stream = array.stream(0).unwrap();
            (0..size).for_each(|frame| stream.push(vec![shade(frame); MIB as usize]).unwrap());
            stream.finish().unwrap();
        }
        "frames" => {
            let builder = Array::builder([0, 4, 512, 512], DataType::UInt32).compressors([]);
            let array = builder.chunks([1, 1, 512, 512]).create(first).unwrap();
            let mut options = StreamOptions::default();
            options.frame_ndim = Some(2);
            let mut stream = array.stream_with(&options).unwrap();
            let frame = vec![9_u32; 512 * 512];
            (0..size).for_each(|_| stream.push(&frame).unwrap());
            stream.finish().unwrap();
        }
        "pyramid" => {
            let mut options = ImageOptions::default();
            options.axes = Some("tcyx".into());
            options.method = Some(zarr_image::Method::Nearest);
            let second = second.with_options(|options| options.memory = 64 * MIB);
            zarr_image::pyramid(&first, &second, &options).unwrap();
            let last = Array::open(second.join("1").unwrap()).unwrap();
            assert_eq!(last.read::<u32>(s![-1, -1, -1, -1]).unwrap(), 9);
        }
        "patch" => {
            Array::open(first.clone()).unwrap().write(s![100, 7], 255_u8).unwrap();
            check_frames(first);
        }
        "verify" => assert!(zarr_tools::verify(&first).unwrap().is_empty()),
        "reshard" => {
            copy(&first, &second, |builder| builder.shards([size * 3 / 4, MIB]));
            check_frames(second);
        }
        "copy" => {
            copy(&first, &root.join("third").unwrap(), |builder| builder);
            check_frames(root.join("third").unwrap());
        }
        "sparse" => {
            let array = Array::builder([size], DataType::UInt8).chunks([500]).create(first);
            array.unwrap().write(s![size / 3], 9_u8).unwrap();
        }
        "rechunk" => {
            copy(&first, &second, |builder| builder.chunks([77]));
            assert_eq!(Array::open(second).unwrap().read::<u8>(s![size / 3]).unwrap(), 9);
        }
        "diff" => {
            assert_eq!(zarr_tools::diff(&first, &second).unwrap(), []);
            Array::open(second.clone()).unwrap().write(s![size - 1], 1_u8).unwrap();
            assert_eq!(zarr_tools::diff(&first, &second).unwrap().len(), 1);
        }
        "idle" => idle_threads_keep_little(size, first),
        _ => panic!("there is no step {name:?}"),
    }
}

/// Threads take turns to change a large chunk, and all stay alive.
fn idle_threads_keep_little(threads: u64, location: Location) {
    let array = Array::builder([40 * MIB], DataType::UInt8).chunks([40 * MIB]).create(location);
    let array = array.unwrap();
    let before = status("VmRSS");
    for thread in 0..threads {
        let (done, is_done) = std::sync::mpsc::channel();
        let array = array.clone();
        std::thread::spawn(move || {
            array.write(s![thread], 1_u8).unwrap();
            done.send(array.read::<u8>(s![thread]).unwrap()).unwrap();
            loop {
                std::thread::park();
            }
        });
        assert_eq!(is_done.recv(), Ok(1));
    }
    let kept = status("VmRSS").saturating_sub(before);
    assert!(kept <= threads * 8 * MIB, "{threads} threads keep {} MiB", kept / MIB);
}
