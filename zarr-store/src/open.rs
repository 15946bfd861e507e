//! Opens the store that a path or URL names.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::{ByteRange, CredentialSource, Error, Listing, LocalStore, Result, Store, join};

/// How [`open`] sets a store up. Each option applies to the stores that have the notion.
#[derive(Clone)]
#[non_exhaustive]
pub struct StoreOptions {
    /// Local writes reach the disk before they return. See [`LocalStore::durable`].
    pub durable: bool,
    /// Local writes never wait for the disk. See [`LocalStore::no_sync`].
    pub no_sync: bool,
    /// Requests to a bucket are not signed, and no credentials are looked for.
    pub anonymous: bool,
    /// A 403 for a read counts as a missing key. A chunk that is really forbidden then reads as
    /// the fill value. A 403 that names another cause, such as an archived object, stays an error.
    pub forbidden_is_missing: bool,
    /// How often, at most, a request is repeated after a failure that may pass: a 408, a 429, most
    /// 5xx, a timeout or a broken connection. Default 100, so `retry_for` usually ends it first.
    pub retries: u32,
    /// How long after its first failure a request may still be repeated. Default 60 seconds.
    pub retry_for: Duration,
    /// How long a request may go without progress. Default 30 seconds.
    pub timeout: Duration,
    /// Headers for every request to the location's own server, such as `("Authorization", "Bearer ...")`.
    pub headers: Vec<(String, String)>,
    /// Settings for `object_store`, such as `("endpoint", ...)`, and for S3 also `profile` and
    /// `ca_bundle`. They take precedence over the environment and over AWS's configuration files.
    pub settings: Vec<(String, String)>,
    /// Signs the requests to S3, in place of any other credentials.
    pub credentials: Option<Arc<CredentialSource>>,
}

impl StoreOptions {
    /// Whether these headers or settings would reach two servers if both locations were opened
    /// with them. They may hold secrets, so the user should then say which server they are for.
    ///
    /// The buckets of one service are on one server, and a web server is sent no settings.
    pub fn reach_two_servers(&self, first: &Path, second: &Path) -> bool {
        let (Some(first), Some(second)) = (server_of(first), server_of(second)) else {
            return false;
        };
        let are_buckets = first.0 != "http" && second.0 != "http";
        first != second && (!self.headers.is_empty() || (are_buckets && !self.settings.is_empty()))
    }
}

/// The service, and the host if the location names one. `None` for a local path.
fn server_of(location: &Path) -> Option<(&'static str, String)> {
    let (scheme, rest) = split_scheme(location.to_str()?)?;
    let scheme = scheme.to_ascii_lowercase();
    let service = service_of(&scheme)?;
    let authority = rest.split(['/', '\\', '?', '#']).next()?.to_ascii_lowercase();
    let after_user = authority.rsplit_once('@').map(|(_, host)| host);
    let host = match service {
        "http" => {
            let usual_port = if scheme == "https" { ":443" } else { ":80" };
            format!("{scheme}://{}", after_user.unwrap_or(&authority).trim_end_matches(usual_port))
        }
        // Azure's URLs may be `container@account.host`.
        _ => after_user.unwrap_or_default().to_owned(),
    };
    Some((service, host))
}

/// Each service has a Cargo feature of its name.
fn service_of(scheme: &str) -> Option<&'static str> {
    match scheme {
        "http" | "https" => Some("http"),
        "s3" | "s3a" => Some("s3"),
        "gs" | "gcs" => Some("gcs"),
        "az" | "azure" | "abfs" | "abfss" | "adl" => Some("azure"),
        _ => None,
    }
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            durable: false,
            no_sync: false,
            anonymous: false,
            forbidden_is_missing: false,
            retries: 100,
            retry_for: Duration::from_secs(60),
            timeout: Duration::from_secs(30),
            headers: Vec::new(),
            settings: Vec::new(),
            credentials: None,
        }
    }
}

/// Leaves the settings and headers out, since they may hold secrets.
impl std::fmt::Debug for StoreOptions {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("StoreOptions").finish_non_exhaustive()
    }
}

