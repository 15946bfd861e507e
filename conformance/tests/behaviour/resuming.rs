//! A resumed copy gives what a fresh one would, or refuses.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rstest::rstest;
use zarr_array::store::{Condition, Error, MemoryStore};
use zarr_array::{
    Array, ArrayBuilder, Group, InnerOrder, Location, Options, Threads, ZarrFormat, s,
};
use zarr_tools::{CopyOptions, CopyPlan};

use crate::support::*;

#[derive(Debug, Clone, Copy)]
enum Route {
    Same,
    Regroup,
    Values,
    Part,
    OtherFormat,
}

/// Two arrays, of which the first lacks a chunk, and a file.
fn source() -> MemoryStore {
    let store = MemoryStore::default();
    for path in ["a", "b"] {
        let location = Location::new(store.clone()).join(path).unwrap();
        let array = bytes_array(&[24]).chunks([2]).create(location).unwrap();
        array.write(.., Vec::from_iter(1..=24_u8)).unwrap();
    }
    open(&store, "a").write(s![4..6], 0_u8).unwrap();
    put(&store, "a/notes.txt", "old");
    store
}

fn open(store: &MemoryStore, path: &str) -> Array {
    Array::open(Location::new(store.clone()).join(path).unwrap()).unwrap()
}

/// A copy whose first run stops at the last object of its last array.
struct Interrupted {
    source: Location,
    target: MemoryStore,
    route: Route,
    written: Arc<Mutex<Vec<String>>>,
    destination: Location,
}

impl Interrupted {
    fn new(source: Location, route: Route) -> Self {
        let (target, written) = (MemoryStore::default(), Arc::new(Mutex::new(Vec::new())));
        let last = match route {
            Route::Same => "b/c/11",
            Route::Regroup => "b/c/5",
            Route::Values => "b/c/7",
            Route::Part => "b/c/10",
            Route::OtherFormat => "b/11",
        };
        let (log, has_failed) = (written.clone(), AtomicBool::new(false));
        let destination = Location::new(Hooked::new(&target, move |action, key| {
            if action == "put" && key == last && !has_failed.swap(true, Ordering::SeqCst) {
                return Err(Error::io("write", key, std::io::Error::other("injected")));
            }
            let is_chunk = action == "put" && key.ends_with(|c: char| c.is_ascii_digit());
            log.lock().unwrap().extend(is_chunk.then(|| key.to_owned()));
            Ok(())
        }));
        let this = Self { source, target, route, written, destination };
        assert_fails(this.copy(&this.destination), &["injected"]);
        this.written.lock().unwrap().clear();
        this
    }

    fn copy(&self, destination: &Location) -> zarr_array::Result<Vec<String>> {
        let layout = |_: &Array, builder: ArrayBuilder| match self.route {
            Route::Regroup => builder.shards([4]),
            Route::Values => builder.chunks([3]),
            _ => builder,
        };
        let mut options = CopyOptions::default();
        options.resume = true;
        options.zarr_format = matches!(self.route, Route::OtherFormat).then_some(ZarrFormat::V2);
        let small = |own: &mut Options| (own.threads, own.memory) = (Threads::new(1), 12);
        let destination = destination.clone().with_options(small);
        let mut plan = CopyPlan::new(&self.source, &destination, &options)?;
        plan.select(|_| matches!(self.route, Route::Part).then(|| s![2..]))?;
        plan.lay_out(layout)?;
        plan.run()
    }

    /// Returns the keys of the chunks that this stores.
    fn resume_to_a_fresh_copy(&self) -> Vec<String> {
        self.copy(&self.destination).unwrap();
        let fresh = MemoryStore::default();
        self.copy(&Location::new(fresh.clone())).unwrap();
        assert_eq!(contents(&self.target), contents(&fresh));
        self.written.lock().unwrap().clone()
    }
}

#[rstest]
fn with_no_change_only_the_rest_is_copied(
    #[values(Route::Same, Route::Regroup, Route::Values, Route::Part, Route::OtherFormat)]
    route: Route,
) {
    let written = Interrupted::new(Location::new(source()), route).resume_to_a_fresh_copy();
    // A block of values that was cut short is copied again whole.
    assert!(written.len() <= 3 && written.iter().all(|key| key.starts_with("b/")), "{written:?}");
}

