//! Holds the crates to their layers.

mod engine;

use std::process::{Command, Stdio};

use zarr_array::Json;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Each crate, and the Zarr crates that it may use.
const LAYERS: [(&str, &[&str]); 17] = [
    ("meta", &[]),
    ("store", &[]),
    ("grid", &["meta"]),
    ("index", &["grid"]),
    ("codec", &["meta"]),
    ("shard", &["meta", "grid", "index", "codec"]),
    ("values", &["meta", "grid", "index", "codec", "shard"]),
    ("memory", &["store", "grid", "codec", "shard"]),
    ("array", &["meta", "store", "grid", "index", "codec", "shard", "values", "memory", "tiled"]),
    ("tiled", &["grid"]),
    ("view", &["array"]),
    ("tools", &["array", "view"]),
    ("dataset", &["array", "view", "tools", "tiled"]),
    ("image", &["array", "view", "tools", "dataset"]),
    ("netcdf", &["array", "view", "dataset"]),
    ("cli", &["array", "view", "tools", "tiled", "dataset", "image", "netcdf"]),
    ("py", &["array", "view", "tools", "tiled", "dataset", "image", "netcdf", "cli"]),
];

fn cargo(arguments: &str) -> Vec<u8> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' '));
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
