//! NetCDF files and references on servers: what they cost, and what their servers are sent.

use std::sync::Arc;
use std::time::Duration;

use conformance::servers::{HttpServer, s3_options};
use rstest::rstest;
use zarr_array::store::{Condition, MemoryStore, StoreOptions, Writable};
use zarr_array::{Array, Error, Group, Location, Parallel, s};

use crate::Client;

const DAY: &[u8] = include_bytes!("../../../zarr-netcdf/tests/files/day.nc");

struct Site {
    store: MemoryStore,
    server: HttpServer,
}

impl Site {
    fn with(objects: &[(&str, &[u8])]) -> Self {
        let store = MemoryStore::default();
        let site = Self { server: HttpServer::serve(Arc::new(store.clone())), store };
        objects.iter().for_each(|(key, bytes)| site.put(key, bytes));
        site
    }

    fn put(&self, key: &str, bytes: &[u8]) {
        self.store.put(key, &[bytes], Condition::Always).unwrap();
    }

    fn url(&self, client: Client, key: &str) -> String {
        match client {
            Client::Http => format!("{}/{key}", self.server.url()),
            Client::S3 => format!("s3://{key}"),
        }
    }

    fn options(&self) -> StoreOptions {
        let mut options = s3_options(&self.server.url());
        options.headers = vec![("x-token".into(), "sesame".into())];
        options
    }

    fn open(&self, client: Client, key: &str) -> Result<Location, Error> {
        zarr_netcdf::open(self.url(client, key), &self.options())
    }

    /// For each request for `key`, whether it had a header or a signature of the user's.
    fn secrets_sent(&self, key: &str) -> Vec<bool> {
        let requests = self.server.take_log().into_iter().filter(|it| it.target.ends_with(key));
        let heads = requests.map(|request| request.head.concat());
        heads.map(|head| head.contains("sesame") || head.contains("Credential=")).collect()
    }
}

/// With 64 requests at a time, that makes 12 round trips for a year of files.
#[test]
fn a_file_and_its_coordinates_take_two_small_requests() {
    let site = Site::with(&[]);
    let names = Vec::from_iter((0..70).map(|day| format!("{day}.nc")));
    names.iter().for_each(|name| site.put(&format!("bucket/{name}"), DAY));
    let folder = site.open(Client::S3, "bucket").unwrap();
    let open = |name: &String| {
        let group = Group::open(zarr_netcdf::open_in(&folder, name)?)?;
        assert_eq!(group.members()?.len(), 5);
        for (name, length) in [("time", 4), ("lat", 61), ("lon", 360)] {
            let labels: Vec<f64> = group.array(name)?.read(..)?;
            assert_eq!(labels, Vec::from_iter((0..length).map(f64::from)));
        }
        Ok::<_, Error>(())
    };
    Parallel::on(&[&folder]).map(&names, |_| 0, open).unwrap();
    let log = site.server.take_log();
    assert_eq!(log.len(), 2 * 70);
    assert!(log.iter().map(|request| request.bytes).sum::<u64>() < 70 * DAY.len() as u64 / 4);
}

/// Days that follow each other, in `daily/` of a bucket.
fn site_with_days(count: u32) -> Site {
    let site = Site::with(&[]);
    site.server.behave(|server| server.lists = true);
    let steps =
        |first: u32| Vec::from_iter((first..first + 4).flat_map(|it| f64::from(it).to_le_bytes()));
    // The other coordinates go on with 4.
    let (first, fifth) = (steps(0), 4_f64.to_le_bytes());
    let at = DAY.windows(40).position(|it| it[..32] == first && it[32..] != fifth).unwrap();
    for day in 0..count {
        let mut file = DAY.to_vec();
        file[at..at + 32].copy_from_slice(&steps(4 * day));
        site.put(&format!("bucket/daily/{day}.nc"), &file);
    }
    site
}

