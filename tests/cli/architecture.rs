//! The module table of `docs/architecture.md` is the order of imports.

use std::fs;
use std::path::{Path, PathBuf};

fn list_source_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| list_source_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|extension| extension == "rs").then(|| path.into())),
    }
}

#[test]
fn each_module_imports_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = manual.lines().skip_while(|line| *line != "| Module | Job |").take_while(|line| line.starts_with('|'));
    let modules: Vec<_> =
        table.flat_map(|line| line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)).collect();
    let get_rank = |name: &str| modules.iter().position(|&module| module == name).expect(name);
    for path in list_source_files(&root.join("src")) {
        let relative = path.strip_prefix(root.join("src")).unwrap().with_extension("");
        let module = relative.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        for rest in fs::read_to_string(&path).unwrap().split("crate::").skip(1) {
            let imported = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap();
            assert!(get_rank(imported) <= get_rank(module), "{} imports {imported}", path.display());
        }
    }
}
