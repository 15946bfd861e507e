//! Holds the crates to their layers, and their public APIs to the listings in `api/`.

mod released;
mod sealed;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use zarr_array::Json;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Each crate, and the Zarr crates that it may use.
const LAYERS: [(&str, &[&str]); 13] = [
    ("meta", &[]),
    ("store", &[]),
    ("grid", &["meta"]),
    ("index", &["grid"]),
    ("codec", &["meta"]),
    ("shard", &["meta", "grid", "index", "codec"]),
    ("values", &["meta", "grid", "index", "codec", "shard"]),
    ("array", &["meta", "store", "grid", "index", "codec", "shard", "values", "tiled"]),
    ("tiled", &["grid"]),
    ("dataset", &["array", "tiled"]),
    ("image", &["array", "dataset"]),
    ("cli", &["array", "tiled", "dataset", "image"]),
    ("py", &["array", "tiled", "dataset", "image", "cli"]),
];

fn cargo(arguments: &str) -> Vec<u8> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' ')).env("RUSTDOC", format!("{ROOT}/.ci/rustdoc-json"));
    let output = cargo.current_dir(ROOT).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success());
    output.stdout
}

fn workspace() -> Json {
    Json::parse(&cargo("metadata --no-deps --offline --format-version 1")).unwrap()
}

fn text<'a>(json: &'a Json, key: &str) -> &'a str {
    json.get(key).and_then(Json::as_str).unwrap_or_default()
}

fn list<'a>(json: &'a Json, key: &str) -> &'a [Json] {
    json.get(key).and_then(Json::as_array).unwrap()
}

#[test]
fn each_crate_uses_only_the_layers_below_it() {
    let mut seen = 0;
    for package in list(&workspace(), "packages") {
        let Some(name) = text(package, "name").strip_prefix("zarr-") else { continue };
        let (_, allowed) = LAYERS.iter().find(|(layer, _)| *layer == name).expect("a known layer");
        let dependencies =
            list(package, "dependencies").iter().filter(|used| text(used, "kind") != "dev");
        for used in dependencies.map(|used| text(used, "name")) {
            let is_allowed = match used {
                "rayon" => name == "array",
                "tokio" => ["store", "array", "py"].contains(&name),
                _ => {
                    !used.starts_with("zarr") || allowed.contains(&used.trim_start_matches("zarr-"))
                }
            };
            assert!(is_allowed, "zarr-{name} depends on {used}");
        }
        seen += 1;
    }
    assert_eq!(seen, LAYERS.len());
}

#[test]
#[ignore = "it documents the whole workspace"]
fn the_public_api_is_as_listed() {
    cargo("doc --workspace --all-features --no-deps --lib");
    let workspace = workspace();
    for package in list(&workspace, "packages") {
        let name = text(package, "name");
        if !name.starts_with("zarr-") || name == "zarr-py" {
            continue;
        }
        let json =
            format!("{}/doc/{}.json", text(&workspace, "target_directory"), name.replace('-', "_"));
        let items =
            public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build().unwrap();
        let features = package.get("features").and_then(Json::as_object).unwrap();
        let features = features.iter().map(|(feature, enables)| match feature.as_str() {
            "default" => format!("default features {enables}"),
            _ => format!("feature {feature}"),
        });
        let sealed = if name == "zarr-array" { sealed::lines() } else { Vec::new() };
        let lines = features.chain(promises(items.items().map(ToString::to_string))).chain(sealed);
        compare(&Path::new(ROOT).join(format!("api/{name}.txt")), &Vec::from_iter(lines));
    }
}

/// Leaves out the methods of trait implementations, which the traits imply, and the compiler's
/// own markers other than `Send` and `Sync`.
fn promises(lines: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let markers =
        ["Freeze for", "StructuralPartialEq for", "UnwindSafe for", "Unpin for", "impl !", "> !"];
    let mut is_within_impl = false;
    lines.filter(move |line| {
        let is_member = ["pub fn ", "pub type "]
            .iter()
            .any(|start| line.strip_prefix(start).is_some_and(|path| !is_free_item(path)));
        if !is_member {
            is_within_impl = line.starts_with("impl") && line.contains(" for ");
        }
        !(is_member && is_within_impl || markers.iter().any(|marker| line.contains(marker)))
    })
}

/// Whether the path is modules of ours and then a name.
fn is_free_item(path: &str) -> bool {
    let names = path.split(['(', ' ']).next().unwrap_or_default().split("::");
    path.starts_with("zarr_")
        && names.skip_while(|name| name.starts_with(char::is_lowercase)).count() < 2
}

fn compare(path: &Path, lines: &[String]) {
    if std::env::var_os("ZARRKIT_UPDATE_API").is_some() {
        std::fs::write(path, lines.join("\n") + "\n").unwrap();
    }
    let listed = std::fs::read_to_string(path).unwrap();
    let (listed, found): (BTreeSet<_>, BTreeSet<_>) =
        (listed.lines().collect(), lines.iter().map(String::as_str).collect());
    let (gone, new) = (&listed - &found, &found - &listed);
    assert!(
        gone.is_empty() && new.is_empty(),
        "{path:?} has changed. Gone: {gone:#?} New: {new:#?}"
    );
}
