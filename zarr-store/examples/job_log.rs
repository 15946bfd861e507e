//! Lets several workers add lines to one log with no lock, and reads its end by range. The same
//! functions work on any store that has conditional writes, such as a bucket.

use std::error::Error;

use zarr_store::{ByteRange, Condition, Listable, LocalStore, Store};

const LOG: &str = "jobs/done.log";

/// Returns how many times another worker came first.
fn append_line(store: &dyn Store, line: &str) -> Result<u32, zarr_store::Error> {
    let mut conflicts = 0;
    loop {
        let old = store.get(LOG, ByteRange::ALL, None)?;
        let condition = match old.as_ref().and_then(|old| old.version.as_ref()) {
            Some(version) => Condition::Unchanged(version),
            None => Condition::Absent,
        };
        let old_bytes = old.as_ref().map_or(&[][..], |old| &old.bytes);
        match store.put(LOG, &[old_bytes, line.as_bytes(), b"\n"], condition) {
            Err(zarr_store::Error::Conflict { .. }) => conflicts += 1,
            outcome => return outcome.map(|()| conflicts),
        }
    }
}

fn work(store: &dyn Store, worker: u32) -> Result<u32, zarr_store::Error> {
    (0..25).map(|job| append_line(store, &format!("worker {worker} did job {job:02}"))).sum()
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::temp_dir().join(format!("job_log-{}", std::process::id()));
    let store = &LocalStore::new(&folder);
    assert!(store.capabilities().conditional_put);

    let conflicts: Result<u32, zarr_store::Error> = std::thread::scope(|scope| {
        let workers = [0, 1, 2, 3].map(|worker| scope.spawn(move || work(store, worker)));
        workers.into_iter().map(|worker| worker.join().expect("no worker panics")).sum()
    });
    println!("{} writes had to be repeated", conflicts?);

    let line_len = "worker 0 did job 00\n".len() as u64;
    assert_eq!(store.walk("jobs")?, [(LOG.to_owned(), 100 * line_len)]);
    let end = store.get(LOG, ByteRange::Suffix(line_len), None)?.ok_or("the log is gone")?;
    print!("last: {}", str::from_utf8(&end.bytes)?);
    assert!(end.bytes.ends_with(b"job 24\n"));
    Ok(std::fs::remove_dir_all(folder)?)
}
