//! Building the keeper, for each processor that a container may have.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::process::{run_quietly, step};
use crate::tools::cargo_for;

/// What the keepers are made from, relative to the repository's root.
pub const SOURCES: [&str; 3] = ["Cargo.lock", "Cargo.toml", "crates/keeper"];

/// The processors, as `uname -m` names them.
pub const MACHINES: [&str; 2] = ["x86_64", "aarch64"];

/// The compiler to install where the user's own lacks a target. conda-forge has
/// no later standard library for arm64.
const FALLBACK_RUST: &str = "1.94.0";

/// Rust's own linker needs no C toolchain, whatever the machine that builds.
const FLAGS: [&str; 4] = [
    "-Clinker=rust-lld",
    "-Clinker-flavor=ld.lld",
    "-Crelocation-model=static",
    "-Cforce-unwind-tables=no",
];

/// Runs Cargo's `command` on the keeper of the checkout at `root`, for `machine`, under `work`.
pub fn cargo(command: &str, root: &Path, work: &Path, machine: &str) -> anyhow::Result<Command> {
    let mut cargo = cargo_for(&target(machine), FALLBACK_RUST)?;
    cargo
        .args([command, "--locked", "--package=porthole-keeper"])
        .args([
            "--bin=porthole-keeper",
            "--features=program",
            "--profile=keeper",
        ])
        .args(["--target", &target(machine), "--target-dir"])
        .arg(work.join("keeper").join(machine))
        .env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f"))
        .current_dir(root);
    Ok(cargo)
}

fn target(machine: &str) -> String {
    format!("{machine}-unknown-linux-gnu")
}

/// Builds the keepers into `out`, each under its machine's name. Everything else goes under `work`.
pub fn build(root: &Path, work: &Path, out: &Path) -> anyhow::Result<()> {
    step("Compiling the keepers");
    fs::create_dir_all(out)?;
    for machine in MACHINES {
        run_quietly(&mut cargo("build", root, work, machine)?)?;
        let folder = work.join("keeper").join(machine).join(target(machine));
        let program = fs::read(folder.join("keeper/porthole-keeper"))?;
        // A file that is written again has the gateway compiled again.
        if fs::read(out.join(machine)).ok().as_ref() != Some(&program) {
            fs::write(out.join(machine), program)?;
        }
    }
    Ok(())
}
