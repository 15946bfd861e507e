//! A progress bar on standard error, for work that takes a while and only on a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use zarr_array::tools::Progress;

const PATIENCE: Duration = Duration::from_millis(400);

pub fn with_progress<T>(work: impl FnOnce(Progress) -> T) -> T {
    let style = ProgressStyle::with_template(
        "{wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, {eta} left",
    );
    // indicatif draws nothing unless standard error is a terminal.
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let start = Instant::now();
    let result = work(&|done, total| {
        if start.elapsed() > PATIENCE {
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
    });
    bar.finish_and_clear();
    result
}
