//! Clients stream into one array, and now and then append. Each row says which call it is from, and
//! which of that call's rows it is. Rows must come in order, once, and then never change.

use std::sync::Mutex;

use fastrand::Rng;

use super::client::Client;
use super::setup::{builder, rows_for, rows_of};
use super::world::{Check, Scenario};
use crate::{Array, Error, Group, Location, Result, Staleness};

pub struct Streams {
    array: Location,
    model: Mutex<Model>,
}

#[derive(Default)]
struct Model {
    rows: Vec<u32>,
    streams_begun: usize,
    streams_ended: usize,
}

fn row(call: usize, nth: u32) -> u32 {
    ((call as u32 + 1) << 8) + nth
}

fn is_from(call: usize, value: u32) -> bool {
    value >> 8 == call as u32 + 1
}

impl Streams {
    pub fn new(rng: &mut Rng, root: &Group) -> Self {
        let array = builder(rng, root, 0).create(root.join("a").unwrap()).unwrap();
        Self { array: array.location().clone(), model: Mutex::default() }
    }

    /// Fails unless the first `count` rows of `call` lie at `start`.
    fn check_stored(&self, call: usize, start: u64, count: u32) -> Check {
        let rows = &self.model.lock().unwrap().rows;
        let is_there = |nth| rows.get(start as usize + nth as usize) == Some(&row(call, nth));
        let problem = || format!("reports {count} rows at {start}, in {rows:x?}");
        (0..count).all(is_there).then_some(()).ok_or_else(problem)
    }

    fn stream(&self, client: &Client, array: &Array, call: usize, count: u32) -> Result<u64> {
        let mut stream = array.stream(0)?;
        let start = stream.position();
        for nth in 0..count {
            stream.push(rows_for(array, &[row(call, nth)]))?;
            if (call + nth as usize).is_multiple_of(5) {
                stream.flush()?;
                client.check(call, self.check_stored(call, start, nth + 1));
            }
        }
        stream.finish().map(|_| start)
    }
}

impl Scenario for Streams {
    fn work(&self, client: &mut Client) -> Option<()> {
        let mut array = client.insist(|root| Array::open(root.join("a")?))?;
        for _ in 0..3 {
            let is_stream = client.is_last || client.rng.u8(..5) > 0;
            let count = client.rng.u32(1..8);
            let mut model = self.model.lock().unwrap();
            let (length, ended_before) = (model.rows.len(), model.streams_ended);
            model.streams_begun += usize::from(is_stream);
            drop(model);
            let ended = match is_stream {
                true => client.call("stream", |call| self.stream(client, &array, call, count)),
                false => client.call("append", |call| {
                    let rows = Vec::from_iter((0..count).map(|nth| row(call, nth)));
                    Ok(array.append(0, rows_for(&array, &rows))?.start)
                }),
            }?;
            let mut model = self.model.lock().unwrap();
            model.streams_ended += usize::from(is_stream);
            let had_rival = model.streams_begun > ended_before + 1;
            let has_grown = model.rows[length..].iter().any(|&row| !is_from(ended.number, row));
            drop(model);
            let check = match ended.outcome {
                Ok(start) => self.check_stored(ended.number, start, count),
                Err(_) if ended.is_excused => Ok(()),
                Err(Error::StreamRunning { .. }) if had_rival => Ok(()),
                Err(Error::Stale { change: Staleness::ResizedDuringStream, .. }) if has_grown => {
                    Ok(())
                }
                Err(error) => Err(format!("fails for no reason: {error}")),
            };
            client.check(ended.number, check);
        }
        Some(())
    }

    fn observe(&self, call: usize, _: &str, _: u64) -> Check {
        let new = Array::open(&self.array).and_then(|array| rows_of(&array));
        let new = new.map_err(|error| format!("makes the array unreadable: {error}"))?;
        let old = std::mem::replace(&mut self.model.lock().unwrap().rows, new.clone());
        let follows = |at: usize| match new[at] == row(call, 0) {
            true => !new[..at].contains(&new[at]),
            false => is_from(call, new[at]) && new[..at].last() == Some(&(new[at] - 1)),
        };
        let is_right = new.starts_with(&old) && (old.len()..new.len()).all(follows);
        is_right.then_some(()).ok_or_else(|| format!("turns the rows {old:x?} into {new:x?}"))
    }
}