/// The store at a path or URL, and the folder within it that the rest of the location names.
///
/// URLs may be `s3://`, `gs://`, `az://`, `http://`, `https://` or `file://`. A name that ends in
/// `.zip` or `.ozx` is opened as an archive for reading, and what follows it is a folder in the
/// archive. Anything else is a local path.
pub fn open(
    location: impl AsRef<Path>,
    options: &StoreOptions,
) -> Result<(Arc<dyn Store>, String)> {
    let path = location.as_ref();
    let failed =
        |problem: String| Error::Open { location: redact(&path.to_string_lossy()), problem };
    if let Some(path) = local_path(path) {
        return open_path(&path, options).map_err(failed)?;
    }
    let (scheme, rest, query) = split_url(path).expect("it is not local");
    if scheme == "file" {
        return Err(failed("its escapes are not UTF-8".into()));
    }
    let names: Vec<&str> = rest.trim_end_matches('/').split('/').collect();
    let open_folder = |names: &[&str]| open_remote(&scheme, &names.join("/"), query, options);
    let Some(at) = (1..names.len()).find(|&at| is_archive_name(Path::new(names[at]))) else {
        return Ok((open_folder(&names).map_err(failed)?, String::new()));
    };
    let above = open_folder(&names[..at]).map_err(failed)?;
    match open_zip(above.clone(), names[at]).map_err(failed)? {
        Ok(archive) => Ok((archive, names[at + 1..].join("/"))),
        Err(error) if is_missing(&error) && is_folder(&*above, names[at]) => {
            Ok((open_folder(&names).map_err(failed)?, String::new()))
        }
        Err(error) => Err(error),
    }
}

/// The path on this machine that a location names. `None` for any URL but a valid `file://` one.
pub fn local_path(location: &Path) -> Option<PathBuf> {
    let Some((scheme, rest, _)) = split_url(location) else { return Some(location.into()) };
    let path = rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest);
    let path = percent_encoding::percent_decode_str(path).decode_utf8().ok()?;
    let path = if cfg!(windows) { on_windows(&path) } else { path.into_owned() };
    (scheme == "file").then(|| path.into())
}

/// The folder that a path or URL is in, and its name there. The folder keeps the query of a URL.
/// `None` for a root, and for a name that is not UTF-8.
///
/// ```
/// let (folder, name) = zarr_store::split_name("https://host/a/b%20c?token".as_ref()).unwrap();
/// assert_eq!((folder.to_str(), &*name), (Some("https://host/a?token"), "b c"));
/// ```
pub fn split_name(location: &Path) -> Option<(PathBuf, String)> {
    if let Some(path) = local_path(location) {
        return Some((path.parent()?.into(), path.file_name()?.to_str()?.into()));
    }
    let (scheme, rest, query) = split_url(location)?;
    let (folder, name) =
        rest.trim_end_matches('/').rsplit_once('/').filter(|_| scheme != "file")?;
    let name = match scheme.starts_with("http") {
        true => percent_encoding::percent_decode_str(name).decode_utf8().ok()?,
        false => name.into(),
    };
    Some((format!("{scheme}://{folder}{query}").into(), name.into()))
}

/// The scheme in lower case, the host with the path, and the query. `None` if it is no URL.
fn split_url(location: &Path) -> Option<(String, &str, &str)> {
    let (scheme, rest) = split_scheme(location.to_str()?)?;
    let scheme = scheme.to_ascii_lowercase();
    // Only HTTP has query strings. In a bucket's URL, `?` and `#` are part of the key.
    let query_at = if scheme.starts_with("http") { rest.find(['?', '#']) } else { None };
    let (rest, query) = rest.split_at(query_at.unwrap_or(rest.len()));
    Some((scheme, rest, query))
}

/// What follows `file://`, as a path: `/C:/data` is on a drive, and `server/share` on the network.
fn on_windows(path: &str) -> String {
    match path.as_bytes() {
        [b'/', _, b':', ..] => path[1..].to_owned(),
        [b'/', ..] | [_, b':', ..] | [] => path.to_owned(),
        _ => format!("//{path}"),
    }
}

fn is_missing(error: &Error) -> bool {
    matches!(error, Error::Io { cause, .. } if cause.kind() == std::io::ErrorKind::NotFound)
}

