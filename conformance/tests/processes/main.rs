//! Real processes on one array. Each child is this program again, running the test that made it.

mod clouds;
mod growth;
mod kills;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use conformance::servers::{Cloud, S3_ENDPOINT, fresh_s3_url, s3_server};
use zarr_array::store::{CountingStore, Disk, LocalStore};
use zarr_array::{Array, ArrayBuilder, ChunkCache, CodecSpec, DataType, Location, s};

const ROLE: &str = "ZARRKIT_TEST_CHILD";
const READY: &str = "child is ready";

fn locate(path: &str) -> Location {
    let options = match path.split_once("://") {
        Some(("s3", _)) => s3_server(),
        Some(("az", _)) => Cloud::Azure.options(),
        Some(("gs", _)) => Cloud::Google.options(),
        _ => Default::default(),
    };
    Location::open(path, &options).unwrap()
}

/// In a child, does `work` on the array with the child's number and exits. In the test, nothing.
fn as_child(work: impl FnOnce(Array, u32)) {
    let Ok(role) = std::env::var(ROLE) else { return };
    let (number, path) = role.split_once(' ').unwrap();
    let array = Array::open(locate(path)).unwrap();
    println!("{READY}");
    std::io::stdin().lines().next();
    work(array, number.parse().unwrap());
    std::process::exit(0);
}

/// A child that is killed if the test ends first.
struct Running(Child);

impl Running {
    /// Waits until the child has opened the array. It then waits for [`go`](Self::go).
    fn start(command: &mut Command) -> Self {
        let mut child = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(child.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with(READY)), "the child ended early");
        child
    }

    fn again(test: &str, number: u32, path: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        Self::start(
            command
                .args([test, "--exact", "--include-ignored", "--nocapture"])
                .env(ROLE, format!("{number} {path}")),
        )
    }

    fn go(mut self) -> Self {
        self.0.stdin.take().unwrap().write_all(b"\n").unwrap();
        self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn run_together(children: Vec<Running>) {
    for mut child in Vec::from_iter(children.into_iter().map(Running::go)) {
        assert!(child.0.wait().unwrap().success());
    }
}

fn text(folder: &impl AsRef<Path>) -> &str {
    folder.as_ref().to_str().unwrap()
}

fn one_shard(length: u64, chunk: u64) -> ArrayBuilder {
    Array::builder([length], DataType::UInt32).chunks([chunk]).shards([length])
}

/// Four writers take turns along the array, so they share inner chunks too.
fn write_every_fourth(array: Array, writer: u32) {
    (writer..array.shape()[0] as u32)
        .step_by(4)
        .for_each(|at| array.write(s![at], at + 1).unwrap());
}

fn assert_none_lost(path: &str, updates: u32, children: impl FnOnce() -> Vec<Running>) {
    let array = one_shard(updates.into(), 10).create(locate(path)).unwrap();
    run_together(children());
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), Vec::from_iter(1..=updates));
}

#[test]
fn four_writers_lose_none_of_1000_updates() {
    as_child(write_every_fourth);
    let folder = tempfile::tempdir().unwrap();
    let child =
        |writer| Running::again("four_writers_lose_none_of_1000_updates", writer, text(&folder));
    assert_none_lost(text(&folder), 1000, || (0..4).map(child).collect());
}

