//! The options that every command has: how to reach a store, and how to treat it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use zarr_array::store::StoreOptions;
use zarr_array::{Array, Error, Group, InnerOrder, Location, Node, Options, Threads};
use zarr_tools::is_archive;

use crate::advice::with_next_step;
use crate::{secrets, syntax};

const GENERAL: &str = "Reading and writing";

#[derive(Args, Clone)]
#[command(next_help_heading = "Servers")]
pub struct Access {
    /// The number of threads that encode and decode [default: one for each core]
    #[arg(long, global = true, help_heading = GENERAL, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Sync each write to the disk
    #[arg(long, global = true, help_heading = GENERAL)]
    durable: bool,
    /// Never wait for the disk, for scratch data that a power cut may damage
    #[arg(long, global = true, help_heading = GENERAL, conflicts_with = "durable")]
    no_sync: bool,
    /// Fail on a missing chunk, in place of reading the fill value
    #[arg(long, global = true, help_heading = GENERAL)]
    require_chunks: bool,
    /// Store chunks that hold only the fill value
    #[arg(long, global = true, help_heading = GENERAL)]
    write_empty_chunks: bool,
    /// Encode gzip and zlib faster, with other bytes than zarr-python's
    #[arg(long, global = true, help_heading = GENERAL)]
    no_exact_bytes: bool,
    /// The order of the chunks within the shards that are written
    #[arg(long, global = true, help_heading = GENERAL, value_name = "ORDER", default_value = "morton")]
    inner_order: Order,
    /// Declare that nobody else writes, for stores with no conditional writes
    #[arg(long, global = true, help_heading = GENERAL)]
    single_writer: bool,
    /// Wait at most this long for other writers [default: 300]
    #[arg(long, global = true, help_heading = GENERAL, value_name = "SECONDS", value_parser = syntax::seconds)]
    conflict_timeout: Option<Duration>,
    /// Raise the limit on a decoded chunk [default: 4GiB]
    #[arg(long, global = true, help_heading = GENERAL, value_name = "SIZE", value_parser = syntax::size)]
    max_chunk_size: Option<u64>,
    /// Raise the limit on a metadata document [default: 256MiB]
    #[arg(long, global = true, help_heading = GENERAL, value_name = "SIZE", value_parser = syntax::size)]
    max_metadata_size: Option<u64>,
    /// Reach a public bucket without credentials
    #[arg(long, global = true)]
    anonymous: bool,
    /// Take a 403 for a missing key, as buckets that may not be listed answer
    #[arg(long, global = true)]
    forbidden_is_missing: bool,
    /// A setting for the bucket's client, such as endpoint=http://localhost:9000
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    store_option: Vec<String>,
    /// A header for every request, such as 'Authorization: Bearer ...'
    #[arg(long, global = true, value_name = "HEADER")]
    header: Vec<String>,
    /// A store option only for the source, or for the first side of a diff
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    source_store_option: Vec<String>,
    /// A header only for the source, or for the first side of a diff
    #[arg(long, global = true, value_name = "HEADER")]
    source_header: Vec<String>,
    /// A store option only for the destination, or for the second side of a diff
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    destination_store_option: Vec<String>,
    /// A header only for the destination, or for the second side of a diff
    #[arg(long, global = true, value_name = "HEADER")]
    destination_header: Vec<String>,
    /// Repeat a request that fails at most this often [default: 100]
    #[arg(long, global = true, value_name = "N")]
    retries: Option<u32>,
    /// Repeat a request that fails for at most this long [default: 60]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = syntax::seconds)]
    retry_for: Option<Duration>,
    /// The most requests under way to one server [default: 512]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_requests: Option<u16>,
    /// The most bytes that are requested and not yet decoded [default: 1/16 of the memory]
    #[arg(long, global = true, value_name = "SIZE", value_parser = syntax::size)]
    max_bytes: Option<u64>,
    /// The most bytes that are being encoded or sent [default: 1/16 of the memory]
    #[arg(long, global = true, value_name = "SIZE", value_parser = syntax::size)]
    max_upload_bytes: Option<u64>,
    /// Fetch a longer chunk in several ranges [default: 8MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = syntax::size)]
    max_request_size: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Morton,
    Lexicographic,
    Colexicographic,
    Unordered,
}

