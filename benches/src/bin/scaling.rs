//! Simulates jobs on more cores than the machine has, and prints how they scale.
//!
//! `scaling [WORKERS...] [--memory SIZE] [--only TEXT]` has 16 and 64 workers and the default memory
//! unless it is told otherwise. With `--only` it runs the jobs whose names contain the text.

use benches::Result;
use benches::scaling::clock::Timing;
use benches::scaling::jobs::{self, Bench};
use benches::scaling::{locks, stand_ins};
use zarr_array::{Options, parse_size};

fn main() -> Result<()> {
    let (mut steps, mut memory, mut only) = (Vec::new(), Options::default().memory, String::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--memory" => memory = parse_size(&value()?).ok_or("--memory needs a size")?,
            "--only" => only = value()?,
            number => match number.parse::<usize>() {
                Ok(workers @ 1..) => steps.push(workers),
                _ => return Err(format!("{number:?} is no number of workers").into()),
            },
        }
    }
    if steps.is_empty() {
        steps = vec![16, 64];
    }
    print_jobs(&steps, memory, &only)?;
    print_locks()
}

fn print_jobs(steps: &[usize], memory: u64, only: &str) -> Result<()> {
    let heads = |n| format!(" {n} workers, of linear | Busiest thread, ms | With that added |");
    println!("| Job | 1 worker, ms |{}", String::from_iter(steps.iter().map(heads)));
    println!("|---|--:|{}", "--:|--:|--:|".repeat(steps.len()));
    let values = jobs::values();
    for (name, job) in jobs::ALL.iter().filter(|(name, _)| name.contains(only)) {
        let run = |workers| job(&Bench::new(&values, workers, memory));
        let alone = run(1)?.simulated.as_secs_f64();
        let mut row = format!("| {name} | {:.0} |", alone * 1e3);
        for &workers in steps {
            let Timing { simulated, busiest_thread } = run(workers)?;
            let [of_linear, with_serial] = [simulated, simulated + busiest_thread]
                .map(|time| 100.0 * alone / time.as_secs_f64() / workers as f64);
            let busiest = busiest_thread.as_secs_f64() * 1e3;
            row += &format!(" {of_linear:.0}% | {busiest:.1} | {with_serial:.0}% |");
        }
        println!("{row}");
    }
    Ok(())
}

fn print_locks() -> Result<()> {
    println!(
        "\n| Under a lock | At most, ns | Workers that it feeds with chunks of 8 KiB | Of 1 MiB |"
    );
    println!("|---|--:|--:|--:|");
    for (name, time) in locks::measure()? {
        let [small, large] = [8 << 10, 1 << 20]
            .map(|bytes| f64::from(bytes) / stand_ins::DECODED_A_SECOND / time.as_secs_f64());
        println!("| {name} | {} | {small:.0} | {large:.0} |", time.as_nanos());
    }
    Ok(())
}
