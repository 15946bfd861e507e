//! Serves the remote workloads' arrays from memory, 30 ms late, until standard input closes.

use std::sync::Arc;
use std::time::Duration;

use benches::{Result, arrays, workloads};
use conformance::servers::HttpServer;
use zarr_array::store::{Condition, LocalStore, MemoryStore, Store};

fn main() -> Result<()> {
    let (disk, memory) = (LocalStore::new(arrays::folder()), MemoryStore::default());
    for workload in workloads::all().iter().filter(|workload| workload.remote) {
        for (key, _) in disk.walk(workload.array)? {
            memory.put(&key, &[&std::fs::read(arrays::folder().join(&key))?], Condition::Always)?;
        }
    }
    let server = HttpServer::serve(Arc::new(memory));
    server.behave(|server| server.delay = Duration::from_millis(30));
    println!("{}", server.url());
    std::io::stdin().lines().next();
    Ok(())
}
