//! Building the site, the binaries and `dist/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use porthole_setup::process::{run, step};
use porthole_setup::site::{self, Profile};
use porthole_setup::{keepers, tools};

use crate::{root, target};

const BINARIES: [&str; 2] = ["porthole", "porthole-sandbox"];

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

/// Builds both binaries, and gives their folder.
pub fn binaries(release: bool) -> anyhow::Result<PathBuf> {
    step("Compiling the gateway and the sandbox");
    let packages = BINARIES.iter().flat_map(|name| ["--package", name]);
    run(cargo()
        .args(["build", "--locked"])
        .args(packages)
        .args(release.then_some("--release")))?;
    Ok(target().join(if release { "release" } else { "debug" }))
}

/// Builds the binaries with every test, and gives their folder. Built apart,
/// the two would ask for different features, and compile their libraries twice.
pub fn workspace() -> anyhow::Result<PathBuf> {
    step("Compiling the workspace and its tests");
    run(cargo().args(["build", "--locked", "--workspace", "--bins", "--tests"]))?;
    Ok(target().join("debug"))
}

/// Fills `dist/`.
pub fn dist() -> anyhow::Result<()> {
    embedded(Profile::Small)?;
    let (built, dist) = (binaries(true)?, root().join("dist"));
    fs::remove_dir_all(&dist).ok();
    copy_folder(&site_folder(), &dist.join("web"))?;
    for name in BINARIES {
        fs::copy(built.join(name), dist.join(name))?;
    }
    step("Packing the npm package");
    run(tools::node("npm")?
        .args(["pack", "--loglevel=error", "--pack-destination"])
        .arg(&dist)
        .current_dir(root().join("web/package")))?;
    step(&format!("Done: {}", dist.display()));
    Ok(())
}

fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()))?;
        } else {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
