//! A folder in a store, with options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use pyo3::prelude::*;
use zarr_array::store::{Credentials, LocalStore, Store, StoreOptions};
use zarr_array::{ChunkCache, InnerOrder, Threads, ZarrFormat, parse_size, raw};

use crate::error::Result;
use crate::python_store::PythonStore;
use crate::watch::{abandonable, watched};

#[pyclass(frozen, module = "zarrkit._native")]
pub struct Location(pub zarr_array::Location);

/// See `Access` in `_address.py`.
#[derive(FromPyObject)]
struct Access {
    settings: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    anonymous: bool,
    durable: bool,
    no_sync: bool,
    forbidden_is_missing: bool,
    retries: Option<u32>,
    retry_for: Option<f64>,
    credentials: Option<Py<PyAny>>,
}

/// Calls a `Renewal` of `_address.py`.
fn renew(renewal: &Py<PyAny>) -> std::io::Result<Credentials> {
    let answer = Python::try_attach(|py| renewal.call0(py)?.extract(py));
    let answer: PyResult<(String, String, Option<String>, u32)> =
        answer.ok_or_else(|| std::io::Error::other("Python has ended"))?;
    let (key_id, secret, session_token, seconds) =
        answer.map_err(|error| std::io::Error::other(error.to_string()))?;
    let mut credentials = Credentials::new(key_id, secret);
    credentials.session_token = session_token;
    credentials.renew_at = Some(SystemTime::now() + Duration::from_secs(seconds.into()));
    Ok(credentials)
}

impl Access {
    fn into_options(self) -> Result<StoreOptions> {
        let mut options = StoreOptions::default();
        options.settings = self.settings;
        options.headers = self.headers;
        options.anonymous = self.anonymous;
        options.durable = self.durable;
        options.no_sync = self.no_sync;
        options.forbidden_is_missing = self.forbidden_is_missing;
        options.retries = self.retries.unwrap_or(options.retries);
        options.credentials =
            self.credentials.map(|renewal| Arc::new(move || renew(&renewal)) as _);
        if let Some(seconds) = self.retry_for {
            options.retry_for = Duration::try_from_secs_f64(seconds)
                .map_err(|_| "retry_for is not a number of seconds from 0 up")?;
        }
        Ok(options)
    }
}

/// A file's header or an archive's directory is read on opening, which on a server can take long,
/// as it can for all files of a pattern.
fn opening<T: Send + 'static>(
    py: Python,
    address: PathBuf,
    access: Access,
    open: impl FnOnce(&Path, &StoreOptions) -> zarr_array::Result<T> + Send + 'static,
) -> Result<T> {
    let options = access.into_options()?;
    let text = address.to_string_lossy();
    let is_slow = text.contains("://") || text.contains(['*', '?', '[']);
    let open = move || open(&address, &options);
    Ok(if is_slow { abandonable(py, open)? } else { py.detach(open)? })
}

#[pymethods]
impl Location {
    /// Joined files take their options from `like`.
    #[new]
    #[pyo3(signature = (address, access, like = None))]
    fn new(py: Python, address: PathBuf, access: Access, like: Option<&Self>) -> Result<Self> {
        let options = like.map(|like| like.0.options().clone()).unwrap_or_default();
        let open = move |address: &Path, access: &StoreOptions| {
            let found = zarr_netcdf::open_with(address, access, &options)?;
            // Callers with other options may share the location, and each sets its own with `at`.
            Ok(found.with_options(|own| *own = Default::default()))
        };
        opening(py, address, access, open).map(Self)
    }

    #[staticmethod]
    fn many(py: Python, paths: Vec<PathBuf>, access: Access, like: &Self) -> Result<Self> {
        let (access, options) = (access.into_options()?, like.0.options().clone());
        Ok(Self(abandonable(py, move || zarr_netcdf::open_many(&paths, &access, &options))?))
    }

    /// `None` unless it is in joined files.
    fn digest(&self) -> Option<u64> {
        zarr_netcdf::digest(&self.0)
    }

    /// A file on a server, whatever its name.
    #[staticmethod]
    fn file(py: Python, address: PathBuf, access: Access) -> Result<Option<Self>> {
        Ok(opening(py, address, access, |address, options| {
            zarr_netcdf::open_file(address, options)
        })?
        .map(Self))
    }

    #[staticmethod]
    fn check_not_in_file(py: Python, address: PathBuf, access: Access) -> Result<()> {
        opening(py, address, access, |address, options| {
            zarr_netcdf::check_not_in_file(address, options)
        })
    }

    /// False if it is in a file that has changed.
    fn is_current(&self, py: Python) -> Result<bool> {
        let location = self.0.clone();
        match zarr_netcdf::is_in_file(&location) {
            true => abandonable(py, move || zarr_netcdf::is_current(&location)),
            false => Ok(true),
        }
    }

    #[staticmethod]
    fn reaches_two_servers(first: PathBuf, second: PathBuf, access: Access) -> Result<bool> {
        Ok(access.into_options()?.reach_two_servers(&first, &second))
    }

    /// A local folder, whatever its name looks like.
    #[staticmethod]
    fn folder(path: PathBuf) -> Self {
        Self(zarr_array::Location::new(LocalStore::new(path)))
    }

