//! State that must not cross a fork.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arc_swap::ArcSwapOption;

/// A value that is made on first use, and made anew in the child of a fork, where its threads are
/// gone and its locks may be held for ever.
#[derive(Debug)]
pub struct PerProcess<T>(ArcSwapOption<Slot<T>>);

#[derive(Debug)]
struct Slot<T> {
    process: u32,
    value: OnceLock<Arc<T>>,
    making: Mutex<()>,
}

impl<T> PerProcess<T> {
    /// Nothing is made yet.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(ArcSwapOption::const_empty())
    }

    /// This process's value, which starts as the default.
    pub fn get_or_default(&self) -> Arc<T>
    where
        T: Default,
    {
        let Ok(value) = self.get_or_try_init(|| Ok::<_, std::convert::Infallible>(T::default()));
        value
    }

    /// This process's value. Only one is ever made, since a spare runtime could not be dropped
    /// from async code.
    pub fn get_or_try_init<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let process = this_process();
        loop {
            let seen = self.0.load();
            if let Some(slot) = seen.as_ref().filter(|slot| slot.process == process) {
                return slot.get_or_try_init(make);
            }
            // The parent's value is leaked, since dropping it could wait for its threads.
            std::mem::forget(seen.as_ref().cloned());
            let empty = Slot { process, value: OnceLock::new(), making: Mutex::new(()) };
            self.0.compare_and_swap(&*seen, Some(Arc::new(empty)));
        }
    }
}

impl<T> Slot<T> {
    fn get_or_try_init<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let is_unmade = self.value.get().is_none();
        let _turn = is_unmade.then(|| self.making.lock().unwrap_or_else(PoisonError::into_inner));
        match self.value.get() {
            Some(value) => Ok(value.clone()),
            None => make().map(|value| self.value.get_or_init(|| Arc::new(value)).clone()),
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        std::mem::forget(self.0.swap(None).filter(|slot| slot.process != this_process()));
    }
}

/// How many forks lead to this process. Asking for its id would cost a system call on each read.
fn this_process() -> u32 {
    static FORKS: AtomicU32 = AtomicU32::new(0);
    #[cfg(unix)]
    #[allow(unsafe_code)]
    {
        // Not a `Once`, which a fork could leave locked. To count each fork twice does no harm.
        static IS_COUNTING: std::sync::atomic::AtomicBool =
            std::sync::atomic::AtomicBool::new(false);
        extern "C" fn count() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        if !IS_COUNTING.load(Ordering::Acquire) {
            // SAFETY: the handler only changes an atomic, which is allowed just after a fork.
            let status = unsafe { libc::pthread_atfork(None, None, Some(count)) };
            IS_COUNTING.store(status == 0, Ordering::Release);
        }
    }
    FORKS.load(Ordering::Relaxed)
}
