//! Copying, comparing and verifying.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use conformance::Case;
use rstest::rstest;
use zarr_array::store::{Error, LocalStore, Lockable, MemoryStore};
use zarr_array::{Array, ArrayBuilder, CodecSpec, Group, Location, Threads, Values, ZarrFormat, s};
use zarr_tiled::TiledDimension;
use zarr_tools::{CopyOptions, CopyPlan};

use crate::support::*;

type Change = fn(ArrayBuilder) -> ArrayBuilder;

fn copy(
    from: &MemoryStore,
    to: &Location,
    change: Change,
    set: impl FnOnce(&mut CopyOptions),
) -> zarr_array::Result<()> {
    copy_on(1, from, to, change, set)
}

fn copy_on(
    threads: usize,
    from: &MemoryStore,
    to: &Location,
    change: Change,
    set: impl FnOnce(&mut CopyOptions),
) -> zarr_array::Result<()> {
    let mut options = CopyOptions::default();
    set(&mut options);
    let to = to.clone().with_options(|options| options.threads = Threads::new(threads));
    let mut plan = CopyPlan::new(Location::new(from.clone()), &to, &options)?;
    plan.lay_out(|_, builder| change(builder))?;
    plan.run().map(drop)
}

fn within(memory: u64, location: Location) -> Location {
    location.with_options(|options| options.memory = memory)
}

const LAYOUTS: [Change; 7] = [
    |builder| builder.without_grid().chunks([1, 12, 10]),
    |builder| builder.without_grid().chunks([70, 2, 1]),
    |builder| builder.without_grid().chunks([7, 5, 3]),
    |builder| builder.without_grid().chunks([7, 5, 3]).shards([21, 10, 12]),
    |builder| builder.without_grid().chunks([7, 5, 3]).shards([70, 5, 6]),
    |builder| {
        builder
            .without_grid()
            .chunks([1, 6, 5])
            .shards_along(0, TiledDimension::months(2020, 1, 20).unwrap())
    },
    |builder| builder.without_grid().chunks([2, 3, 5]).inner_shards([4, 6, 5]).shards([40, 12, 10]),
];

fn filled(change: Change) -> MemoryStore {
    let store = MemoryStore::default();
    let array = change(bytes_array(&[70, 12, 10]).fill_value(9)).create(&store).unwrap();
    array.write(s![..30], Vec::from_iter((0..30 * 120).map(|at| (at % 251) as u8))).unwrap();
    array.write(s![-1, -1], 1_u8).unwrap();
    store
}

#[rstest]
fn any_layout_copies_to_the_bytes_of_a_direct_write(
    #[values(1400, 1 << 20)] memory: u64,
    #[values(1, 64)] threads: usize,
) {
    let stores = LAYOUTS.map(filled);
    for (from, source) in stores.iter().enumerate() {
        for (to, expected) in stores.iter().enumerate() {
            let copied = MemoryStore::default();
            let attempt = |memory| {
                copy_on(
                    threads,
                    source,
                    &within(memory, Location::new(copied.clone())),
                    LAYOUTS[to],
                    |_| (),
                )
            };
            // The least memory that is accepted, from the given amount on.
            let mut attempts = (0..6).map(|doublings| attempt(memory << doublings));
            attempts
                .find(|result| {
                    !result.as_ref().is_err_and(|error| error.to_string().contains("too large"))
                })
                .unwrap()
                .unwrap();
            assert!(contents(&copied) == contents(expected), "from layout {from} to {to}");
        }
    }
}

