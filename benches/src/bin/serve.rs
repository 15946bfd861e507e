//! Serves the remote workloads' arrays from memory, 30 ms late, until standard input closes.
//!
//! A line there names an array, of which the bucket `scratch` then gets an empty twin.
//! `serve FOLDER` serves that folder, and answers each line with the round trips since the last.
//! `serve --link` serves empty buckets, and answers each line with the requests since the last. The
//! line `empty` empties them again. Any other has three numbers: a connection's bytes a second, the
//! requests of which one stalls for 5 s, and a seed. 0 is no limit, and no stall.

use std::sync::Arc;
use std::time::Duration;

use benches::job::Work;
use benches::{Result, arrays, workloads};
use conformance::servers::{HttpServer, Tail};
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

fn imitate_links() -> Result<()> {
    let memory = MemoryStore::default();
    let server = distant(memory.clone());
    server.behave(|server| server.lists = true);
    for line in std::io::stdin().lines() {
        match line?.split(' ').collect::<Vec<_>>()[..] {
            ["empty"] => empty(&memory, "")?,
            [rate, one_in, seed] => {
                let (rate, one_in) = (rate.parse()?, one_in.parse()?);
                let tail = Tail { one_in, stall: Duration::from_secs(5), seed: seed.parse()? };
                server.behave(|server| {
                    server.rate = (rate > 0).then_some(rate);
                    server.tail = (one_in > 0).then_some(tail);
                });
            }
            _ => return Err("a line is `empty`, or has three numbers".into()),
        }
        println!("{}", server.take_log().len());
    }
    Ok(())
}

fn empty(memory: &MemoryStore, folder: &str) -> Result<()> {
    for (key, _) in memory.walk(folder)? {
        memory.delete(&key, Condition::Always)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    if let Some(folder) = std::env::args().nth(1) {
        return if folder == "--link" { imitate_links() } else { count_round_trips(&folder) };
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
        empty(&memory, "scratch")?;
        load(&memory, "scratch/twin/zarr.json", &format!("{}/zarr.json", array?))?;
        server.take_log();
        println!("s3://scratch/twin");
    }
    Ok(())
}
