//! Which files a list of references may name, and what their servers are sent.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use zarr_array::Network;
use zarr_array::store::{self, Error, Result, Store, StoreOptions, join, local_path, split_name};

use crate::file::File;
use crate::merge::lock;

/// The settings that say where a service is, and hold no secret.
const PUBLIC_SETTINGS: [&str; 6] = [
    "allow_http",
    "ca_bundle",
    "endpoint",
    "endpoint_url",
    "region",
    "virtual_hosted_style_request",
];

#[derive(Debug)]
pub(super) struct Targets {
    all: Vec<Target>,
    /// By their roots, so that the files of one server share a client.
    stores: Mutex<HashMap<PathBuf, Arc<dyn Store>>>,
    options: StoreOptions,
    /// The server or bucket that the list came from. `None` if it is on this machine.
    origin: Option<String>,
    pub is_remote: bool,
}

#[derive(Debug)]
struct Target {
    /// A server, a bucket or a local folder.
    root: PathBuf,
    key: String,
    file: OnceLock<Arc<File>>,
}

impl Targets {
    /// `list` is where the list is. The error says why its `urls` are refused.
    pub fn new(
        list: &Path,
        urls: &[String],
        options: &StoreOptions,
    ) -> std::result::Result<Self, String> {
        let origin = server_of(list);
        let mut servers = BTreeSet::new();
        let mut all = Vec::new();
        for url in urls {
            let refused = |problem| format!("it refers to {:?}, {problem}", store::redact(url));
            let server = server_of(url.as_ref());
            if server.is_none() && origin.is_some() {
                return Err(refused("and references from a server may not name local files"));
            }
            if url.rsplit_once("://").is_some_and(|(before, _)| before.contains("::")) {
                return Err(refused("and zarrkit does not read chained URLs"));
            }
            let (mut root, mut key) =
                split_name(url.as_ref()).ok_or_else(|| refused("which is no file"))?;
            while let Some((above, name)) = server.as_ref().and_then(|_| split_name(&root)) {
                (root, key) = (above, join(&name, &key));
            }
            // The current folder may change before the file is first read.
            let absolute = server.is_none().then(|| std::path::absolute(root.join(".")).ok());
            root = absolute.flatten().unwrap_or(root);
            servers.extend(server);
            all.push(Target { root, key, file: OnceLock::new() });
        }
        let reaches_two = |a: &String| {
            servers.first().is_some_and(|b| options.reach_two_servers(a.as_ref(), b.as_ref()))
        };
        let buckets = Vec::from_iter(servers.iter().filter(|server| !server.starts_with("http")));
        let mixes_services =
            buckets.windows(2).any(|it| options.reach_two_servers(it[0].as_ref(), it[1].as_ref()));
        if origin.is_none() && (servers.iter().any(reaches_two) || mixes_services) {
            return Err("it refers to several servers, and the headers or settings may hold \
                secrets that are for only one"
                .into());
        }
        let is_remote = origin.is_some() || !servers.is_empty();
        Ok(Self { all, stores: Mutex::default(), options: options.clone(), origin, is_remote })
    }

    /// The file that the URL at `place` names.
    pub fn file(&self, place: usize) -> Result<&Arc<File>> {
        let Target { root, key, file } = &self.all[place];
        if let Some(file) = file.get() {
            return Ok(file);
        }
        let mut stores = lock(&self.stores);
        if !stores.contains_key(root) {
            let (store, folder) = store::open(root, &self.options_for(root))?;
            if !folder.is_empty() {
                return Err(Error::Unsupported("follow a reference into a folder of an archive"));
            }
            stores.insert(root.clone(), store);
        }
        Ok(file.get_or_init(|| File::new(stores[root].clone(), key.clone(), Network::default())))
    }

    pub fn has_met_change(&self) -> bool {
        self.all.iter().filter_map(|target| target.file.get()).any(|file| file.has_changed())
    }

    /// The user's options are for the list's own server or bucket. Whoever wrote the list may own
    /// any other, and would see headers and signatures in its log.
    fn options_for(&self, root: &Path) -> StoreOptions {
        let mut options = self.options.clone();
        // A file that may not be read is never an absent chunk.
        options.forbidden_is_missing = false;
        let Some(origin) = &self.origin else { return options };
        if server_of(root).as_ref() != Some(origin) {
            let is_same_service =
                origin.split(':').next() == root.to_string_lossy().split(':').next();
            options.settings.retain(|(name, _)| {
                let name = name.to_ascii_lowercase();
                (is_same_service || origin.starts_with("http"))
                    && PUBLIC_SETTINGS.contains(&name.trim_start_matches("aws_"))
            });
            options.headers.clear();
            options.credentials = None;
            options.anonymous = true;
        }
        options
    }
}

/// The scheme and the host or bucket, spelled as they are. `None` for a local path.
fn server_of(location: &Path) -> Option<String> {
    let (scheme, rest) =
        location.to_str().filter(|_| local_path(location).is_none())?.split_once("://")?;
    let scheme = scheme.to_ascii_lowercase();
    let ends: &[char] = if scheme.starts_with("http") { &['/', '?', '#'] } else { &['/'] };
    Some(format!("{scheme}://{}", rest.split(ends).next()?))
}