#[rstest]
#[case::changed_in_a_finished_array(|store: &MemoryStore| open(store, "a").write(s![2], 99_u8).unwrap())]
#[case::changed(|store: &MemoryStore| open(store, "b").write(s![2], 99_u8).unwrap())]
#[case::added(|store: &MemoryStore| open(store, "a").write(s![4], 99_u8).unwrap())]
#[case::deleted(|store: &MemoryStore| open(store, "b").write(s![..12], 0_u8).unwrap())]
#[case::file(|store: &MemoryStore| put(store, "a/notes.txt", "new"))]
fn changed_contents_are_copied_anew(
    #[case] change: fn(&MemoryStore),
    #[values(Route::Same, Route::Regroup, Route::Values, Route::Part, Route::OtherFormat)]
    route: Route,
) {
    let store = source();
    let copy = Interrupted::new(Location::new(store.clone()), route);
    change(&store);
    copy.resume_to_a_fresh_copy();
}

#[test]
fn nothing_is_kept_from_a_source_whose_versions_are_uncertain() {
    let store = source();
    // This store gives no fingerprints.
    let copy = Interrupted::new(Location::new(Hooked::new(&store, |_, _| Ok(()))), Route::Same);
    open(&store, "a").write(s![2], 99_u8).unwrap();
    assert_eq!(copy.resume_to_a_fresh_copy().len(), 23);
}

#[rstest]
fn an_object_that_was_damaged_since_is_not_kept(#[values(&[], &[3], &[0, 0])] left: &[u8]) {
    let copy = Interrupted::new(Location::new(source()), Route::Same);
    put(&copy.target, "b/c/1", left);
    assert_eq!(copy.resume_to_a_fresh_copy(), ["b/c/1", "b/c/11"]);
}

#[rstest]
#[case::attribute(|store: &MemoryStore| open(store, "a").update_attributes(|all| drop(all.insert("k".into(), 1.into()))).unwrap())]
#[case::shape(|store: &MemoryStore| open(store, "a").resize([30]).unwrap())]
#[case::node_deleted(|store: &MemoryStore| Group::open(store).unwrap().delete("a").unwrap())]
#[case::node_added(|store: &MemoryStore| drop(Group::create(Location::new(store.clone()).join("g").unwrap()).unwrap()))]
#[case::file_deleted(|store: &MemoryStore| store.delete("a/notes.txt", Condition::Always).unwrap())]
fn another_hierarchy_is_refused(
    #[case] change: fn(&MemoryStore),
    #[values(Route::Same, Route::OtherFormat)] route: Route,
) {
    let store = source();
    let copy = Interrupted::new(Location::new(store.clone()), route);
    let before = contents(&copy.target);
    change(&store);
    assert_fails(copy.copy(&copy.destination), &["have changed", "overwrite it"]);
    assert_eq!(contents(&copy.target), before);
}

#[rstest]
#[case(|options: &mut Options| options.write_empty_chunks = true)]
#[case(|options: &mut Options| options.exact_bytes = false)]
#[case(|options: &mut Options| options.inner_order = InnerOrder::Lexicographic)]
fn other_options_are_refused(#[case] change: fn(&mut Options)) {
    let copy = Interrupted::new(Location::new(source()), Route::Regroup);
    assert_fails(copy.copy(&copy.destination.clone().with_options(change)), &["other options"]);
}

#[test]
fn a_hierarchy_whose_marker_has_no_plan_is_refused() {
    let copy = Interrupted::new(Location::new(source()), Route::Same);
    let mut marker = json(get(&copy.target, "zarr.json"));
    let intent = marker.get_mut("unfinished_copy").unwrap().as_object_mut().unwrap();
    intent.retain(|field, _| field != "plan" && field != "progress");
    put(&copy.target, "zarr.json", marker.to_string());
    assert_fails(copy.copy(&copy.destination), &["which nodes and files"]);
}