/// Whether a name like an archive's belongs to a folder, as when one was unpacked under it.
fn is_folder(store: &dyn Store, name: &str) -> bool {
    match store.list(name) {
        Ok(listing) => listing != Listing::default(),
        Err(_) => ["zarr.json", ".zgroup", ".zarray"].iter().any(|document| {
            matches!(store.get(&join(name, document), ByteRange::NONE, None), Ok(Some(_)))
        }),
    }
}

/// The outer error is a problem with the location, which the caller adds to it.
type Opened<T> = std::result::Result<T, String>;

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| {
        scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// Whether the name ends as a zip archive's does. `.ozx` is OME-Zarr's name for one.
pub fn is_archive_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| ["zip", "ozx"].iter().any(|zip| end.eq_ignore_ascii_case(zip)))
}

fn open_path(path: &Path, options: &StoreOptions) -> Opened<Result<(Arc<dyn Store>, String)>> {
    if path.as_os_str().is_empty() {
        return Err("the path is empty".into());
    }
    let Some(archive) = path.ancestors().find(|file| is_archive_name(file) && !file.is_dir())
    else {
        if path.is_file() {
            return Err("it is a file, and a Zarr node is a folder".into());
        }
        let store = LocalStore::new(path).durable(options.durable).no_sync(options.no_sync);
        return Ok(Ok((Arc::new(store), String::new())));
    };
    let names: Option<Vec<&str>> =
        path.iter().skip(archive.iter().count() - 1).map(|name| name.to_str()).collect();
    let names = names.ok_or("the name of the archive, or of a folder in it, is not UTF-8")?;
    let folder =
        archive.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    Ok(open_zip(Arc::new(LocalStore::new(folder)), names[0])?
        .map(|store| (store, names[1..].join("/"))))
}

#[allow(unused_variables, reason = "with the features off")]
fn open_zip(store: Arc<dyn Store>, key: &str) -> Opened<Result<Arc<dyn Store>>> {
    #[cfg(feature = "zip")]
    return Ok(crate::ZipStore::open(store, key).map(|zip| Arc::new(zip) as _));
    #[cfg(not(feature = "zip"))]
    Err(needs_feature("zip"))
}

#[allow(unused_variables, reason = "with the features off")]
fn open_remote(
    scheme: &str,
    rest: &str,
    query: &str,
    options: &StoreOptions,
) -> Opened<Arc<dyn Store>> {
    let feature = service_of(scheme).ok_or_else(|| {
        format!("the scheme {scheme:?} is not one of s3, gs, az, http, https and file")
    })?;
    #[cfg(feature = "http")]
    if feature == "http" {
        let url = format!("{scheme}://{rest}{query}");
        return Ok(Arc::new(crate::http::HttpStore::parse(&url, options)?));
    }
    #[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
    if let Some(store) = crate::BucketStore::from_url(feature, scheme, rest, options)? {
        return Ok(Arc::new(store));
    }
    Err(needs_feature(feature))
}

fn needs_feature(feature: &str) -> String {
    format!("that needs the Cargo feature `{feature}`")
}

/// `text` without the user names, passwords and query strings of any URLs in it.
pub fn redact(text: &str) -> String {
    // A location that stands alone may have anything in its query, spaces and URLs included.
    let is_location = split_scheme(text)
        .is_some_and(|(scheme, _)| scheme.to_ascii_lowercase().starts_with("http"));
    let text = text.split_once('?').filter(|_| is_location).map_or(text, |(before, _)| before);
    let mut pieces = text.split("://");
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (url, after) = piece.split_at(piece.find([' ', '"', '\n', '<']).unwrap_or(piece.len()));
        let url = url.split_once('?').map_or(url, |(before, _)| before);
        let authority = url.split('/').next().unwrap_or_default();
        // What follows the colon is no port, so it is a password with a slash in it.
        let is_cut = !authority.contains(['@', '['])
            && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let host_at = (if is_cut { url } else { authority }).rfind('@').map_or(0, |at| at + 1);
        safe.extend(["://", &url[host_at..], after]);
    }
    safe
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("/C:/data/a.zarr", "C:/data/a.zarr")]
    #[case(r"C:\data", r"C:\data")]
    #[case("server/share/a", "//server/share/a")]
    #[case("//server/share/a", "//server/share/a")]
    fn a_file_url_names_a_drive_or_a_share(#[case] rest: &str, #[case] path: &str) {
        assert_eq!(super::on_windows(rest), path);
    }
}
