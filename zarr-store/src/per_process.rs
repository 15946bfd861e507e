//! State that must not cross a fork.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

/// A value that is made on first use, and made anew in the child of a fork, where its threads are
/// gone and its locks may be held for ever.
#[derive(Debug)]
pub struct PerProcess<T>(ArcSwapOption<(u32, Arc<T>)>);

impl<T> PerProcess<T> {
    /// Nothing is made yet.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(ArcSwapOption::const_empty())
    }

    /// This process's value, if it has been made.
    pub fn get(&self) -> Option<Arc<T>> {
        self.0
            .load()
            .as_ref()
            .filter(|made| made.0 == std::process::id())
            .map(|made| made.1.clone())
    }

    /// This process's value. If threads race to make it, one result is kept.
    pub fn get_or_try_init<E>(&self, make: impl Fn() -> Result<T, E>) -> Result<Arc<T>, E> {
        let process = std::process::id();
        loop {
            let seen = self.0.load();
            if let Some(made) = seen.as_ref().filter(|made| made.0 == process) {
                return Ok(made.1.clone());
            }
            // The parent's value is leaked, since dropping it could wait for its threads.
            std::mem::forget(seen.as_ref().cloned());
            self.0.compare_and_swap(&*seen, Some(Arc::new((process, Arc::new(make()?)))));
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        std::mem::forget(self.0.swap(None).filter(|made| made.0 != std::process::id()));
    }
}
