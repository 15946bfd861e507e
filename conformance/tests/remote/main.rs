//! Remote stores and the async API, against servers on loopback.

mod asynchronous;
mod buckets;
mod depths;
mod distant;
mod faults;
mod first_updates;
mod intercepted;
mod late;
mod leases;
mod links;
mod netcdf;
mod released;
mod round_trips;
mod secrets;
mod servers;
mod services;
mod uploads;
mod validators;

use std::sync::Arc;

use conformance::servers::{HttpServer, s3_options};
use zarr_array::store::{MemoryStore, StoreOptions};
use zarr_array::{Array, ArrayBuilder, DataType, Location};

/// An array in memory that holds 1, 2, 3 and so on, and a server for it.
struct Served {
    writer: Array,
    server: HttpServer,
}

/// The same server can be reached by both clients.
#[derive(Debug, Clone, Copy)]
enum Client {
    Http,
    S3,
}

fn numbers(shape: &[u64]) -> ArrayBuilder {
    Array::builder(shape, DataType::UInt32).compressors([])
}

impl Served {
    fn new(builder: ArrayBuilder) -> Self {
        let store = MemoryStore::default();
        let writer =
            builder.create(Location::new(store.clone()).join("bucket/a").unwrap()).unwrap();
        writer
            .write(.., Vec::from_iter(1..=writer.shape().iter().product::<u64>() as u32))
            .unwrap();
        Self { writer, server: HttpServer::serve(Arc::new(store)) }
    }

    fn locate(&self, client: Client, change: impl FnOnce(&mut StoreOptions)) -> Location {
        let mut options = s3_options(&self.server.url());
        options.retries = 2;
        change(&mut options);
        let url = match client {
            Client::Http => format!("{}/bucket/a", self.server.url()),
            Client::S3 => "s3://bucket/a".to_owned(),
        };
        Location::open(url, &options).unwrap()
    }

    fn open_at(&self, location: Location) -> Array {
        let array = Array::open(location).unwrap();
        self.server.take_log();
        array
    }

    fn open(&self, client: Client) -> Array {
        self.open_at(self.locate(client, |_| ()))
    }
}
