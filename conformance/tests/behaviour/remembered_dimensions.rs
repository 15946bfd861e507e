//! Arrays that remember the dimension by which an axis grows.

use rstest::rstest;
use zarr_array::grid::{DimensionSpec, Edges, Run};
use zarr_array::store::MemoryStore;
use zarr_array::{
    Array, ArrayBuilder, DimensionGrid, Json, Location, VaryingDimension, ZarrFormat,
};
use zarr_tiled::{Calendar, TiledDimension};
use zarr_tools::{CopyOptions, CopyPlan};

use crate::support::*;

const FIELD: &str = "zarrkit.dimensions";

fn months() -> TiledDimension {
    TiledDimension::months(2023, 1, 1).unwrap()
}

/// A store with `days` of ones in monthly shards.
fn daily(days: u64) -> MemoryStore {
    let store = MemoryStore::default();
    let builder = bytes_array(&[days, 2]).chunks([1, 2]).shards_along(0, months());
    builder.create(&store).unwrap().write(.., 1_u8).unwrap();
    store
}

fn reopened(store: &MemoryStore) -> Array {
    Array::open(store).unwrap()
}

fn with_no_dimensions(store: &MemoryStore) -> Array {
    let location = Location::new(store.clone());
    Array::open(location.with_options(|options| options.dimensions = Default::default())).unwrap()
}

fn edges(store: &MemoryStore, axis: usize) -> Vec<u64> {
    let array = Array::open(store).unwrap();
    let Edges::Runs(runs) = &array.metadata().grid.axes[axis] else { panic!("it is regular") };
    runs.iter().flat_map(|&Run { size, count }| vec![size; count as usize]).collect()
}

fn field(store: &MemoryStore) -> Option<Json> {
    json(get(store, "zarr.json")).get(FIELD).cloned()
}

/// Changes the document as another program would.
fn set(store: &MemoryStore, name: &str, value: &str) {
    let mut document = json(get(store, "zarr.json")).as_object().unwrap().clone();
    document.insert(name.into(), json(value));
    put(store, "zarr.json", Json::from(document).to_string());
}

#[test]
fn seventy_appends_through_fresh_handles_land_in_monthly_shards() {
    let store = daily(0);
    for day in 0..70_u8 {
        reopened(&store).append(0, [day, 1]).unwrap();
    }
    let array = Array::open(&store).unwrap();
    let days = (0..3).map(|shard| array.grid().chunk(&[shard, 0]).visible[0]);
    assert_eq!(Vec::from_iter(days), [31, 28, 11]);
    assert_eq!(keys(&store), ["c/0/0", "c/1/0", "c/2/0", "zarr.json"]);
    assert_eq!(all(&array), Vec::from_iter((0..70).flat_map(|day| [day, 1])));
}

#[test]
fn the_stored_form_is_as_documented() {
    let documented = r#"{"must_understand": false, "axes": [{"name": "zarrkit.months", "configuration":
        {"start": "2023-01-01", "calendar": "proleptic_gregorian", "steps_per_day": 1}}, null]}"#;
    assert_eq!(field(&daily(0)), Some(json(documented)));
}

#[test]
fn resizes_and_streams_go_on_by_the_calendar() {
    let store = daily(3);
    reopened(&store).resize([40, 2]).unwrap();
    reopened(&store).resize([10, 2]).unwrap();
    let mut stream = reopened(&store).stream(0).unwrap();
    stream.push([2_u8; 2 * 90]).unwrap();
    stream.finish().unwrap();
    assert_eq!(edges(&store, 0), [31, 28, 31, 30]);
    assert_eq!(field(&store), field(&daily(0)));
}

