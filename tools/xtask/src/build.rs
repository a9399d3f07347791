//! Building the site and the binaries.

use std::path::PathBuf;
use std::process::Command;

use porthole_setup::process::{run_quietly, step};
use porthole_setup::site::{self, Profile};
use porthole_setup::{keepers, tools};

use crate::{root, target};

/// The gateway, and where it can run, the sandbox.
pub const BINARIES: &[&str] = match cfg!(target_os = "linux") {
    true => &["porthole", "porthole-sandbox"],
    false => &["porthole"],
};

/// The built site.
pub fn site_folder() -> PathBuf {
    target().join("site")
}

/// Builds the site.
pub fn site(profile: Profile) -> anyhow::Result<()> {
    site::build(root(), &target(), &site_folder(), profile)
}

/// The built keepers.
pub fn keepers_folder() -> PathBuf {
    target().join("keepers")
}

/// Builds what the gateway embeds: the site and the keepers.
pub fn embedded(profile: Profile) -> anyhow::Result<()> {
    site(profile)?;
    keepers::build(root(), &target(), &keepers_folder())
}

/// A `cargo` whose gateway embeds what is already built.
pub fn cargo() -> Command {
    let mut cargo = tools::cargo();
    cargo
        .current_dir(root())
        .env("PORTHOLE_WEB_DIST", site_folder())
        .env("PORTHOLE_KEEPERS", keepers_folder());
    cargo
}

/// Builds [`BINARIES`], and gives their folder.
pub fn binaries(release: bool) -> anyhow::Result<PathBuf> {
    step(&format!("Compiling {}", BINARIES.join(" and ")));
    let packages = BINARIES.iter().flat_map(|name| ["--package", name]);
    run_quietly(
        cargo()
            .args(["build", "--locked"])
            .args(packages)
            .args(release.then_some("--release")),
    )?;
    Ok(target().join(if release { "release" } else { "debug" }))
}

/// Builds the binaries with every test, and gives their folder. Built apart,
/// the two would ask for different features, and compile their libraries twice.
pub fn workspace() -> anyhow::Result<PathBuf> {
    step("Compiling the workspace and its tests");
    run_quietly(cargo().args(["build", "--locked", "--workspace", "--bins", "--tests"]))?;
    Ok(target().join("debug"))
}
