//! Fetches a node's documents. In a remote store, those that may be needed are asked for together.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::future::{LocalBoxFuture, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use zarr_meta::ZarrFormat;
use zarr_store::Fetched;

use super::{V2_ARRAY, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3};
use crate::driver::Io;
use crate::{Location, Result};

/// Requests that were not needed get this long to end, or as long as the needed ones took. To cut
/// them off would close their connections.
const GRACE: Duration = Duration::from_millis(50);

/// What is probably at a location. A wrong guess costs a round trip.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Guess {
    V3,
    Array,
    Anything,
}

impl Guess {
    pub fn member_of(format: ZarrFormat) -> Self {
        if format == ZarrFormat::V3 { Self::V3 } else { Self::Array }
    }
}

type Answer = (&'static str, Result<Option<Fetched>>);

pub(crate) struct Lookup<'a> {
    pub io: Io<'a>,
    pub location: &'a Location,
    asked: Vec<&'static str>,
    under_way: FuturesUnordered<LocalBoxFuture<'a, Answer>>,
    answers: Vec<Answer>,
    start: Instant,
}

impl<'a> Lookup<'a> {
    pub fn new(io: Io<'a>, location: &'a Location, guess: Guess) -> Self {
        let mut lookup = Self {
            asked: Vec::new(),
            under_way: FuturesUnordered::new(),
            answers: Vec::new(),
            start: io.now(),
            io,
            location,
        };
        match guess {
            Guess::V3 => {}
            Guess::Array => lookup.ask(&[V3, V2_ARRAY, V2_ATTRIBUTES]),
            Guess::Anything => {
                lookup.ask(&[V3, V2_ARRAY, V2_GROUP, V2_ATTRIBUTES]);
                lookup.ask(if location.trusts_consolidated() { &[V2_CONSOLIDATED] } else { &[] });
            }
        }
        lookup
    }

    pub async fn run<T>(
        io: Io<'a>,
        location: &'a Location,
        guess: Guess,
        find: impl AsyncFnOnce(&mut Self) -> T,
    ) -> T {
        let mut lookup = Self::new(io, location, guess);
        let found = find(&mut lookup).await;
        lookup.end().await;
        found
    }

    /// Says that these may be needed.
    pub fn ask(&mut self, names: &[&'static str]) {
        if !self.location.is_remote() {
            return;
        }
        for &name in names {
            if !self.asked.contains(&name) {
                self.asked.push(name);
                let fetch = super::fetch(self.io, self.location, name);
                self.under_way.push(fetch.map(move |fetched| (name, fetched)).boxed_local());
            }
        }
    }

    pub async fn get(&mut self, name: &'static str) -> Result<Option<Fetched>> {
        self.ask(&[name]);
        loop {
            if let Some(at) = self.answers.iter().position(|(answered, _)| *answered == name) {
                return self.answers.swap_remove(at).1;
            }
            match self.under_way.next().await {
                Some(answer) => self.answers.push(answer),
                None => return super::fetch(self.io, self.location, name).await,
            }
        }
    }

    pub async fn end(self) {
        if !self.under_way.is_empty() {
            let grace = self.io.sleep(GRACE.max(self.io.since(self.start)));
            select(self.under_way.count(), pin!(grace)).await;
        }
    }
}