#[test]
fn every_golden_store_survives_a_change_of_format() {
    let mut copied = 0;
    let cases = Case::golden().unwrap().into_iter().filter(|case| {
        ["data_types", "fill_values", "compressors", "hierarchies"]
            .iter()
            .any(|suite| case.name.starts_with(suite))
    });
    for case in cases {
        let (source, target) = (MemoryStore::default(), MemoryStore::default());
        case.objects().unwrap().iter().for_each(|(key, bytes)| put(&source, key, bytes));
        let format = if case.name.contains("v2") { ZarrFormat::V3 } else { ZarrFormat::V2 };
        let result = copy(
            &source,
            &Location::new(target.clone()),
            |builder| builder,
            |options| options.zarr_format = Some(format),
        );
        result.unwrap_or_else(|error| panic!("{}: {error}", case.name));
        case.check_values(Arc::new(target.clone()))
            .unwrap_or_else(|error| panic!("{}: {error}", case.name));
        let [source, target] = [source, target].map(Location::new);
        assert_eq!(zarr_tools::diff(&source, &target).unwrap(), [], "{}", case.name);
        copied += 1;
    }
    assert!(copied > 300);
}

#[test]
fn chunks_move_into_and_out_of_shards_without_being_decoded() {
    let (plain, sharded, back) =
        (MemoryStore::default(), MemoryStore::default(), MemoryStore::default());
    bytes_array(&[8]).chunks([2]).compressors([CodecSpec::new("zstd")]).create(&plain).unwrap();
    put(&plain, "c/1", "this is not zstd");
    copy(&plain, &Location::new(sharded.clone()), |builder| builder.shards([4]), |_| ()).unwrap();
    assert_eq!(keys(&sharded), ["c/0", "zarr.json"]);
    copy(&sharded, &Location::new(back.clone()), ArrayBuilder::without_shards, |_| ()).unwrap();
    assert_eq!(contents(&back), contents(&plain));
}

#[rstest]
fn an_interrupted_copy_cannot_be_opened_and_resumes(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let source = MemoryStore::default();
    for path in ["a", "g/b"] {
        let array = bytes_array(&[12])
            .chunks([2])
            .create(Location::new(source.clone()).join(path).unwrap())
            .unwrap();
        array.write(.., Vec::from_iter(1..=12_u8)).unwrap();
    }
    let run = |to: Hooked, resume| {
        copy(
            &source,
            &within(12, Location::new(to)),
            |builder| builder.chunks([3]),
            |options| (options.zarr_format, options.resume) = (Some(format), resume),
        )
    };
    let whole = MemoryStore::default();
    run(Hooked::new(&whole, |_, _| Ok(())), false).unwrap();
    for allowed in 1.. {
        let (target, changes) = (MemoryStore::default(), AtomicUsize::new(0));
        let failing = Hooked::new(&target, move |action, key| match action {
            "put" | "delete" if changes.fetch_add(1, Ordering::SeqCst) >= allowed => {
                Err(Error::io("write", key, std::io::Error::other("injected")))
            }
            _ => Ok(()),
        });
        if run(failing, false).is_ok() {
            return assert!(allowed > 12);
        }
        assert_fails(Group::open(&target), &["unfinished copy"]);
        run(Hooked::new(&target, |_, _| Ok(())), true).unwrap();
        assert_eq!(contents(&target), contents(&whole));
    }
}

#[test]
fn a_copy_refuses_what_would_lose_data() {
    let (source, other) = (filled(LAYOUTS[0]), filled(LAYOUTS[1]));
    let before = [contents(&source), contents(&other)];
    assert_fails(
        copy(&source, &Location::new(other.clone()), LAYOUTS[0], |_| ()),
        &["there is one already"],
    );
    assert_fails(
        copy(&source, &Location::new(other.clone()), LAYOUTS[0], |options| options.resume = true),
        &["there is one already"],
    );
    let overwrite = |to: &Location, change, memory| {
        copy(&source, &within(memory, to.clone()), change, |options| options.overwrite = true)
    };
    assert_fails(
        overwrite(&Location::new(source.clone()).join("inside").unwrap(), LAYOUTS[0], 1 << 20),
        &["overlap"],
    );
    assert_fails(
        overwrite(&Location::new(other.clone()), LAYOUTS[1], 100),
        &["too large for the memory"],
    );
    assert_fails(
        overwrite(&Location::new(other.clone()), |_| bytes_array(&[1]), 1 << 20),
        &["keeps the shape"],
    );
    assert!(before == [contents(&source), contents(&other)]);
}

