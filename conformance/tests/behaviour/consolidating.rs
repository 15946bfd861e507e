//! Every change reaches consolidated metadata. The judge is a fresh consolidation, whose bytes the
//! golden cases hold to zarr-python's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rstest::rstest;
use zarr_array::store::{self, Error, MemoryStore, Store};
use zarr_array::{
    Array, DataType, Group, GroupMetadata, JsonObject, Location, Node, VaryingDimension, ZarrFormat,
};
use zarr_tools::CopyOptions;

use crate::support::*;

fn file_of(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V3 { "zarr.json" } else { ".zmetadata" }
}

fn numbered(number: u64) -> JsonObject {
    JsonObject::from_iter([(format!("n{}", number % 3), number.into())])
}

#[track_caller]
fn assert_is_fresh(store: &MemoryStore, groups: &[&str], history: &[String]) {
    let twin = MemoryStore::default();
    contents(store).iter().for_each(|(key, bytes)| put(&twin, key, bytes));
    for path in groups {
        Group::open(Location::new(twin.clone()).join(path).unwrap())
            .unwrap()
            .consolidate()
            .unwrap();
    }
    assert_eq!(contents(store), contents(&twin), "after {history:?}");
}

/// Returns what it has tried. A change that does not suit the node at `path` fails, and is no matter.
fn change_at_random(root: &mut Group, rng: &mut fastrand::Rng) -> String {
    let above = ["", "inner/"][rng.usize(..2)];
    let names = (0..rng.usize(1..=3)).map(|_| rng.choice(["B", "a", "é", "a.b"]).unwrap());
    let path = above.to_owned() + &Vec::from_iter(names).join("/");
    let location = root.join(&path).unwrap();
    let metadata = GroupMetadata::new(root.metadata().zarr_format);
    let builder = bytes_array(&[2]).attribute("n", rng.u64(..));
    let edges = VaryingDimension::new([1, 1]).unwrap();
    let kind = rng.usize(..11);
    let _ = match kind {
        0 => builder.create(location).map(drop),
        1 => builder.overwrite(true).create_from(location, 1_u8).map(drop),
        2 => builder.chunks_along(0, edges).create(location).map(drop),
        3 => Group::create(location).map(drop),
        4 => Group::overwrite(location, metadata).map(drop),
        5 | 6 => {
            Node::open(location).and_then(|mut it| it.edit_attributes(&numbered(rng.u64(..)), &[]))
        }
        7 => Array::open(location).and_then(|mut array| array.append(0, [1_u8]).map(drop)),
        8 => Array::open(location).and_then(|mut array| array.add_edges(0, [3])),
        9 => {
            let source = root.join(rng.choice(["a", "B"]).unwrap()).unwrap();
            zarr_tools::copy(&source, &location, &CopyOptions::default()).map(drop)
        }
        _ => root.delete(&path),
    };
    format!("{kind} at {path}")
}

#[rstest]
fn random_changes_leave_what_a_fresh_consolidation_would(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
    #[values(false, true)] is_deferred: bool,
) {
    let mut changes = 0;
    for seed in 0..12 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let store = MemoryStore::default();
        let mut root = Group::create_with(&store, GroupMetadata::new(format)).unwrap();
        Group::create(root.join("inner").unwrap()).unwrap().consolidate().unwrap();
        root.consolidate().unwrap();
        let mut history = Vec::new();
        for _ in 0..25 {
            let before = get(&store, file_of(format));
            let deferred = is_deferred
                .then(|| root.group(["", "inner"][rng.usize(..2)]).unwrap().defer_consolidation());
            history.push(change_at_random(&mut root, rng));
            drop(deferred);
            assert_is_fresh(&store, &["inner", ""], &history);
            changes += usize::from(get(&store, file_of(format)) != before);
        }
    }
    assert!(changes > 80, "{changes}");
}

#[rstest]
fn a_run_of_changes_rewrites_the_document_above_it_once(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
    #[values("", "well")] deferring: &str,
) {
    let store = MemoryStore::default();
    let writes = Arc::new(AtomicUsize::new(0));
    let counted = writes.clone();
    let location = Location::new(Hooked::new(&store, move |action, key| {
        counted.fetch_add(usize::from((action, key) == ("put", file_of(format))), Ordering::SeqCst);
        Ok(())
    }));
    let mut plate = Group::create_with(location, GroupMetadata::new(format)).unwrap();
    Group::create(plate.join("well").unwrap()).unwrap();
    plate.consolidate().unwrap();
    writes.store(0, Ordering::SeqCst);

    let deferred = plate.group(deferring).unwrap().defer_consolidation();
    for field in 0..10 {
        let mut array =
            bytes_array(&[0]).create(plate.join(&format!("well/{field}")).unwrap()).unwrap();
        array.append(0, [1_u8]).unwrap();
        array.edit_attributes(&numbered(field), &[]).unwrap();
    }
    deferred.finish().unwrap();
    assert_eq!(writes.load(Ordering::SeqCst), 1);
    assert_is_fresh(&store, &[""], &[]);
}

