//! Serves the remote workloads' arrays from memory, 30 ms late, until standard input closes.
//!
//! A line there names an array, of which the bucket `scratch` then gets an empty twin.
//! `serve FOLDER` serves that folder, and answers each line with the round trips since the last.

use std::sync::Arc;
use std::time::Duration;

use benches::job::Work;
use benches::{Result, arrays, workloads};
use conformance::servers::HttpServer;
use zarr_array::store::{Condition, Listable, LocalStore, MemoryStore, Store, Writable};

fn load(memory: &MemoryStore, key: &str, file: &str) -> Result<()> {
    Ok(memory.put(key, &[&std::fs::read(arrays::folder().join(file))?], Condition::Always)?)
}

fn distant(store: impl Store) -> HttpServer {
    let server = HttpServer::serve(Arc::new(store));
    server.behave(|server| server.delay = Duration::from_millis(30));
    println!("{}", server.url());
    server
}

fn count_round_trips(folder: &str) -> Result<()> {
    let server = distant(LocalStore::new(folder));
    server.behave(|server| server.lists = true);
    for line in std::io::stdin().lines() {
        line?;
        println!("{}", server.take_log().iter().map(|request| request.depth).max().unwrap_or(0));
    }
    Ok(())
}

fn main() -> Result<()> {
    if let Some(folder) = std::env::args().nth(1) {
        return count_round_trips(&folder);
    }
    let disk = LocalStore::new(arrays::folder());
    let memory = MemoryStore::default();
    for workload in workloads::all() {
        if workload.remote && !matches!(workload.work, Work::Write) {
            for (key, _) in disk.walk(&workload.array)? {
                load(&memory, &key, &key)?;
            }
        }
    }
    let server = distant(memory.clone());
    for array in std::io::stdin().lines() {
        for (key, _) in memory.walk("scratch")? {
            memory.delete(&key, Condition::Always)?;
        }
        load(&memory, "scratch/twin/zarr.json", &format!("{}/zarr.json", array?))?;
        server.take_log();
        println!("s3://scratch/twin");
    }
    Ok(())
}
