//! Updates and appends beside a map from labels to values. The memory is so small that most
//! variables take many blocks. `zarr-py/tests/test_generated_updates.py` has xarray as the judge.

use std::collections::BTreeMap;

use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, DataType, Group, Index, Location, Selection, Values};
use zarr_dataset::{
    AppendOptions, Dataset, Result, Source, UpdateOptions, Variable, append, update,
};

type Cells = BTreeMap<(i32, i32), f64>;

fn target(memory: u64) -> Location {
    Location::new(MemoryStore::default()).with_options(|options| options.memory = memory)
}

/// Each variable has a value for each pair of labels.
fn dataset(ys: &[i32], xs: &[i32], variables: Vec<(&str, ArrayBuilder, Values)>) -> Dataset {
    let group = Group::create(&MemoryStore::default()).unwrap();
    for (name, labels) in [("y", ys), ("x", xs)] {
        let builder =
            Array::builder([labels.len() as u64], DataType::Int32).dimension_names([name]);
        builder.compressors([]).create_from(group.join(name).unwrap(), labels).unwrap();
    }
    for (name, builder, values) in variables {
        let builder = builder.dimension_names(["y", "x"]).compressors([]);
        builder.create_from(group.join(name).unwrap(), values.view()).unwrap();
    }
    Dataset::open(group.location()).unwrap()
}

fn floats(ys: &[i32], xs: &[i32], name: &str, value: impl FnMut((i32, i32)) -> f64) -> Dataset {
    let shape = [ys.len() as u64, xs.len() as u64];
    let pairs = ys.iter().flat_map(|&y| xs.iter().map(move |&x| (y, x)));
    let values = Values::new(DataType::Float64, &shape, Vec::from_iter(pairs.map(value))).unwrap();
    dataset(ys, xs, vec![(name, Array::builder(shape, DataType::Float64).chunks([2, 3]), values)])
}

/// The cells that are not missing.
fn cells(target: &Location, name: &str) -> Cells {
    let stored = Dataset::open(target).unwrap();
    let [ys, xs] =
        ["y", "x"].map(|name| stored.variable(name).unwrap().read::<Vec<i32>>(..).unwrap());
    assert!(ys.is_sorted() && xs.iter().rev().is_sorted(), "{ys:?}, {xs:?}");
    let values: Vec<f64> = stored.variable(name).unwrap().read(..).unwrap();
    assert_eq!(values.len(), ys.len() * xs.len());
    let pairs = ys.iter().flat_map(|&y| xs.iter().map(move |&x| (y, x)));
    pairs.zip(values).filter(|(_, value)| !value.is_nan()).collect()
}

/// Some of the `stored` labels and of those that follow, in any order. The new ones are added.
fn some_labels(random: &mut fastrand::Rng, stored: &mut Vec<i32>, step: i32) -> Vec<i32> {
    let mut labels = Vec::from_iter(stored.iter().copied().filter(|_| random.bool()));
    for _ in 0..random.usize(usize::from(labels.is_empty())..4) {
        stored.push(stored[stored.len() - 1] + step * random.i32(1..3));
        labels.push(stored[stored.len() - 1]);
    }
    random.shuffle(&mut labels);
    labels
}

#[test]
fn any_run_of_updates_gives_each_label_its_last_value() {
    for seed in 0..60 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let target = target([64, 512, 4096, 1 << 20][seed as usize % 4]);
        let (mut ys, mut xs) = (vec![0, 1], vec![0, -1]);
        // Its fill value is a number, so a missing one must be written.
        let packed = Array::builder([2, 2], DataType::Int16).chunks([2, 2]);
        let packed = if random.bool() { packed.shards([4, 4]) } else { packed };
        let packed = packed.attribute("scale_factor", 0.5).attribute("_FillValue", -1);
        let zeros = Values::zeros(DataType::Int16, &[2, 2]).unwrap();
        update(&dataset(&ys, &xs, vec![("a", packed, zeros)]), &target, &UpdateOptions::default())
            .unwrap();
        let first = Cells::from([(0, 0), (0, -1), (1, 0), (1, -1)].map(|pair| (pair, 0.0)));
        let mut model = BTreeMap::from([("a", first)]);

        for _ in 0..4 {
            let lengths = [ys.len(), xs.len()];
            let given = [some_labels(random, &mut ys, 1), some_labels(random, &mut xs, -1)];
            let name = ["a", "a", "b", "c"][random.usize(..4)];
            let source = floats(&given[0], &given[1], name, |pair| {
                let value = f64::from(random.u8(..)) / 2.0;
                model.entry(name).or_default().insert(pair, value);
                value
            });
            let added = update(&source, &target, &UpdateOptions::default()).unwrap().added;
            let count = |name| added.get(name).map_or(0, |&count| count as usize);
            assert_eq!([lengths[0] + count("y"), lengths[1] + count("x")], [ys.len(), xs.len()]);
            for (name, expected) in &model {
                assert_eq!(cells(&target, name), *expected, "seed {seed}, {name}");
            }
        }
    }
}

fn along_y() -> AppendOptions {
    let mut options = AppendOptions::default();
    options.dimension = "y".into();
    options
}

#[test]
fn an_append_skips_what_is_stored_and_names_the_cell_that_differs() {
    let (target, xs) = (target(512), [9, 8, 7, 6]);
    let add = |ys: &[i32], odd| {
        let value = |pair: (i32, i32)| if pair == odd { -1.0 } else { (pair.0 * pair.1).into() };
        append(&floats(ys, &xs, "a", value), &target, &along_y()).map(|it| (it.added, it.skipped))
    };
    assert_eq!(add(&[1, 2, 3], (0, 0)).unwrap(), (3, 0));
    assert_eq!(add(&[1, 3, 4, 5], (0, 0)).unwrap(), (2, 2));
    let error = add(&[2, 4, 5, 6], (5, 7)).unwrap_err().to_string();
    assert_eq!(error, r#""a" is stored with other values at y 5, x 7"#);
    let expected = (1..=5).flat_map(|y| xs.map(|x| ((y, x), f64::from(y * x))));
    assert_eq!(cells(&target, "a"), expected.collect());
}

/// Gives each row of the target the values of the row above it.
struct Shifted(Dataset);

impl Source for Shifted {
    fn variables(&self, _: &Dataset) -> Result<Dataset> {
        Ok(self.0.clone())
    }

    fn read(&self, variable: &Variable, mut indices: Vec<Index>) -> Result<Values> {
        if let [Index::Slice { start: Some(start), stop: Some(stop), .. }, _] = indices[..] {
            indices[0] = Index::List((start - 1..stop - 1).collect());
        }
        Ok(variable.array().read(Selection::axes(indices))?)
    }
}

#[test]
fn a_source_that_reads_the_target_is_written_rightly_or_stopped() {
    let (ys, xs) = (Vec::from_iter(0..8), [2, 1, 0]);
    let shift = |memory| {
        let target = target(memory);
        let options = UpdateOptions::default();
        update(&floats(&ys, &xs, "a", |(y, _)| y.into()), &target, &options).unwrap();
        let outcome = update(&Shifted(Dataset::open(&target).unwrap()), &target, &options);
        (outcome, cells(&target, "a"))
    };
    let (outcome, found) = shift(1 << 20);
    assert!(
        outcome.is_ok() && found.iter().all(|(&(y, _), &value)| value == f64::from((y + 7) % 8))
    );
    let (outcome, found) = shift(64);
    assert!(outcome.unwrap_err().to_string().contains("has changed while it was written"));
    assert!(found.iter().all(|(&(y, _), &value)| [y, (y + 7) % 8].map(f64::from).contains(&value)));
}
