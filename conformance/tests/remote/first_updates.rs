//! Calls that create one dataset at the same time, each with a coordinate of its own.

use std::sync::Arc;
use std::time::Duration;

use rstest::rstest;
use zarr_array::store::object_store::memory::InMemory;
use zarr_array::store::{BucketStore, MemoryStore, Store};
use zarr_array::{Array, DataType, Group, Index, IntoLocation, Location, Selection, Values};
use zarr_dataset::{Dataset, Result, Source, UpdateOptions, Variable, update};

fn along(dimension: &str) -> Dataset {
    let group = Group::create(&MemoryStore::default()).unwrap();
    let builder = Array::builder([2], DataType::Int32).dimension_names([dimension]);
    builder.create_from(group.join(dimension).unwrap(), [1, 2]).unwrap();
    Dataset::open(group.location()).unwrap()
}

/// Whenever its values are asked for, which is under the lock, it tries another call.
struct WithRival(Dataset, Location, Dataset);

impl Source for WithRival {
    fn variables(&self, _: &Dataset) -> Result<Dataset> {
        Ok(self.0.clone())
    }

    fn read(&self, variable: &Variable, indices: Vec<Index>) -> Result<Values> {
        let rival = || update(&self.2, &self.1, &UpdateOptions::default());
        let outcome = std::thread::scope(|scope| scope.spawn(rival).join().unwrap());
        let error = outcome.expect_err("the rival must wait").to_string();
        assert!(error.contains(".group"), "{error}");
        Ok(variable.array().read(Selection::axes(indices))?)
    }
}

#[rstest]
fn first_calls_with_different_coordinates_wait_for_each_other(
    #[values(false, true)] is_bucket: bool,
    #[values(["time", "x"], ["x", "time"])] names: [&str; 2],
) {
    let store: Arc<dyn Store> = match is_bucket {
        true => Arc::new(BucketStore::new(Arc::new(InMemory::new()), "")),
        false => Arc::new(MemoryStore::default()),
    };
    let target = store.clone().into_location().unwrap();
    Group::create(&target).unwrap();
    let hasty = target.clone().with_options(|it| it.conflict_timeout = Duration::from_millis(20));
    let [first, second] = names.map(along);
    let options = UpdateOptions::default();
    update(&WithRival(first, hasty, second.clone()), &target, &options).unwrap();
    update(&second, &target, &options).unwrap();

    let stored = Dataset::open(&target).unwrap();
    for name in names {
        assert_eq!(stored.variable(name).unwrap().read::<Vec<i32>>(..).unwrap(), [1, 2]);
    }
    // zarr-python would warn of any other folder.
    assert_eq!(store.list("").unwrap().folders, ["time", "x"]);
}