/// One request looks for a file of that very name, and one lists. The others go 64 at a time, which
/// makes 14 round trips in all.
#[test]
fn a_year_of_files_opens_in_few_round_trips() {
    let site = site_with_days(365);
    site.server.behave(|server| server.delay = Duration::from_millis(20));
    let group = Group::open(site.open(Client::S3, "bucket/daily/*.nc").unwrap()).unwrap();
    assert_eq!(group.members().unwrap().len(), 5);
    let time: Vec<f64> = group.array("time").unwrap().read(..).unwrap();
    assert_eq!(time, Vec::from_iter((0..4 * 365).map(f64::from)));
    let log = site.server.take_log();
    assert_eq!(log.len(), 2 + 2 * 365);
    assert!(log.iter().any(|request| request.concurrent > 2));
    assert!(log.iter().map(|request| request.bytes).sum::<u64>() < 365 * DAY.len() as u64 / 4);
}

#[test]
fn a_copy_moves_neighbouring_chunks_in_one_request() {
    let site = site_with_days(3);
    let maps = site.open(Client::S3, "bucket/daily/*.nc/t2m").unwrap();
    site.server.take_log();
    let copy = Location::new(MemoryStore::default());
    zarr_tools::copy(&maps, &copy, &Default::default()).unwrap();
    assert_eq!(site.server.take_log().len(), 3);
    let corners: Vec<u8> = Array::open(copy).unwrap().read(s![.., 60, 359]).unwrap();
    assert_eq!(corners, [0, 1, 2, 3].repeat(3));
}

#[test]
fn a_server_that_cannot_list_takes_a_list_and_no_pattern() {
    let site = site_with_days(2);
    let error = site.open(Client::Http, "bucket/daily/*.nc").unwrap_err().to_string();
    assert!(error.contains("needs a server that can list"), "{error}");
    let open = |urls: &[String]| zarr_netcdf::open_many(urls, &site.options(), &Default::default());
    let urls = [1, 0].map(|day| site.url(Client::Http, &format!("bucket/daily/{day}.nc")));
    assert_eq!(Array::open(open(&urls).unwrap().join("t2m").unwrap()).unwrap().shape()[0], 8);

    let other = site_with_days(1);
    let error = open(&[urls[0].clone(), other.url(Client::Http, "bucket/daily/0.nc")]).unwrap_err();
    assert!(error.to_string().contains("two servers"), "{error}");
    assert!(other.server.take_log().is_empty());
}

#[test]
fn the_files_of_a_folder_share_its_budget() {
    let site = Site::with(&[]);
    let names = Vec::from_iter((0..8).map(|day| format!("{day}.nc")));
    names.iter().for_each(|name| site.put(&format!("bucket/{name}"), DAY));
    site.server.behave(|server| server.delay = Duration::from_millis(20));
    let folder = site.open(Client::S3, "bucket").unwrap();
    let folder = &folder.with_options(|options| options.network.max_requests = 2);
    std::thread::scope(|scope| {
        for name in &names {
            scope.spawn(move || {
                let maps = Array::open(zarr_netcdf::open_in(folder, name)?.join("t2m")?)?;
                maps.read::<Vec<u8>>(s![3]).map(|map| assert_eq!(map, [3; 61 * 360]))
            });
        }
    });
    let log = site.server.take_log();
    assert_eq!(log.len(), 3 * 8);
    assert!(log.iter().all(|request| request.concurrent <= 2));
}

/// The index of `t2m` is in the header's block, and that of `tp` is fetched on the first read.
#[rstest]
fn neighbouring_chunks_come_in_one_request(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values("t2m", "tp")] name: &str,
) {
    let site = Site::with(&[("bucket/day.nc", DAY)]);
    let maps = Array::open(site.open(client, &format!("bucket/day.nc/{name}")).unwrap()).unwrap();
    site.server.take_log();
    let values: Vec<u8> = maps.read(..).unwrap();
    assert!(
        values
            .chunks(61 * 360)
            .eq([0, 1, 2, 3].map(|step| [step; 61 * 360]).iter().map(|it| &it[..]))
    );
    let log = site.server.take_log();
    assert_eq!(log.iter().filter(|request| request.bytes >= 61 * 360).count(), 1);
    assert!(log.len() <= if name == "tp" { 2 } else { 1 });
}