#[test]
#[ignore = "needs PYTHON, an interpreter with tensorstore"]
fn none_are_lost_beside_tensorstore() {
    as_child(write_every_fourth);
    let folder = tempfile::tempdir().unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/tensorstore_writer.py");
    let python = std::env::var_os("PYTHON").expect("PYTHON is not set");
    let theirs = || Running::start(Command::new(python).arg(script).args([text(&folder), "3"]));
    let ours = |writer| Running::again("none_are_lost_beside_tensorstore", writer, text(&folder));
    assert_none_lost(text(&folder), 1000, || (0..3).map(ours).chain([theirs()]).collect());
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn four_writers_lose_none_of_200_updates_on_s3() {
    as_child(write_every_fourth);
    assert!(std::env::var_os(S3_ENDPOINT).is_some());
    let url = fresh_s3_url();
    assert_none_lost(&url, 200, || {
        (0..4)
            .map(|writer| {
                Running::again("four_writers_lose_none_of_200_updates_on_s3", writer, &url)
            })
            .collect()
    });
}

#[test]
fn none_of_20000_reads_beside_a_writer_is_wrong() {
    // Emptying the first chunk moves all the others within the shard.
    as_child(|array, _| {
        (1..1_000_000_u32)
            .for_each(|turn| array.write(s![..16], if turn % 2 == 0 { 0 } else { turn }).unwrap())
    });
    let folder = tempfile::tempdir().unwrap();
    let array = one_shard(64, 8).compressors([]).create(folder.path()).unwrap();
    array.write(s![16..], Vec::from_iter(16..64_u32)).unwrap();
    let _writer =
        Running::again("none_of_20000_reads_beside_a_writer_is_wrong", 0, text(&folder)).go();

    let mut versions = std::collections::HashSet::new();
    for nth in 0..200_000 {
        let values: Vec<u32> = array.read(s![[0, 15, 24, 63]]).unwrap();
        assert_eq!(values, [values[0], values[0], 24, 63]);
        versions.insert(values[0]);
        if nth >= 20_000 && versions.len() > 50 {
            return;
        }
    }
    panic!("the writer was hardly seen");
}

/// Long enough to be cached, and with a checksum alone, so that all its versions have one length.
const CACHED: u64 = 4096;

fn write_own_number(array: Array, number: u32) {
    array.write(s![..CACHED - 1], number).unwrap();
}

fn assert_never_stale(test: &str, path: &str) {
    for (name, is_sharded) in [("plain", false), ("sharded", true)] {
        let path = &format!("{path}/{name}");
        let builder = Array::builder([CACHED], DataType::UInt32).chunks([CACHED]);
        let builder = builder.compressors([CodecSpec::new("crc32c")]);
        let builder = if is_sharded { builder.shards([CACHED]) } else { builder };
        builder.create(locate(path)).unwrap();
        let store = CountingStore::new(locate(path).store().clone());
        let array =
            Array::open(Location::new(store.clone()).join(locate(path).path()).unwrap()).unwrap();
        // 0 is the fill value, so that writer deletes the object.
        for number in [1, 2, 1, 0, 3, 4, 5] {
            run_together(vec![Running::again(test, number, path)]);
            // A file is cached only once its clock has ticked.
            for pause in [0, 100] {
                std::thread::sleep(Duration::from_millis(pause));
                assert_eq!(array.read::<u32>(s![7]).unwrap(), number);
            }
            store.take_counts();
            assert_eq!(array.read::<u32>(s![8]).unwrap(), number);
            // S3's times are whole seconds, so the document may be read again, but no chunk.
            let most = if path.starts_with("s3:") { 1000 } else { 0 };
            assert!(store.take_counts().bytes_read <= most, "it was not cached");
        }
    }
}

#[test]
fn the_cache_is_never_stale_after_another_process_wrote() {
    as_child(write_own_number);
    let folder = tempfile::tempdir().unwrap();
    assert_never_stale("the_cache_is_never_stale_after_another_process_wrote", text(&folder));
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn the_cache_is_never_stale_on_s3() {
    as_child(write_own_number);
    assert!(std::env::var_os(S3_ENDPOINT).is_some());
    assert_never_stale("the_cache_is_never_stale_on_s3", &fresh_s3_url());
}

#[test]
fn cached_reads_beside_a_writer_never_go_back() {
    as_child(|array, _| {
        for turn in 1..100_000_u32 {
            write_own_number(array.clone(), turn);
            // Some versions live long enough to be cached, and others do not.
            std::thread::sleep(Duration::from_millis(if turn % 4 == 0 { 60 } else { 0 }));
        }
    });
    let folder = tempfile::tempdir().unwrap();
    let builder = Array::builder([CACHED], DataType::UInt32).chunks([CACHED]);
    let array = builder.compressors([CodecSpec::new("crc32c")]).create(folder.path()).unwrap();
    let uncached =
        locate(text(&folder)).with_options(|options| options.chunk_cache = ChunkCache::new(0));
    let uncached = Array::open(uncached).unwrap();
    let _writer =
        Running::again("cached_reads_beside_a_writer_never_go_back", 0, text(&folder)).go();

    let mut newest = 0;
    while newest < 60 {
        newest = uncached.read(s![0]).unwrap();
        let values: Vec<u32> = array.read(s![[0, 4000]]).unwrap();
        assert!(values[0] >= newest && values[0] == values[1], "{values:?} after {newest}");
    }
}

#[test]
fn a_hundred_kills_tear_nothing() {
    const ROW: usize = 1 << 13;
    as_child(|mut array, _| {
        for turn in 0..100_000_u32 {
            array.write(s![..4], turn + 1).unwrap();
            let rows = array.shape()[0] as u32;
            array.append(0, Vec::from_iter((rows..rows + 3).flat_map(|row| [row; ROW]))).unwrap();
        }
    });
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let builder = Array::builder([4, ROW as u64], DataType::UInt32)
        .chunks([1, ROW as u64 / 2])
        .shards([4, ROW as u64]);
    let mut array = builder.compressors([]).create(folder.path()).unwrap();
    let (mut interrupted, mut appended) = (0, 0);
    let mut longest = 30_000;
    for _ in 0..100 {
        let child = Running::again("a_hundred_kills_tear_nothing", 0, text(&folder)).go();
        std::thread::sleep(Duration::from_micros(rng.u64(..longest)));
        drop(child);
        interrupted += LocalStore::new(&folder).leftover_locks("").unwrap().len();

        array.refresh().unwrap();
        let values: Vec<u32> = array.read(..).unwrap();
        assert!(
            values[..4 * ROW].iter().all(|&value| value == values[0]),
            "the first shard is torn"
        );
        assert!(
            (4..).zip(values.chunks(ROW).skip(4)).all(|(row, values)| values == [row; ROW]),
            "an append is incomplete"
        );
        assert_eq!((array.shape()[0] - 4) % 3, 0);
        appended += array.shape()[0] - 4;
        if appended == 0 {
            // A slow machine needs longer to finish one.
            longest += 10_000;
        }
        array.resize([4, ROW as u64]).unwrap();
    }
    assert!(interrupted > 0 && appended > 0, "no kill met an append");
}

#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn a_write_that_runs_out_of_space_leaves_the_old_object() {
    as_child(|array, _| {
        // A limit on file size fails a write partway, as a full disk does.
        // SAFETY: plain calls with valid arguments.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            assert_eq!(
                libc::setrlimit(
                    libc::RLIMIT_FSIZE,
                    &libc::rlimit { rlim_cur: 1000, rlim_max: 1000 }
                ),
                0
            );
        }
        assert!(
            array.write(s![1..], 2_u32).unwrap_err().to_string().contains(r#"cannot write "c/0""#)
        );
    });
    let folder = tempfile::tempdir().unwrap();
    let array = one_shard(1000, 100).compressors([]).create(folder.path()).unwrap();
    array.write(.., 1_u32).unwrap();
    run_together(vec![Running::again(
        "a_write_that_runs_out_of_space_leaves_the_old_object",
        0,
        text(&folder),
    )]);
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), [1; 1000]);
    assert_eq!(LocalStore::new(&folder).leftover_locks("").unwrap(), [""; 0]);
    array.write(s![1..], 2_u32).unwrap();
}

#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn the_child_of_a_fork_can_go_on() {
    as_child(|array, _| {
        let server = conformance::servers::HttpServer::serve(array.location().store().clone());
        let remote = Array::open(server.url()).unwrap();
        let round_trip = |value: u32| {
            array.write(.., value).unwrap();
            [&array, &remote]
                .iter()
                .all(|array| array.read::<Vec<u32>>(..).unwrap() == [value; 1 << 18])
        };
        assert!(round_trip(1));
        let mut status = -1;
        // SAFETY: using the library after a fork is what is under test. The alarm ends a hang.
        unsafe {
            if libc::fork() == 0 {
                libc::alarm(60);
                libc::_exit(i32::from(!round_trip(2)));
            }
            libc::wait(&mut status);
        }
        assert_eq!(status, 0);
        assert!(round_trip(3));
    });
    let folder = tempfile::tempdir().unwrap();
    one_shard(1 << 18, 1 << 14).create(folder.path()).unwrap();
    run_together(vec![Running::again("the_child_of_a_fork_can_go_on", 0, text(&folder))]);
}
