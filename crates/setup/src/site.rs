//! Building the web site: Rust to wasm, its bindings, then the bundle.

use std::fs;
use std::path::Path;

use anyhow::Context;
use wasm_bindgen_cli_support::Bindgen;

use crate::process::{run, step};
use crate::tools::{WASM, node, npm_install, wasm_cargo};

/// What the site is made from, relative to the repository's root.
pub const SOURCES: [&str; 7] = [
    "Cargo.lock",
    "Cargo.toml",
    "crates/diagnosis",
    "crates/protocol",
    "index.html",
    "package-lock.json",
    "web",
];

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
        "build",
        "--locked",
        "--package",
        "porthole-web",
        "--target",
        WASM,
        "--profile",
        name,
    ]);
    run(cargo
        .arg("--target-dir")
        .arg(work.join("wasm"))
        .current_dir(root))?;

    let bundle = work.join("bundle");
    fs::create_dir_all(&bundle)?;
    for file in ["package.json", "package-lock.json", "web/bundle.js"] {
        // Not `fs::copy`, which would keep a read-only file read-only.
        let contents = fs::read(root.join(file)).with_context(|| format!("cannot read {file}"))?;
        fs::write(bundle.join(file.trim_start_matches("web/")), contents)?;
    }
    npm_install(&bundle, false)?;

    step("Bundling the site");
    Bindgen::new()
        .input_path(
            work.join("wasm")
                .join(WASM)
                .join(folder)
                .join("porthole_web.wasm"),
        )
        .web(true)?
        .omit_default_module_path(true)
        .remove_name_section(profile == Profile::Small)
        .remove_producers_section(true)
        .generate(bundle.join("bindings"))
        .context("wasm-bindgen failed")?;
    run(node("node")?
        .arg("bundle.js")
        .arg(root)
        .arg(out)
        .arg(name)
        .current_dir(&bundle))
}