/// The nearest local folder above `path`, and the way down from it as a key.
fn split_at_existing_folder(path: &Path) -> Option<(PathBuf, &str)> {
    let exists = |folder: &&Path| folder.is_dir() || folder.as_os_str().is_empty();
    let folder = path.ancestors().skip(1).find(exists)?;
    let rest = path.strip_prefix(folder).ok()?.to_str()?;
    if rest.contains("://") || rest.contains("..") {
        return None;
    }
    Some((Path::new(".").join(folder), rest))
}

fn neighbours(location: &Location) -> Option<String> {
    let members = Group::open(location.above()?.0).ok()?.members().ok()?;
    let names = Vec::from_iter(members.into_iter().map(|(name, _)| name).take(200));
    (!names.is_empty()).then(|| names.join(", "))
}

fn setting(text: &str) -> Result<(String, String)> {
    syntax::assignment(text).ok().context("a store option is given as KEY=VALUE")
}

fn header(text: &str) -> Result<(String, String)> {
    let (name, value) = text
        .split_once(':')
        .filter(|_| !secrets::is_cut(text))
        .context("a header is given as 'NAME: VALUE', in quotes")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Access {
    pub fn check(&self, has_two_locations: bool) -> Result<()> {
        let [source, destination] = self.for_each_side();
        source.store_options().and(destination.store_options())?;
        let has_own =
            |side: &Self| side.header != self.header || side.store_option != self.store_option;
        ensure!(
            has_two_locations || !(has_own(&source) || has_own(&destination)),
            "the options for a source or a destination are for commands with two locations; \
             use --header or --store-option"
        );
        Ok(())
    }

    fn for_each_side(&self) -> [Self; 2] {
        let side = |settings: &[String], headers: &[String]| Self {
            store_option: [&self.store_option, settings].concat(),
            header: [&self.header, headers].concat(),
            ..self.clone()
        };
        [
            side(&self.source_store_option, &self.source_header),
            side(&self.destination_store_option, &self.destination_header),
        ]
    }

    /// The access to each of a command's two locations.
    pub fn sides(&self, source: &Path, destination: &Path) -> Result<[Self; 2]> {
        let shared = self.store_options()?;
        let is_bucket = |path: &Path| {
            let scheme =
                path.to_str().and_then(|text| Some(text.split_once("://")?.0.to_lowercase()));
            scheme.is_some_and(|scheme| !["file", "http", "https"].contains(&&*scheme))
        };
        // A side's own options may name another endpoint.
        let may_differ = is_bucket(source)
            && is_bucket(destination)
            && self.source_store_option != self.destination_store_option;
        let shares_any = !(shared.headers.is_empty() && shared.settings.is_empty());
        ensure!(
            !(shared.reach_two_servers(source, destination) || (may_differ && shares_any)),
            "--header and --store-option may hold secrets, and here there are two servers. Say which \
             each is for, with --source-header, --source-store-option, --destination-header or \
             --destination-store-option"
        );
        Ok(self.for_each_side())
    }

    fn store_options(&self) -> Result<StoreOptions> {
        let mut store = StoreOptions::default();
        store.durable = self.durable;
        store.no_sync = self.no_sync;
        store.anonymous = self.anonymous;
        store.forbidden_is_missing = self.forbidden_is_missing;
        store.settings =
            self.store_option.iter().map(|text| setting(text)).collect::<Result<_>>()?;
        store.headers = self.header.iter().map(|text| header(text)).collect::<Result<_>>()?;
        store.retries = self.retries.unwrap_or(store.retries);
        store.retry_for = self.retry_for.unwrap_or(store.retry_for);
        Ok(store)
    }

    pub fn locate(&self, path: &Path) -> Result<Location> {
        let mut options = Options::default();
        self.configure(&mut options);
        Ok(zarr_netcdf::open_with(path, &self.store_options()?, &options)?)
    }

    /// Runs `read` on what is at `path`. If it finds no node, that may be a file on a server whose
    /// name does not show it.
    pub fn read<T>(&self, path: &Path, read: impl Fn(&Location) -> Result<T>) -> Result<T> {
        let location = self.locate(path).map_err(|error| with_next_step(error, path))?;
        let outcome = read(&location);
        let error = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Error>());
        if error.is_some_and(zarr_netcdf::may_be_file)
            && !zarr_netcdf::is_in_file(&location)
            && let Some(file) = zarr_netcdf::open_file(path, &self.store_options()?)?
        {
            return read(&file.with_options(|options| self.configure(options)));
        }
        outcome.map_err(|error| with_next_step(error, path))
    }

    /// Fails if `path`, which is about to be changed, lies in a read-only file such as NetCDF.
    pub fn check_not_in_file(&self, path: &Path) -> Result<()> {
        Ok(zarr_netcdf::check_not_in_file(path, &self.store_options()?)?)
    }

    /// As `locate`, but within a local group the new node gets that group's format, and parents.
    pub fn locate_new(&self, path: &Path) -> Result<Location> {
        ensure!(
            !path.ancestors().any(is_archive),
            "an archive cannot be written in place; write a folder, and `zarrkit copy` it to a new archive"
        );
        self.check_not_in_file(path)?;
        if let Some((folder, rest)) = split_at_existing_folder(path)
            && Node::open(self.locate(&folder)?).is_ok()
        {
            return Ok(self.locate(&folder)?.join(rest)?);
        }
        self.locate(path)
    }

    pub fn configure(&self, options: &mut Options) {
        options.require_chunks = self.require_chunks;
        options.write_empty_chunks = self.write_empty_chunks;
        options.exact_bytes = !self.no_exact_bytes;
        options.single_writer = self.single_writer;
        options.conflict_timeout = self.conflict_timeout.unwrap_or(options.conflict_timeout);
        options.inner_order = match self.inner_order {
            Order::Morton => InnerOrder::Morton,
            Order::Lexicographic => InnerOrder::Lexicographic,
            Order::Colexicographic => InnerOrder::Colexicographic,
            Order::Unordered => InnerOrder::Unordered,
        };
        if let Some(threads) = self.threads {
            options.threads = Threads::new(threads.into());
        }
        if let Some(size) = self.max_chunk_size {
            options.max_chunk_size = size as usize;
        }
        options.max_metadata_size = self.max_metadata_size.unwrap_or(options.max_metadata_size);
        let network = &mut options.network;
        network.max_requests = self.max_requests.map_or(network.max_requests, usize::from);
        network.max_bytes = self.max_bytes.unwrap_or(network.max_bytes);
        network.max_upload_bytes = self.max_upload_bytes.unwrap_or(network.max_upload_bytes);
        network.max_request_size = self.max_request_size.unwrap_or(network.max_request_size);
    }

    pub fn node(&self, path: &Path) -> Result<Node> {
        self.open(path, Node::open)
    }

    pub fn array(&self, path: &Path) -> Result<Array> {
        self.open(path, Array::open)
    }

    pub fn array_to_change(&self, path: &Path) -> Result<Array> {
        self.check_not_in_file(path)?;
        self.array(path)
    }

    /// If there is nothing, the message lists what the group above has.
    fn open<T>(&self, path: &Path, open: impl Fn(Location) -> zarr_array::Result<T>) -> Result<T> {
        self.read(path, |location| match open(location.clone()) {
            Err(error @ Error::NotFound { .. }) if let Some(names) = neighbours(location) => {
                bail!("{error}; choose from {names}")
            }
            opened => Ok(opened?),
        })
    }
}
