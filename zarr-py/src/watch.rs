//! Runs the engine with the GIL released, and still hears Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use zarr_array::Monitor;

use crate::error::{Failure, Result};

/// The progress callback of the current context. See `_progress.py`.
fn observer(py: Python) -> PyResult<Py<PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let variable = VARIABLE.import(py, "zarrkit._progress", "observer")?;
    Ok(variable.call_method0(intern!(py, "get"))?.unbind())
}

fn report(py: Python, observer: &Py<PyAny>, monitor: &Monitor) -> PyResult<()> {
    if !observer.is_none(py) {
        observer.call1(py, monitor.progress())?;
    }
    Ok(())
}

/// An exception in a signal's handler or in the observer cancels `work`, and is raised from here.
pub fn watched<T: Send, E: Into<Failure> + Send>(
    py: Python,
    work: impl FnOnce() -> std::result::Result<T, E> + Send,
) -> Result<T> {
    let observer = observer(py)?;
    let raised = Arc::new(Mutex::new(None));
    let monitor = Monitor::ticking({
        let (observer, raised) = (observer.clone_ref(py), raised.clone());
        move |monitor| {
            let look =
                |py: Python| py.check_signals().and_then(|()| report(py, &observer, monitor));
            if let Some(Err(error)) = Python::try_attach(look) {
                *raised.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
                monitor.cancel();
            }
        }
    });
    let outcome = py.detach(|| monitor.watch(work));
    if let Some(error) = raised.lock().unwrap_or_else(PoisonError::into_inner).take() {
        return Err(error.into());
    }
    let result = outcome.map_err(E::into)?;
    if monitor.progress().1 > 0 {
        report(py, &observer, &monitor)?;
    }
    Ok(result)
}

/// Runs `work`, which only reads and which no monitor can stop. On Ctrl-C this returns, and the work
/// ends on its own.
pub fn abandonable<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> zarr_array::Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(PyErr::from)?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(outcome) => return Ok(outcome?),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err("the call's thread has failed".into());
                }
            }
        }
    })
}
