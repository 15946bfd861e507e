//! Runs the real plans of several clients against one bucket, with all timing and all mishaps drawn
//! from a seed, and holds what happens to a plain model.
//!
//! `ZARRKIT_HISTORIES` says how many seeds to run. `ZARRKIT_SEED` replays one and prints its requests.

mod bucket;
mod client;
mod link;
mod model;
mod setup;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use rayon::prelude::*;

use self::link::Fault;
use self::world::{History, Tally};

const QUICK_SET: u64 = 400;

fn setting(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().expect("it must be a whole number"))
}

fn run(seed: u64, fault: Option<Fault>, is_traced: bool) -> History {
    catch_unwind(|| world::run(seed, fault, is_traced))
        .unwrap_or_else(|_| panic!("a plan has panicked; replay it with ZARRKIT_SEED={seed}"))
}

fn add(mut all: Tally, more: Tally) -> Tally {
    more.into_iter().for_each(|(name, count)| *all.entry(name).or_default() += count);
    all
}

#[test]
fn no_history_breaks_the_model() {
    if let Some(seed) = setting("ZARRKIT_SEED") {
        let history = run(seed, None, true);
        println!("{}", history.trace.join("\n"));
        return assert_eq!(history.violation, None);
    }
    let count = setting("ZARRKIT_HISTORIES").unwrap_or(QUICK_SET);
    let check = |seed| match run(seed, None, false) {
        History { violation: Some(violation), .. } => {
            Err(format!("{violation}; replay it with ZARRKIT_SEED={seed}"))
        }
        History { tally, .. } => Ok(tally),
    };
    let all = (0..count).into_par_iter().map(check).try_reduce(BTreeMap::new, |a, b| Ok(add(a, b)));
    let tally = all.unwrap_or_else(|violation| panic!("{violation}"));
    println!("{count} histories: {tally:#?}");
    for event in ["append", "resize", "read", "write", "cancelled", "kill", "pause", "takeover"] {
        assert!(tally.contains_key(event), "no history has a {event}");
    }
}

#[test]
fn a_seed_replays_its_history() {
    for seed in 0..10 {
        assert!(run(seed, None, true).trace == run(seed, None, true).trace, "seed {seed}");
    }
}

fn assert_caught(fault: Fault) {
    let caught = (0..5000).find_map(|seed| Some((seed, run(seed, Some(fault), false).violation?)));
    let (seed, violation) = caught.unwrap_or_else(|| panic!("{fault:?} goes unnoticed"));
    println!("{fault:?}, at seed {seed}: {violation}");
}

#[test]
fn a_dropped_condition_is_caught() {
    assert_caught(Fault::DroppedCondition);
}

#[test]
fn an_early_commit_is_caught() {
    assert_caught(Fault::EarlyCommit);
}

#[test]
fn a_skipped_look_at_the_lease_is_caught() {
    assert_caught(Fault::SkippedLook);
}

#[test]
fn a_skipped_fence_on_the_document_is_caught() {
    assert_caught(Fault::UnfencedDocument);
}

#[test]
fn a_skipped_fence_on_absent_objects_is_caught() {
    assert_caught(Fault::UnfencedAbsence);
}

#[test]
fn a_lost_answer_that_is_taken_for_a_failure_is_caught() {
    assert_caught(Fault::WrongVerdict);
}

#[test]
fn a_cache_that_ignores_versions_is_caught() {
    assert_caught(Fault::StaleCache);
}