    #[staticmethod]
    #[pyo3(signature = (bridge, identity, max_requests, is_transaction, folder = None))]
    fn bridged(
        bridge: Py<PyAny>,
        identity: usize,
        max_requests: usize,
        is_transaction: bool,
        folder: Option<PathBuf>,
    ) -> Self {
        let folder_address = folder.and_then(|folder| LocalStore::new(folder).address());
        let store = PythonStore { bridge, identity, folder_address, is_transaction };
        Self(zarr_array::Location::new(store).with_options(|options| {
            options.network.initial_requests = Some(max_requests);
            options.network.max_requests = max_requests;
            // The store decides how to split a request.
            options.network.max_request_size = u64::MAX;
        }))
    }

    fn as_root(&self) -> Self {
        Self(self.0.clone().into_root())
    }

    fn default_format(&self, py: Python) -> Result<u8> {
        let format = watched(py, || raw::default_format(&self.0))?;
        Ok(if format == ZarrFormat::V2 { 2 } else { 3 })
    }

    #[pyo3(signature = (path, *, write_empty_chunks = false, read_missing_chunks = true, single_writer = false, exact_bytes = true, threads = 0, inner_order = "morton", use_consolidated = None, conflict_timeout = None, cache_size = None, max_requests = None, max_bytes = None, max_upload_bytes = None, max_request_size = None))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn at(
        &self,
        path: &str,
        write_empty_chunks: bool,
        read_missing_chunks: bool,
        single_writer: bool,
        exact_bytes: bool,
        threads: usize,
        inner_order: &str,
        use_consolidated: Option<bool>,
        conflict_timeout: Option<f64>,
        cache_size: Option<Bound<PyAny>>,
        max_requests: Option<Bound<PyAny>>,
        max_bytes: Option<Bound<PyAny>>,
        max_upload_bytes: Option<Bound<PyAny>>,
        max_request_size: Option<Bound<PyAny>>,
    ) -> Result<Self> {
        let mut network = self.0.options().network;
        if let Some(count) = max_requests {
            let count = count.extract().ok().filter(|count| *count > 0);
            network.max_requests = count.ok_or("max_requests is not a whole number from 1 up")?;
        }
        for (name, given, limit) in [
            ("max_bytes", max_bytes, &mut network.max_bytes),
            ("max_upload_bytes", max_upload_bytes, &mut network.max_upload_bytes),
            ("max_request_size", max_request_size, &mut network.max_request_size),
        ] {
            let Some(given) = given else { continue };
            let problem =
                format!(r#"{name} is not a number of bytes from 1 up or a size such as "512MiB""#);
            *limit = bytes_in(&given).filter(|bytes| *bytes > 0).ok_or(problem.as_str())?;
        }
        let chunk_cache = cache_size.map(|size| cache_of(&size)).transpose()?;
        let conflict_timeout = conflict_timeout.map(Duration::try_from_secs_f64).transpose();
        let conflict_timeout = conflict_timeout
            .map_err(|_| "conflict_timeout is not a number of seconds from 0 up")?;
        let inner_order = match inner_order {
            "morton" => InnerOrder::Morton,
            "lexicographic" | "unordered" => InnerOrder::Lexicographic,
            "colexicographic" => InnerOrder::Colexicographic,
            _ => return Err(
                "inner_order is not one of morton, lexicographic, colexicographic and unordered"
                    .into(),
            ),
        };
        Ok(Self(self.0.join(path)?.with_options(|options| {
            options.write_empty_chunks = write_empty_chunks;
            options.require_chunks = !read_missing_chunks;
            options.single_writer = single_writer;
            options.exact_bytes = exact_bytes;
            options.inner_order = inner_order;
            options.use_consolidated = use_consolidated;
            options.conflict_timeout = conflict_timeout.unwrap_or(options.conflict_timeout);
            options.threads = pool(threads);
            options.network = network;
            options.chunk_cache = chunk_cache.unwrap_or_default();
        })))
    }
}

/// Arrays that ask for the same number of threads share them.
fn pool(count: usize) -> Threads {
    // It is locked only under the GIL, so never during a fork.
    static POOLS: Mutex<BTreeMap<usize, Threads>> = Mutex::new(BTreeMap::new());
    POOLS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(count)
        .or_insert_with(|| Threads::new(count))
        .clone()
}

/// A number of bytes, or text such as "512MiB".
fn bytes_in(size: &Bound<PyAny>) -> Option<u64> {
    size.extract().ok().or_else(|| parse_size(size.extract().ok()?))
}

/// Arrays that ask for the same size share a cache, so one that is unpickled anew finds its chunks.
fn cache_of(size: &Bound<PyAny>) -> Result<ChunkCache> {
    let bytes = bytes_in(size).and_then(|bytes| bytes.try_into().ok());
    let bytes = bytes.ok_or(r#"cache_size is not a number of bytes or a size such as "512MiB""#)?;
    // It is locked only under the GIL, so never during a fork.
    static CACHES: Mutex<BTreeMap<usize, ChunkCache>> = Mutex::new(BTreeMap::new());
    let mut caches = CACHES.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(caches.entry(bytes).or_insert_with(|| ChunkCache::new(bytes)).clone())
}