#[test]
fn each_axis_remembers_its_own() {
    let store = MemoryStore::default();
    let builder = bytes_array(&[0, 0])
        .chunks_along(0, Calendar::Days360.months(2023, 2, 21).unwrap())
        .chunks_along(1, TiledDimension::new([5, 5, 2]).unwrap());
    builder.create(&store).unwrap();
    reopened(&store).resize([41, 13]).unwrap();
    assert_eq!(edges(&store, 0), [10, 30, 30]);
    assert_eq!(edges(&store, 1), [5, 5, 2, 5]);

    reopened(&store).forget_dimension(0).unwrap();
    reopened(&store).resize([71, 18]).unwrap();
    assert_eq!(edges(&store, 0), [10, 30, 30, 1]);
    assert_eq!(edges(&store, 1), [5, 5, 2, 5, 5]);
}

#[rstest]
#[case::listed(VaryingDimension::new([31, 28]).unwrap())]
#[case::regular(Calendar::Days360.months(2023, 1, 1).unwrap())]
fn plain_edges_store_no_field(#[case] dimension: impl DimensionGrid + 'static) {
    let store = MemoryStore::default();
    bytes_array(&[3]).chunks_along(0, dimension).create(&store).unwrap().resize([99]).unwrap();
    assert_eq!(field(&store), None);
}

#[test]
fn only_growth_of_its_axis_needs_the_dimension_to_be_registered() {
    let store = daily(5);
    let before = contents(&store);
    let mut array = with_no_dimensions(&store);
    let advice = ["axis 0", "zarrkit.months", "zarr_tiled::registry()", "forget_dimension"];
    assert_fails(array.append(0, [2_u8; 2]), &advice);
    assert_fails(array.resize([99, 2]), &advice);
    assert_fails(array.add_edges(0, [28]), &advice);
    assert_fails(array.stream(0).unwrap().push([2_u8; 2]), &advice);
    assert_eq!(contents(&store), before);

    array.write(.., 3_u8).unwrap();
    array.resize([2, 3]).unwrap();
    array.update_attributes(|attributes| drop(attributes.insert("a".into(), 1.into()))).unwrap();
    assert_eq!(all(&array), [3, 3, 0, 3, 3, 0]);
    assert_eq!(field(&store), field(&daily(0)));
}

#[test]
fn an_attached_dimension_needs_no_registry_and_is_remembered() {
    let store = daily(5);
    Array::open(&store).unwrap().forget_dimension(0).unwrap();
    let mut array = with_no_dimensions(&store);
    array.attach(0, months()).unwrap();
    assert_eq!(field(&store), None);
    array.append(0, [2_u8; 2]).unwrap();
    assert_eq!(field(&store), field(&daily(0)));

    // January is as long in a leap year, so the calendar can still be replaced.
    array.attach(0, TiledDimension::months(2024, 1, 1).unwrap()).unwrap();
    array.resize([6, 2]).unwrap();
    reopened(&store).resize([32, 2]).unwrap();
    assert_eq!(edges(&store, 0), [31, 29]);
}

#[test]
fn edges_that_another_program_added_stop_growth_until_the_dimension_is_forgotten() {
    let store = daily(31);
    let mut stale = reopened(&store);
    let grid = r#"{"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [[31, 9], 2]}}"#;
    set(&store, "chunk_grid", grid);
    let advice = ["chunk 1 is 9 long and should be 28", "forget_dimension"];
    assert_fails(stale.append(0, [2_u8; 2]), &advice);
    assert_fails(reopened(&store).remembered_dimension(0), &advice);

    stale.forget_dimension(0).unwrap();
    reopened(&store).resize([45, 2]).unwrap();
    assert_eq!(edges(&store, 0), [31, 9, 5]);
    assert_eq!(field(&store), None);
}

#[test]
fn added_edges_must_follow_the_dimension() {
    let store = daily(5);
    reopened(&store).add_edges(0, [28]).unwrap();
    assert_fails(reopened(&store).add_edges(0, [30]), &["should be 31", "forget_dimension"]);
    assert_eq!(edges(&store, 0), [31, 28]);
}

