//! Nothing in `api/released` is gone. Python's listing is checked with its own tests.

use std::collections::BTreeSet;
use std::fs;

use crate::ROOT;

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

#[test]
fn every_released_item_is_still_listed() {
    let mut crates = 0;
    for entry in fs::read_dir(format!("{ROOT}/api/released")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if !name.starts_with("zarr-") {
            continue;
        }
        let released = read(&format!("api/released/{name}"));
        let listed = read(&format!("api/{name}"));
        let gone = &BTreeSet::from_iter(released.lines()) - &BTreeSet::from_iter(listed.lines());
        assert!(gone.is_empty(), "{name} has lost {gone:#?}");
        crates += 1;
    }
    assert!(crates >= 8);
}

/// Each line, and with an indented flag the usage of its command.
fn flags(listing: &str) -> BTreeSet<(&str, &str)> {
    let mut command = "";
    let mut flags = BTreeSet::new();
    for line in listing.lines() {
        if !line.starts_with(' ') {
            command = line;
        }
        flags.insert((command, line));
    }
    flags
}

#[test]
fn every_released_flag_is_still_with_its_command() {
    let released = read("api/released/command.txt");
    let listed = read("zarr-cli/tests/command/snapshots/command__flags.snap");
    let gone = &flags(&released) - &flags(&listed);
    assert!(gone.is_empty(), "the command has lost {gone:#?}");
}