#[rstest]
fn slabs_add_up_to_the_whole_result(#[values(1, 7, 50, 9999)] max_bytes: u64) {
    let array = Array::open(&filled(LAYOUTS[3])).unwrap();
    for selection in [
        s![..9;2, ..;-3],
        s![[5, 1, 5], 2],
        s![0, 0, 0],
        s![..0],
        zarr_array::Selection::points([[3, 2, 1], [0, 0, 0]]),
    ] {
        let slabs: Vec<Values> =
            array.read_slabs(&selection, max_bytes).unwrap().map(Result::unwrap).collect();
        assert!(slabs.iter().all(|slab| slab.to_bytes().len() as u64 <= max_bytes));
        assert_eq!(
            slabs.iter().map(Values::to_bytes).collect::<Vec<_>>().concat(),
            array.read::<Vec<u8>>(selection).unwrap()
        );
    }
}

#[test]
fn a_copy_removes_the_scratch_data_of_one_that_was_killed() {
    let (source, stored) = (MemoryStore::default(), MemoryStore::default());
    let scratch = tempfile::tempdir().unwrap();
    bytes_array(&[64, 64]).chunks([1, 64]).create(&source).unwrap().write(.., 1_u8).unwrap();
    let names_in = |folder: &std::path::Path| {
        Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()))
    };

    let used = std::sync::Arc::new(std::sync::OnceLock::new());
    let (seen, folder) = (used.clone(), scratch.path().to_owned());
    let spied = Hooked::new(&stored, move |action, key| {
        if action == "put" && key.starts_with("c/") {
            seen.get_or_init(|| names_in(&folder));
        }
        Ok(())
    });
    let target = within(1024, Location::new(spied));
    let target = target.with_options(|options| options.scratch = Some(scratch.path().into()));
    let transpose = || copy(&source, &target, |it| it.chunks([64, 1]), |it| it.overwrite = true);
    transpose().unwrap();
    let (killed, another) = (&used.get().unwrap()[0], scratch.path().join("zarr-copy-of-another"));
    let running = killed.with_added_extension("running");
    [killed, &another, &running].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    let _held = LocalStore::new(&running).lock("in-use", Default::default()).unwrap();
    transpose().unwrap();
    assert_eq!([killed, &another, &running].map(|folder| folder.exists()), [false, true, true]);
    assert_eq!(names_in(scratch.path()).len(), 2);
}

#[test]
fn a_copy_with_another_fill_value_stores_the_absent_chunks() {
    let (source, target) = (MemoryStore::default(), MemoryStore::default());
    bytes_array(&[6])
        .chunks([2])
        .fill_value(7)
        .create(&source)
        .unwrap()
        .write(s![2..4], 9_u8)
        .unwrap();
    copy(&source, &Location::new(target.clone()), |builder| builder.fill_value(9), |_| ()).unwrap();
    assert_eq!(keys(&target), ["c/0", "c/2", "zarr.json"]);
    assert_eq!(Array::open(&target).unwrap().read::<Vec<u8>>(..).unwrap(), [7, 7, 9, 9, 7, 7]);
}

#[test]
fn a_wrapper_with_no_address_cannot_make_a_copy_destroy_its_source() {
    let source = filled(LAYOUTS[0]);
    let wrap = |inner: &MemoryStore| {
        let mut wrapper = Hooked::new(inner, |_, _| Ok(()));
        wrapper.has_address = false;
        Location::new(wrapper)
    };
    let (plain, wrapped) = (Location::new(source.clone()), wrap(&source));
    let contents =
        || Vec::from_iter(keys(&source).into_iter().map(|key| (get(&source, &key), key)));
    let before = contents();
    let mut options = CopyOptions::default();
    options.overwrite = true;
    assert_fails(
        zarr_tools::copy(&plain, &wrapped, &options),
        &["destination's store has no address"],
    );
    assert_fails(zarr_tools::copy(&wrapped, &plain, &options), &["source's store has no address"]);
    assert_eq!(contents(), before);

    // Within one store the paths tell, and without `overwrite` nothing is at stake.
    let root = wrap(&MemoryStore::default());
    let [a, b] = ["a", "b"].map(|name| root.join(name).unwrap());
    zarr_tools::copy(&plain, &a, &CopyOptions::default()).unwrap();
    zarr_tools::copy(&a, &b, &options).unwrap();
    assert!(zarr_tools::diff(&plain, &b).unwrap().is_empty());
}