#[rstest]
fn a_file_that_changes_on_a_server_is_an_error(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(false, true)] ignores_if_match: bool,
) {
    let site = Site::with(&[("bucket/day.nc", DAY)]);
    site.server.behave(|server| server.ignores_if_match = ignores_if_match);
    let maps = Array::open(site.open(client, "bucket/day.nc/t2m").unwrap()).unwrap();
    site.put("bucket/day.nc", &[&DAY[..DAY.len() - 1], &[9]].concat());
    let error = maps.read::<Vec<u8>>(s![0]).unwrap_err();
    assert!(error.to_string().contains("has changed since it was opened"), "{error}");
}

#[rstest]
fn any_name_is_looked_at_only_on_demand(#[values(Client::Http, Client::S3)] client: Client) {
    let site = Site::with(&[("bucket/out/day", DAY)]);
    let location = site.open(client, "bucket/out/day/lat").unwrap();
    assert!(site.server.take_log().is_empty());
    assert!(zarr_netcdf::may_be_file(&Array::open(location).unwrap_err()));
    let found = zarr_netcdf::open_file(site.url(client, "bucket/out/day/lat"), &site.options());
    assert_eq!(Array::open(found.unwrap().unwrap()).unwrap().shape(), [61]);
}

#[rstest]
fn a_zarr_folder_may_be_named_like_a_file(#[values(Client::Http, Client::S3)] client: Client) {
    let group = br#"{"zarr_format": 3, "node_type": "group"}"#;
    let site = Site::with(&[("bucket/a.nc/zarr.json", group)]);
    assert!(Group::open(site.open(client, "bucket/a.nc").unwrap()).is_ok());
}

/// An array with a chunk of one byte from each URL.
fn references(urls: &[String]) -> String {
    let chunks = urls.iter().enumerate().map(|(nth, url)| format!(r#", "{nth}": [{url:?}, 0, 1]"#));
    format!(
        r#"{{".zarray": {{"zarr_format": 2, "shape": [{}], "chunks": [1], "dtype": "|u1",
        "fill_value": 0, "order": "C", "compressor": null, "filters": null}}{}}}"#,
        urls.len(),
        String::from_iter(chunks)
    )
}

#[rstest]
fn references_from_a_server_name_no_local_file(
    #[values("", "file://", "FILE://localhost")] prefix: &str,
) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let list = references(&[format!("{prefix}{}", file.path().display())]);
    let site = Site::with(&[("bucket/list.json", list.as_bytes())]);
    for client in [Client::Http, Client::S3] {
        let error = site.open(client, "bucket/list.json").unwrap_err();
        assert!(error.to_string().contains("may not name local files"), "{error}");
    }
}

#[rstest]
fn references_from_a_server_send_secrets_only_to_it(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let site = Site::with(&[("bucket/own", &[1]), ("other/theirs", &[2])]);
    let elsewhere = Site::with(&[("far", &[3])]);
    let urls = [
        site.url(client, "bucket/own"),
        site.url(Client::S3, "other/theirs"),
        elsewhere.url(Client::Http, "far"),
    ];
    site.put("bucket/list.json", references(&urls).as_bytes());
    let array = Array::open(site.open(client, "bucket/list.json").unwrap()).unwrap();
    assert_eq!(array.read::<Vec<u8>>(s![0]).unwrap(), [1]);
    assert_eq!(site.secrets_sent("own"), [true]);
    assert_eq!(array.read::<Vec<u8>>(s![1..]).unwrap(), [2, 3]);
    assert_eq!(site.secrets_sent("theirs"), [false]);
    assert_eq!(elsewhere.secrets_sent("far"), [false]);
}

#[test]
fn local_references_send_headers_to_one_server_only() {
    let [site, elsewhere] = [1, 2].map(|value| Site::with(&[("a", &[value])]));
    let urls = [&site, &elsewhere].map(|site| site.url(Client::Http, "a"));
    let list = tempfile::NamedTempFile::new().unwrap();
    let open = |urls| {
        std::fs::write(&list, references(urls)).unwrap();
        zarr_netcdf::open(&list, &site.options())
    };
    assert_eq!(Array::open(open(&urls[..1]).unwrap()).unwrap().read::<Vec<u8>>(..).unwrap(), [1]);
    assert_eq!(site.secrets_sent("a"), [true]);
    assert!(open(&urls).unwrap_err().to_string().contains("several servers"));
}
