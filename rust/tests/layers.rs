//! Each folder of `rust/` uses only those before it.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &str =
    "support simd data layout tree predict model format split learn runtime python";

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn a_layer_uses_only_earlier_ones() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("rust");
    let rank = |name: &str| LAYERS.split(' ').position(|layer| layer == name);
    for file in files_in(&root) {
        let folder = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        if ["lib.rs", "tests"].contains(&folder) {
            continue;
        }
        let own = rank(folder).unwrap_or_else(|| panic!("{file:?} is in no layer"));
        for path in fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
            let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            // A macro's path names no folder, but a braced list could hide any.
            let is_allowed = rank(used).map_or(!used.is_empty(), |other| other <= own);
            assert!(is_allowed, "{file:?} may not use crate::{used}");
        }
    }
}