#[rstest]
#[case("7", "one entry for each axis")]
#[case("[]", "one entry for each axis")]
#[case("[7, null]", "not a name and a configuration")]
#[case(r#"[{"name": "zarrkit.months", "configuration": 7}, null]"#, "not a name and a")]
#[case(r#"["zarrkit.months", null]"#, r#""start" is not given"#)]
#[case(r#"["example.moons", null]"#, "not registered")]
#[case(r#"[{"name": "zarrkit.tiled", "configuration": {"pattern": [0]}}, null]"#, "at least 1")]
#[case(
    r#"[{"name": "zarrkit.tiled", "configuration": {"pattern": [31], "skip": 1}}, null]"#,
    "skip"
)]
fn a_damaged_field_stops_only_growth(#[case] axes: &str, #[case] cause: &str) {
    let damaged = || {
        let store = daily(2);
        set(&store, FIELD, &format!(r#"{{"must_understand": false, "axes": {axes}}}"#));
        store
    };
    let mut array = reopened(&damaged());
    assert_eq!(all(&array), [1; 4]);
    assert_fails(array.resize([40, 2]), &[cause, "forget_dimension"]);
    array.forget_dimension(0).unwrap();
    array.resize([40, 2]).unwrap();

    let store = damaged();
    let mut array = Array::open(&store).unwrap();
    array.attach(0, months()).unwrap();
    array.resize([40, 2]).unwrap();
    assert_eq!(field(&store), field(&daily(0)));
}

type Change = fn(&Array, ArrayBuilder) -> ArrayBuilder;

#[rstest]
#[case::unchanged(|_: &Array, builder| builder, ZarrFormat::V3, true)]
#[case::other_chunks(|_: &Array, builder: ArrayBuilder| builder.chunks([1, 1]), ZarrFormat::V3, true)]
#[case::other_axis(|_: &Array, builder: ArrayBuilder| builder.shards([1, 4]), ZarrFormat::V3, true)]
#[case::unsharded(|_: &Array, builder: ArrayBuilder| builder.without_shards(), ZarrFormat::V3, false)]
#[case::other_edges(
    |_: &Array, builder: ArrayBuilder| builder.shards_along(0, VaryingDimension::new([31, 9]).unwrap()),
    ZarrFormat::V3,
    false
)]
#[case::v2(|_: &Array, builder| builder, ZarrFormat::V2, false)]
fn a_copy_remembers_while_the_axis_keeps_its_edges(
    #[case] change: Change,
    #[case] format: ZarrFormat,
    #[case] is_kept: bool,
) {
    let source = daily(40);
    let copy = MemoryStore::default();
    let mut options = CopyOptions::default();
    options.zarr_format = Some(format);
    let [from, to] = [&source, &copy].map(|store| Location::new(store.clone()));
    let mut plan = CopyPlan::new(&from, &to, &options).unwrap();
    plan.lay_out(change).unwrap();
    plan.run().unwrap();

    let array = Array::open(&copy).unwrap();
    assert_eq!(array.metadata().extensions.get(FIELD).cloned(), field(&source).filter(|_| is_kept));
    assert_eq!(all(&array), [1; 80]);
}

/// Chunks of 1, 3, 5, ... times a factor.
#[derive(Debug)]
struct Squares(u64);

impl DimensionGrid for Squares {
    fn chunk_start(&self, chunk: u64) -> u64 {
        chunk.saturating_mul(chunk).saturating_mul(self.0)
    }

    fn chunk_at(&self, index: u64) -> u64 {
        (index / self.0).isqrt()
    }

    fn spec(&self) -> Option<DimensionSpec> {
        Some(DimensionSpec::new("example.squares").with("factor", self.0))
    }
}

#[test]
fn an_outside_crate_adds_to_the_registry() {
    let store = MemoryStore::default();
    bytes_array(&[0]).chunks_along(0, Squares(2)).create(&store).unwrap();
    assert_fails(reopened(&store).resize([9]), &["example.squares", "Options::dimensions"]);

    let registry = zarr_tiled::registry().with("example.squares", |settings| {
        Ok(Squares(settings.get("factor").and_then(Json::to_int).ok_or("no factor")?))
    });
    let location =
        Location::new(store.clone()).with_options(|options| options.dimensions = registry);
    Array::open(location).unwrap().resize([9]).unwrap();
    assert_eq!(edges(&store, 0), [2, 6, 10]);
}
