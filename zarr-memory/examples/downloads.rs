//! Lets a large job and a small one download side by side, with 8 MiB under way at most.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use zarr_memory::{Budget, Share};

const MIB: u64 = 1 << 20;

fn main() {
    let budget = Budget::new(8 * MIB);
    let (held, most, start) = (AtomicU64::new(0), AtomicU64::new(0), Instant::now());
    let download = |job: &Share| {
        let _permit = pollster::block_on(job.take(MIB));
        most.fetch_max(held.fetch_add(1, SeqCst) + 1, SeqCst);
        // This stands for a request.
        std::thread::sleep(Duration::from_millis(10));
        held.fetch_sub(1, SeqCst);
    };
    let run = |name: &str, chunks: usize| {
        let job = budget.clone().share();
        std::thread::scope(|scope| (0..chunks).for_each(|_| drop(scope.spawn(|| download(&job)))));
        println!("the {name} job has its {chunks} chunks after {:.0?}", start.elapsed());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| run("large", 100));
        run("small", 4);
    });
    println!("at most {} MiB were under way", most.into_inner());
}