#[test]
fn a_change_during_the_first_consolidation_is_not_missed() {
    let store = MemoryStore::default();
    let mut array =
        bytes_array(&[0]).create(Location::new(store.clone()).join("a").unwrap()).unwrap();
    let append = move || _ = array.append(0, [1_u8]).unwrap();
    Group::open(interrupted(&store, "put", "zarr.json", append)).unwrap().consolidate().unwrap();
    assert_is_fresh(&store, &[""], &[]);
}

#[test]
fn a_change_that_cannot_reach_the_copies_says_so() {
    let store = MemoryStore::default();
    Group::create(&store).unwrap().consolidate().unwrap();
    let protected = Location::new(Hooked::new(&store, |action, key| match (action, key) {
        ("put", "zarr.json") => Err(Error::ReadOnly),
        _ => Ok(()),
    }));
    let group = Node::Group(Group::create(protected.join("g").unwrap()).unwrap());
    let array = Node::Array(bytes_array(&[1]).create(protected.join("a").unwrap()).unwrap());
    for created in [group, array] {
        let mut changed = Node::open(created.location()).unwrap();
        changed.edit_attributes(&numbered(1), &[]).unwrap();
        for node in [created, changed] {
            assert!(node.warning().unwrap().contains("consolidate that group again"));
        }
    }
}

#[cfg(unix)]
#[rstest]
fn a_change_through_a_link_reaches_the_groups_above_its_target(
    #[values("array", "array/", "group/a", "root/g/a/../a")] path: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let at = |path: &str| folder.path().join(path);
    let mut root = Group::create(at("root")).unwrap();
    bytes_array(&[1]).create(root.join("g/a").unwrap()).unwrap();
    root.consolidate().unwrap();
    std::os::unix::fs::symlink(at("root/g/a"), at("array")).unwrap();
    std::os::unix::fs::symlink(at("root/g"), at("group")).unwrap();

    Array::open(at(path)).unwrap().edit_attributes(&numbered(1), &[]).unwrap();
    let trusting = root.location().clone().with_options(|it| it.use_consolidated = Some(true));
    assert_eq!(*Group::open(trusting).unwrap().array("g/a").unwrap().attributes(), numbered(1));
}

#[test]
fn exclusive_work_reaches_the_groups_above_the_path_that_was_opened() {
    let folder = tempfile::tempdir().unwrap();
    let mut root = Group::create(folder.path()).unwrap();
    Array::builder([1], DataType::UInt8).create(root.join("g/a").unwrap()).unwrap();
    root.consolidate().unwrap();
    let group = Group::open(folder.path().join("g")).unwrap();
    group.exclusively("a", false, |group| group.array("a")?.resize([5])).unwrap();
    let trusting = root.location().clone().with_options(|it| it.use_consolidated = Some(true));
    assert_eq!(Group::open(trusting).unwrap().array("g/a").unwrap().shape(), [5]);
}

/// Every listing fails with an error of this kind.
#[derive(Debug)]
struct Unlisted(MemoryStore, std::io::ErrorKind);

impl Store for Unlisted {
    fn get(
        &self,
        key: &str,
        range: store::ByteRange,
        seen: Option<&store::Version>,
    ) -> Result<Option<store::Fetched>, Error> {
        self.0.get(key, range, seen)
    }

    fn as_listable(&self) -> Option<&dyn store::Listable> {
        Some(self)
    }
}

impl store::Listable for Unlisted {
    fn list(&self, folder: &str) -> Result<store::Listing, Error> {
        Err(Error::io("list", folder, self.1.into()))
    }
}

#[test]
fn a_failed_listing_does_not_pass_a_deleted_array_off_as_empty() {
    let memory = MemoryStore::default();
    let mut root = Group::create(&memory).unwrap();
    Array::builder([1], DataType::UInt8).create(root.join("a").unwrap()).unwrap();
    root.consolidate().unwrap();
    root.location().store().delete("a/zarr.json", store::Condition::Always).unwrap();
    let read = |kind| {
        let location = Location::new(Unlisted(memory.clone(), kind));
        let group = Group::open(location.with_options(|it| it.use_consolidated = Some(true)));
        group.unwrap().array("a").unwrap().read::<Vec<u8>>(..)
    };
    let failure = read(std::io::ErrorKind::TimedOut).unwrap_err().to_string();
    assert!(failure.contains("cannot list"), "{failure}");
    // Where listing is not allowed, the consolidated copy is all that there is to go by.
    assert_eq!(read(std::io::ErrorKind::PermissionDenied).unwrap(), [0]);
}
