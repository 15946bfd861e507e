//! The stores that each release wrote with `released/make`. Every array holds the numbers up to 160.

use std::fs;
use std::path::Path;

use zarr_array::Json;
use zarr_array::store::{LocalStore, Store};

use crate::Shell;

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// A shell in a copy of each release's stores.
fn releases() -> Vec<Shell> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let entries = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let shells = Vec::from_iter(entries.filter(|path| path.is_dir()).map(|release| {
        let shell = Shell::new();
        copy_folder(&release, shell.0.path());
        shell
    }));
    assert!(!shells.is_empty());
    shells
}

fn assert_counts_to(shell: &Shell, path: &str, end: i16) {
    let text = shell.run(&format!("get {path}"));
    let expected = Vec::from_iter((0..end).map(|value| value.to_string()));
    assert_eq!(Vec::from_iter(text.split_whitespace()), expected, "{path}");
}

#[test]
fn every_array_reads_whole_and_can_grow() {
    for shell in releases() {
        shell.save("more.npy", "20, 4", 160..240);
        for group in ["v2", "v3", "v3.zip"] {
            assert!(shell.verdict(&format!("verify {group}")).ends_with("exit 0"), "{group}");
            let title = shell.run(&format!("attrs {group} title"));
            assert_eq!(Json::parse(title.as_bytes()).unwrap().as_str(), Some("Größe"));
        }
        assert_counts_to(&shell, "v3.zip/nested", 160);
        for path in ["v2/blosc", "v2/delta", "v3/plain", "v3/nested", "v3/rectilinear"] {
            assert_counts_to(&shell, path, 160);
            assert_eq!(shell.run(&format!("append {path} -i more.npy")), "");
            assert_counts_to(&shell, path, 240);
        }
        assert_eq!(shell.run("append v3/months -i more.npy --edges months:2020-01-01"), "");
        assert_counts_to(&shell, "v3/months", 240);
    }
}

fn name_the_source(shell: &Shell, marker: &str) {
    let text = fs::read_to_string(shell.0.path().join(marker)).unwrap();
    let folder = LocalStore::new(&shell.0).address().unwrap();
    shell.put(marker, &text.replace("FOLDER", folder.trim_end_matches('/')));
}

#[test]
fn an_unfinished_copy_is_refused_and_can_be_resumed() {
    for shell in releases() {
        name_the_source(&shell, "unfinished/zarr.json");
        assert!(shell.run("get unfinished").starts_with("1: "));
        assert_eq!(shell.run("copy v3/plain unfinished --resume"), "");
        assert_counts_to(&shell, "unfinished", 160);
    }
}

/// The releases that have made `name`.
fn releases_with(name: &str) -> Vec<Shell> {
    let mut shells = releases();
    shells.retain(|shell| shell.0.path().join(name).exists());
    assert!(!shells.is_empty());
    shells
}

#[test]
fn a_remembered_dimension_goes_on() {
    for shell in releases_with("image-0.5") {
        shell.save("more.npy", "60, 4", 160..400);
        assert_eq!(shell.run("append v3/months -i more.npy"), "");
        assert_counts_to(&shell, "v3/months", 400);
        // The 100 days from 1 January end in April.
        assert_eq!(fs::read_dir(shell.0.path().join("v3/months/c")).unwrap().count(), 4);
    }
}

#[test]
fn images_have_their_levels() {
    for shell in releases_with("image-0.5") {
        for image in ["image-0.4", "image-0.5"] {
            assert!(shell.verdict(&format!("verify {image}")).ends_with("exit 0"), "{image}");
            assert_eq!(shell.run(&format!("pyramid {image} of-{image}")), "");
            assert_counts_to(&shell, &format!("of-{image}/0"), 160);
            let halved = shell.run(&format!("get {image}/1"));
            let expected = (0..160).filter(|value| value % 8 == 0 || value % 8 == 2);
            assert!(halved.split_whitespace().eq(expected.map(|value| value.to_string())));
        }
    }
}

/// Its marker does not say which files the source had, so nothing in it can be vouched for.
#[test]
fn an_unfinished_hierarchy_is_refused_and_can_be_overwritten() {
    for shell in releases_with("unfinished-group") {
        name_the_source(&shell, "unfinished-group/zarr.json");
        assert!(shell.run("get unfinished-group/months").contains("unfinished copy"));
        let copy = "copy v3 unfinished-group --isel time=:30";
        assert!(shell.run(&format!("{copy} --resume")).ends_with("overwrite it"));
        assert_eq!(shell.run(&format!("{copy} --overwrite")), "");
        assert_counts_to(&shell, "unfinished-group/plain", 120);
    }
}

#[test]
fn a_half_deleted_array_gives_no_values_and_can_be_overwritten() {
    for shell in releases() {
        assert!(shell.run("get half-deleted").starts_with("1: "));
        let create = "create half-deleted --shape 40,4 --dtype int16 --chunks 10,4 --overwrite";
        assert_eq!(shell.run(create), "");
        assert_eq!(Vec::from_iter(shell.run("get half-deleted").split_whitespace()), ["0"; 160]);
    }
}
