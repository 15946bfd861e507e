//! Holds the modules of `zarr-array` to one order, in which each uses only those before it.

use std::collections::BTreeSet;
use std::path::Path;

/// Lowest first, with a line for each layer of `docs/architecture.md`. Modules that are joined by
/// `+` count as one: a group opens its arrays, and a change to either reaches the groups above it.
/// A location may be computed from other locations.
const ORDER: &str = "
    error limits threads options location+destination coordination
    driver retry transfer
    lease document netcdf state object takeover
    remove array+group+create attributes shapes
    read write access
    builder pipeline raw asynchronous
";

fn rank(module: &str) -> Option<usize> {
    ORDER.split_whitespace().position(|entry| entry.split('+').any(|name| name == module))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// That of a file or of all files in a folder, without comments.
fn code_of(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code_of(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim().starts_with("//")).flat_map(|it| [it, "\n"]).collect()
}

/// The names that follow `crate::`, alone or in braces.
fn names_at_the_root(code: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let list = rest.strip_prefix('{').and_then(|list| list.split(';').next());
        let paths = list.map_or(vec![rest], |list| list.split(',').collect());
        names.extend(paths.into_iter().filter_map(|path| words(path).next()));
    }
    names
}

#[test]
fn each_module_of_the_engine_uses_only_those_below_it() {
    let source = Path::new(super::ROOT).join("zarr-array/src");
    let root = code_of(&source.join("lib.rs"));
    // A name that the root re-exports stands for the module that defines it.
    let home = |name: &str| {
        let exports = root.split("pub use ").skip(1).filter_map(|rest| rest.split(';').next());
        let mut exports = exports.filter(|export| words(export).skip(1).any(|word| word == name));
        rank(name).or_else(|| rank(words(exports.next()?).next()?))
    };
    assert!(home("Array").is_some() && home("Array") == rank("array"));
    let mut upward = Vec::new();
    for path in source.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        if module == "lib" {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("{module} has no place in the order"));
        let code = code_of(&path);
        let above = names_at_the_root(&code).into_iter().filter(|name| home(name) > Some(own));
        upward.extend(above.map(|name| format!("{module} uses {name}")));
    }
    assert_eq!(upward, [""; 0]);
}
