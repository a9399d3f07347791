//! Building the web site: Rust to wasm, its bindings, then the bundle.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use wasm_bindgen_cli_support::Bindgen;

use crate::process::{run_quietly, step};
use crate::tools::{WASM, node, npm_install, wasm_cargo};

/// What the site is made from, relative to the repository's root.
pub const SOURCES: [&str; 9] = [
    "Cargo.lock",
    "Cargo.toml",
    "crates/console",
    "crates/diagnosis",
    "crates/protocol",
    "crates/shell",
    "index.html",
    "package-lock.json",
    "web",
];

const MODULE: &str = "porthole_web.wasm";

/// What to optimise for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    /// The download: this is what ships.
    Small,
    /// The time from an edit to a reload.
    Quick,
}

/// Builds the site of the checkout at `root` into `out`. Everything else that
/// it writes goes under `work`, so the checkout may be read-only.
pub fn build(root: &Path, work: &Path, out: &Path, profile: Profile) -> anyhow::Result<()> {
    let (name, folder) = match profile {
        Profile::Small => ("web", "web"),
        Profile::Quick => ("dev", "debug"),
    };
    let mut cargo = wasm_cargo()?;
    step("Compiling the front end to wasm");
    cargo.args([
        "rustc",
        "--locked",
        "--package",
        "porthole-web",
        "--target",
        WASM,
        "--profile",
        name,
    ]);
    cargo.arg("--target-dir").arg(work.join("wasm"));
    if profile == Profile::Small {
        cargo.args(["--features=split", "--", "-Clink-arg=--emit-relocs"]);
    }
    run_quietly(cargo.current_dir(root))?;

    let bundle = work.join("bundle");
    fs::create_dir_all(&bundle)?;
    for file in ["package.json", "package-lock.json", "web/bundle.js"] {
        // Not `fs::copy`, which would keep a read-only file read-only.
        let contents = fs::read(root.join(file)).with_context(|| format!("cannot read {file}"))?;
        fs::write(bundle.join(file.trim_start_matches("web/")), contents)?;
    }
    npm_install(&bundle, false)?;

    step("Bundling the site");
    let bindings = bundle.join("bindings");
    let mut wasm = work.join("wasm").join(WASM).join(folder).join(MODULE);
    if profile == Profile::Small {
        wasm = split(&wasm, &bindings)?;
    }
    Bindgen::new()
        .input_path(wasm)
        // The part that is fetched later links to them.
        .keep_lld_exports(true)
        .web(true)?
        .omit_default_module_path(true)
        .remove_name_section(profile == Profile::Small)
        .remove_producers_section(true)
        .generate(&bindings)
        .context("wasm-bindgen failed")?;
    if profile == Profile::Small {
        number_imports(&bindings).context("cannot shorten the wasm's imports")?;
    }
    run_quietly(
        node("node")?
            .arg("bundle.js")
            .arg(root)
            .arg(out)
            .arg(name)
            .current_dir(&bundle),
    )
}

/// Moves the code that a first shell does not need out of `wasm`, into a file
/// in `folder` beside the script that fetches it. Gives the path of the rest.
fn split(wasm: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    let (input, rest) = (fs::read(wasm)?, folder.join(MODULE));
    let mut options = wasm_split_cli_support::Options::new(&input);
    options.output_dir = folder;
    options.main_out_path = &rest;
    options.main_module = "./porthole_web.js";
    let split = wasm_split_cli_support::transform(options)
        .map_err(|error| anyhow::anyhow!("the wasm cannot be split: {error:#}"))?;
    for part in &split.split_modules {
        compact(part).with_context(|| format!("cannot compact {}", part.display()))?;
    }
    Ok(rest)
}

/// Writes a part again without its functions' names and the linker's padding, which
/// are a third of its download. wasm-bindgen does the same for the rest.
fn compact(part: &Path) -> anyhow::Result<()> {
    read_bare(part)?.emit_wasm_file(part)
}

/// Gives the wasm's imports numbers for names. wasm-bindgen's each hold a hash, which
/// does not compress, and is sent twice: in the wasm and in its script.
fn number_imports(bindings: &Path) -> anyhow::Result<()> {
    let [wasm, script] = ["porthole_web_bg.wasm", "porthole_web.js"].map(|it| bindings.join(it));
    let (mut module, mut text) = (read_bare(&wasm)?, fs::read_to_string(&script)?);
    let imports = module.imports.iter_mut();
    for (number, import) in imports
        .filter(|it| it.name.starts_with("__wbg_"))
        .enumerate()
    {
        let name = std::mem::replace(&mut import.name, format!("i{number}"));
        text = text.replace(&format!("{name}:"), &format!("i{number}:"));
        anyhow::ensure!(!text.contains(&name), "the script uses {name} in a new way");
    }
    fs::write(script, text)?;
    module.emit_wasm_file(wasm)
}

/// A module that will be written with no names of functions or tools.
fn read_bare(wasm: &Path) -> anyhow::Result<walrus::Module> {
    walrus::ModuleConfig::new()
        .generate_name_section(false)
        .generate_producers_section(false)
        .parse_file(wasm)
}
