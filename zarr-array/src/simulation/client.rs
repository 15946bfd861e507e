//! A process that makes random calls, through the plans that the public methods run.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use fastrand::Rng;

use super::link::Link;
use super::model::{Action, Block, Report, Shape};
use super::setup::{PATH, plainly};
use super::world::{Shared, SkewedClock};
use crate::driver::{Call, Io};
use crate::state::State;
use crate::{
    Array, ChunkCache, DataType, Error, IndexCache, Input, IntoLocation, Monitor, Readable, Result,
    Selection, Values,
};

const CALLS: usize = 6;

struct Client {
    world: Shared,
    number: usize,
    link: Arc<Link>,
    clock: SkewedClock,
    array: Array,
}

pub async fn work(world: Shared, number: usize) {
    let mut client = Client::new(world, number);
    for _ in 0..CALLS {
        let action = client.choose();
        let is_cancelled = client.world.lock().has_mishap(1.0);
        let _ = client.call(action, is_cancelled).await;
    }
}

/// The last client, which meets no trouble, and so must succeed.
pub async fn go_on(world: Shared, number: usize) {
    let mut client = Client::new(world, number);
    let [_, columns] = client.shape();
    let frames = Block::new([0..2, 0..columns], |_| 0);
    if let Err(error) = client.call(Action::Append { axis: 0, frames }, false).await {
        client.world.lock().model.violate(format!("the last append fails: {error}"));
    }
}

fn some_of(rng: &mut Rng, length: u64) -> Range<u64> {
    let start = rng.u64(..length.max(1));
    start..length.min(start + rng.u64(1..5))
}

/// Mostly values that nobody else writes. The others make objects come back to their old bytes.
fn block(rng: &mut Rng, cells: [Range<u64>; 2]) -> Block {
    let first = rng.u32(2..1 << 20) << 8;
    match rng.u8(..8) {
        0 | 1 => Block::new(cells, |_| 0),
        2 => Block::new(cells, |_| 1),
        _ => Block::new(cells, |nth| first + nth),
    }
}

impl Client {
    fn new(world: Shared, number: usize) -> Self {
        let link = Arc::new(Link::new(world.clone(), number));
        let location = plainly(link.clone().into_location().unwrap()).with_options(|options| {
            options.cache = IndexCache::new(1 << 20, 64);
            options.chunk_cache = ChunkCache::new(1 << 20);
        });
        let metadata = world.lock().model.metadata();
        let array =
            Array::from_state(State::new(&location.join(PATH).unwrap(), metadata, None).unwrap());
        let rate = [0.2, 1.0, 1.0, 5.0][world.lock().rng.usize(..4)];
        let clock = SkewedClock { world: world.clone(), origin: Instant::now(), rate };
        Self { world, number, link, clock, array }
    }

    fn shape(&self) -> Shape {
        [self.array.shape()[0], self.array.shape()[1]]
    }

    fn choose(&self) -> Action {
        let rng = &mut self.world.lock().rng;
        let shape = self.shape();
        let axis = usize::from(rng.u8(..8) == 0);
        let mut cells = shape.map(|length| some_of(rng, length));
        match rng.u8(..20) {
            0..=4 => Action::Write(block(rng, cells)),
            5..=10 => {
                cells = shape.map(|length| 0..length);
                cells[axis] = 0..rng.u64(1..4);
                Action::Append { axis, frames: block(rng, cells) }
            }
            11..=13 => {
                let mut wanted = shape;
                wanted[axis] = (shape[axis] + rng.u64(..7)).saturating_sub(3).max(axis as u64);
                Action::Resize { seen: shape, wanted }
            }
            14 => Action::Attribute { name: format!("a{}", rng.u8(..2)), value: rng.u32(..3) },
            15 => Action::Refresh,
            _ => Action::Read(cells),
        }
    }

    async fn call(&mut self, action: Action, is_cancelled: bool) -> Result<()> {
        let monitor = is_cancelled.then(Monitor::default);
        let number = {
            let world = &mut *self.world.lock();
            let number = world.model.begin(action.clone(), world.bucket.clock);
            world.note(|| format!("client {} begins call {number}: {action:?}", self.number));
            if let Some(monitor) = monitor.clone() {
                let delay = world.millis(500);
                world.after(delay, move |_| monitor.cancel());
            }
            number
        };
        self.link.call.store(number, Ordering::Relaxed);
        let location = self.array.location().clone();
        let call = Call::simulated(&location, monitor, &self.clock);
        let mut report = Report::default();
        let plan = plan(call.io(), &mut self.array, &action, &mut report);
        let outcome = call.io().supervise(plan).await;
        report.has_warning = self.array.warning().is_some();

        let world = &mut *self.world.lock();
        world.note(|| format!("call {number} ends: {outcome:?}, {report:?}"));
        world.count(match &outcome {
            Ok(()) => action.name(),
            Err(Error::Cancelled) => "cancelled",
            Err(Error::InDoubt { .. }) => "in doubt",
            Err(_) => "failed",
        });
        world.model.end(number, &outcome, &report);
        outcome
    }
}

fn values_of(block: &Block, depth: u64) -> Result<Values> {
    let [rows, columns] = block.shape();
    let elements = block.values.iter().flat_map(|&value| repeat_n(value, depth as usize));
    Ok(Values::new(DataType::UInt32, &[rows, columns, depth], Vec::from_iter(elements))?)
}

async fn plan(io: Io<'_>, array: &mut Array, action: &Action, report: &mut Report) -> Result<()> {
    let depth = array.shape()[2];
    match action {
        Action::Write(block) => {
            let values = values_of(block, depth)?;
            let view = values.as_view(array.data_type())?;
            let part = view.pair(Selection::axes(block.cells.clone()).resolve(array.grid())?)?;
            array.write_part(io, &part, view.cells()).await?;
        }
        Action::Append { axis, frames } => {
            array.append_to(io, *axis, &values_of(frames, depth)?, &mut report.added).await?;
        }
        Action::Resize { wanted: [rows, columns], .. } => {
            array.resize_to(io, &[*rows, *columns, depth]).await?;
        }
        Action::Attribute { name, value } => {
            let set = |all: &mut crate::JsonObject| drop(all.insert(name.clone(), (*value).into()));
            array.change_attributes(io, set).await?;
        }
        Action::Refresh => array.state = array.state.current(io).await?,
        Action::Read([rows, columns]) => {
            let selection = Selection::axes([rows.clone(), columns.clone(), 0..1]);
            report.values =
                Vec::from_values(array.read_values::<Values>(io, &[selection]).await?.remove(0))?;
        }
    }
    Ok(())
}