#[test]
fn a_program_can_tell_why_a_copy_is_refused() {
    use zarr_array::Error::{CannotCopy, Overlap, TooLittleMemory};
    let (source, target) = (filled(LAYOUTS[0]), Location::new(MemoryStore::default()));
    let refusal = |to: Location, change| copy(&source, &to, change, |_| ()).unwrap_err();
    assert!(matches!(refusal(Location::new(source.clone()), LAYOUTS[0]), Overlap { .. }));
    assert!(matches!(refusal(target.clone(), |_| bytes_array(&[1])), CannotCopy { .. }));
    let TooLittleMemory { enough, .. } = refusal(within(100, target.clone()), LAYOUTS[1]) else {
        panic!("100 bytes hold no chunk");
    };
    copy(&source, &within(enough, target), LAYOUTS[1], |_| ()).unwrap();
}

#[test]
fn the_edits_of_a_plan_build_on_each_other() {
    let [source, target] = [(); 2].map(|()| Location::new(MemoryStore::default()));
    for name in ["kept", "left"] {
        bytes_array(&[6]).create_from(source.join(name).unwrap(), [1_u8, 2, 3, 4, 5, 6]).unwrap();
    }
    let mut plan = CopyPlan::new(&source, &target, &CopyOptions::default()).unwrap();
    plan.retain(|path| path == "kept");
    plan.select(|_| Some(s![2..])).unwrap();
    plan.lay_out(|_, builder| builder.chunks([3])).unwrap();
    plan.lay_out(|_, builder| builder.attribute("cut", true)).unwrap();
    plan.warn(["a layer's own".to_owned()]);
    assert_fails(plan.select(|_| Some(s![..1])), &["before any layout"]);
    assert_eq!(plan.run().unwrap(), ["a layer's own"]);

    let group = Group::open(&target).unwrap();
    assert_fails(group.array("left"), &["no Zarr"]);
    let array = group.array("kept").unwrap();
    assert_eq!(all(&array), [3, 4, 5, 6]);
    assert_eq!(array.grid().chunk_counts()[..], [2]);
    assert_eq!(array.attributes()["cut"], true.into());
}

#[test]
fn the_layers_that_edit_a_copy_list_its_source_no_more() {
    let store = zarr_array::store::CountingStore::new(Arc::new(MemoryStore::default()));
    let source = Location::new(store.clone());
    bytes_array(&[4]).dimension_names(["x"]).create(source.join("g/a").unwrap()).unwrap();
    let listings = |changes: Option<zarr_dataset::Changes>| {
        store.take_counts();
        let target = Location::new(MemoryStore::default());
        let mut plan = CopyPlan::new(&source, &target, &CopyOptions::default()).unwrap();
        changes.iter().for_each(|it| zarr_image::apply_changes(&mut plan, it).unwrap());
        plan.run().unwrap();
        store.take_counts().lists
    };
    let mut changes = zarr_dataset::Changes::default();
    changes.variables = Some(vec!["a".into()]);
    assert_eq!(listings(Some(changes)), listings(None));
}

#[test]
fn a_node_that_a_plan_keeps_has_its_groups() {
    let [source, copy] = [(); 2].map(|()| Location::new(MemoryStore::default()));
    for path in ["a/b/kept", "a/other", "c/other"] {
        Group::create(source.join(path).unwrap()).unwrap();
    }
    let mut plan = CopyPlan::new(&source, &copy, &CopyOptions::default()).unwrap();
    plan.retain(|path| path == "a/b/kept");
    plan.run().unwrap();
    let found = Group::open(&copy).unwrap().walk().unwrap();
    assert_eq!(Vec::from_iter(found.into_iter().map(|(path, _)| path)), ["a", "a/b", "a/b/kept"]);
}
