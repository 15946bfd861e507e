//! Lets Ctrl-C cancel the work, so that uploads are aborted and scratch files are removed.

use zarr_array::Monitor;

#[cfg(not(unix))]
pub fn until_interrupted<T>(work: impl FnOnce() -> T) -> T {
    Monitor::default().watch(work)
}

/// After a signal the process ends by it, as a shell expects, and within a second.
#[cfg(unix)]
pub fn until_interrupted<T>(work: impl FnOnce() -> T) -> T {
    use std::time::Duration;

    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;

    let monitor = Monitor::default();
    let (ended, wait_for_end) = std::sync::mpsc::channel::<()>();
    let shared = monitor.clone();
    let Ok(mut signals) =
        Signals::new([SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal)))
    else {
        return work();
    };
    let listener = std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        shared.cancel();
        // The work may be waiting for its input, which no monitor can stop.
        let _ = wait_for_end.recv_timeout(Duration::from_millis(800));
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    let result = monitor.watch(work);
    if monitor.is_cancelled() {
        drop(ended);
        let _ = listener.join();
    }
    result
}

/// Whether the signal is ignored, as it is in a shell's background job.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: `sigaction` is plain data, and with no new action the call only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
