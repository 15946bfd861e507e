//! A progress bar on standard error, for work that takes a while and only on a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use zarr_array::Monitor;

const PATIENCE: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);

/// Shows what the current monitor counts while `work` runs.
pub fn with_progress<T>(work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template(
        "{wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, {eta} left",
    );
    let bar = &ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let Some(monitor) = Monitor::current().filter(|_| !bar.is_hidden()) else { return work() };
    let (done_before, total_before) = monitor.progress();
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut pause = PATIENCE;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let (done, total) = monitor.progress();
                bar.update(|state| {
                    state.set_len(total - total_before);
                    state.set_pos(done - done_before);
                });
                pause = FRAME;
            }
            bar.finish_and_clear();
        });
        work()
    })
}
