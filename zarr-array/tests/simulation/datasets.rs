//! Clients update a group as datasets are updated: under its lease, with the data before their
//! coordinate. Beside that they create arrays from values, behind a marker.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;

use super::client::Client;
use super::setup::{builder, consolidated_shape, rows_for, rows_of};
use super::world::{Check, Scenario};
use crate::{Array, Error, Group, Json, Location, Node, Result, s};

pub struct Datasets {
    root: Location,
    model: Mutex<Model>,
}

#[derive(Default)]
struct Model {
    /// Each update adds one step, whose value stands for the call.
    time: Vec<u32>,
    /// Counts the runs of all updates' work. Each stores its number in a cell and an attribute.
    runs: u32,
    stored_runs: [u32; 2],
    /// For each call that creates an array, whether that has opened yet.
    created: BTreeMap<usize, bool>,
}

fn value_of(call: usize) -> u32 {
    call as u32 + 1
}

fn ensure(is_right: bool, problem: impl FnOnce() -> String) -> Check {
    is_right.then_some(()).ok_or_else(problem)
}

impl Datasets {
    pub fn new(rng: &mut Rng, root: &Group) -> Self {
        for (name, rows) in [("time", 0), ("data", 0), ("runs", 2)] {
            builder(rng, root, rows).create(root.join(name).unwrap()).unwrap();
        }
        Self { root: root.location().clone(), model: Mutex::default() }
    }

    /// It can go on from wherever an earlier run has stopped.
    fn update(&self, group: &Group, call: usize) -> Result<()> {
        let mut model = self.model.lock().unwrap();
        model.runs += 1;
        let run = model.runs;
        drop(model);
        let (mut time, mut data) = (group.array("time")?, group.array("data")?);
        if !rows_of(&time)?.contains(&value_of(call)) {
            if data.shape()[0] > time.shape()[0] {
                data.resize([time.shape()[0], data.shape()[1], data.shape()[2]])?;
            }
            data.append(0, rows_for(&data, &[value_of(call)]))?;
            time.append(0, rows_for(&time, &[value_of(call)]))?;
        }
        let mut runs = group.array("runs")?;
        if run.is_multiple_of(2) {
            runs.write(.., run)?
        } else {
            runs.write(s![0, 0], run)?
        }
        runs.update_attributes(|all| drop(all.insert("run".into(), run.into())))
    }

    fn check_updated(&self, call: usize) -> Check {
        let step = self.model.lock().unwrap().time.iter().position(|&it| it == value_of(call));
        let step = step.ok_or("reports a step that is not there")? as u64;
        let copy = consolidated_shape(&self.root, "time").map_err(|error| error.to_string())?;
        ensure(copy.is_none_or(|[steps, _]| steps > step), || "is not consolidated".into())
    }

    /// An array that is created from values opens with all of them or not at all, and then stays.
    fn observe_created(&self, model: &mut Model, call: usize) -> Result<Check> {
        let has_opened = model.created.entry(call).or_default();
        Ok(match Node::open(self.root.join(&format!("new{call}"))?) {
            Ok(Node::Array(array)) => {
                *has_opened = true;
                let rows = rows_of(&array)?;
                ensure(rows == [value_of(call); 3], || format!("shows an array with {rows:?}"))
            }
            // One that has failed is a group while it is removed.
            Ok(Node::Group(_)) | Err(Error::NotFound { .. } | Error::UnfinishedCopy { .. }) => {
                ensure(!*has_opened, || "hides an array that was whole".into())
            }
            Err(error) => return Err(error),
        })
    }

    fn observe_dataset(&self, model: &mut Model) -> Result<Check> {
        let open = |name| Array::open(self.root.join(name)?);
        let (time, data, runs) =
            (rows_of(&open("time")?)?, rows_of(&open("data")?)?, open("runs")?);
        let old = std::mem::replace(&mut model.time, time.clone());
        let is_new = |at: usize| time[at] > 0 && !time[..at].contains(&time[at]);
        if !time.starts_with(&old) || !(0..time.len()).all(is_new) || !data.starts_with(&time) {
            return Ok(Err(format!(
                "turns the steps {old:?} into {time:?}, over the data {data:?}"
            )));
        }
        let copies =
            [consolidated_shape(&self.root, "time")?, consolidated_shape(&self.root, "data")?];
        if matches!(copies, [Some([steps, _]), Some([rows, _])] if steps > rows) {
            return Ok(Err("consolidates a coordinate that is longer than its data".into()));
        }
        let attribute = runs.attributes().get("run").and_then(Json::to_int).unwrap_or(0);
        let new = [runs.read(s![0, 0, 0])?, attribute];
        let old = std::mem::replace(&mut model.stored_runs, new);
        let problem = || format!("lets an earlier holder turn the runs {old:?} into {new:?}");
        Ok(ensure(new[0] >= old[0] && new[1] >= old[1], problem))
    }
}

impl Scenario for Datasets {
    fn work(&self, client: &mut Client) -> Option<()> {
        let group = client.insist(|root| Group::open(root))?;
        for _ in 0..2 {
            let creates = !client.is_last && client.rng.u8(..4) == 0;
            let (is_nested, new) = (client.rng.bool(), builder(&mut client.rng, &group, 3));
            let ended = client.call(if creates { "create" } else { "update" }, |call| {
                if creates {
                    let location = group.join(&format!("new{call}"))?;
                    return new.create_from(location, value_of(call)).map(drop);
                }
                group.exclusively("time", false, |group| match is_nested {
                    true => group.exclusively("data", false, |group| self.update(group, call)),
                    false => self.update(group, call),
                })
            })?;
            let check = match ended.outcome {
                Ok(()) if creates => {
                    let has_opened = self.model.lock().unwrap().created[&ended.number];
                    ensure(has_opened, || "reports an array that does not open".into())
                }
                Ok(()) => self.check_updated(ended.number),
                Err(_) if ended.is_excused => Ok(()),
                // It could not learn that its lease was lost, and so has not run again.
                Err(Error::LeaseLost { .. } | Error::Stale { .. }) if ended.had_mishap => Ok(()),
                // Its marker has met a copy of itself. A real client would compare the bytes.
                Err(Error::Occupied { .. }) if creates && ended.had_lost_answer => Ok(()),
                Err(error) => Err(format!("fails for no reason: {error}")),
            };
            client.check(ended.number, check);
        }
        Some(())
    }

    fn observe(&self, call: usize, key: &str, _: u64) -> Check {
        let model = &mut self.model.lock().unwrap();
        let check = match key.starts_with("new") {
            true => self.observe_created(model, call),
            false => self.observe_dataset(model),
        };
        check.unwrap_or_else(|error| Err(format!("makes an array unreadable: {error}")))
    }
}
