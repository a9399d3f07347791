//! Finding the tools that build the site, and installing those that are missing.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use crate::process::{find, output, prepend_path, run_quietly, step};

/// The target that the front end is built for.
pub const WASM: &str = "wasm32-unknown-unknown";

/// The compiler to install where the user's own has no wasm target. A standard
/// library works only with the exact compiler that it was built by.
const FALLBACK_RUST: &str = "1.96.0";

/// The folder for installed tools, which all checkouts share.
pub fn cache() -> anyhow::Result<PathBuf> {
    cache_given(|name| std::env::var_os(name))
}

/// The path is absolute, since the tools in it are run from other folders.
fn cache_given(environment: impl Fn(&str) -> Option<OsString>) -> anyhow::Result<PathBuf> {
    let variable = |name| {
        environment(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let home = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = variable("PORTHOLE_CACHE")
        .or_else(|| Some(home()?.join("porthole")))
        .context("there is no home folder; set PORTHOLE_CACHE")?;
    Ok(std::path::absolute(folder)?)
}

/// A `cargo` that can build for [`WASM`].
pub fn wasm_cargo() -> anyhow::Result<Command> {
    cargo_for(WASM, FALLBACK_RUST)
}

/// A `cargo` that can build for `target`: the user's own if it has the target
/// or rustup can add it, else this `version` from conda-forge.
pub fn cargo_for(target: &str, version: &str) -> anyhow::Result<Command> {
    let has_target = || {
        let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
        output(Command::new(rustc).args(["--print", "target-libdir", "--target", target]))
            .is_ok_and(|folder| Path::new(&folder).is_dir())
    };
    let add_target = || {
        step(&format!("Adding Rust's {target} target with rustup"));
        run_quietly(Command::new("rustup").args(["target", "add", target])).is_ok() && has_target()
    };
    let fallback = format!("rust-{version}-{target}");
    let mut cargo = if has_target() || (!is_installed(&fallback)? && add_target()) {
        cargo()
    } else {
        let packages = [
            format!("rust={version}"),
            format!("rust-std-{target}={version}"),
        ];
        let bin = conda(&fallback, &packages)
            .with_context(|| format!("Rust has no {target} target, and rustup cannot add it"))?;
        let mut cargo = clean(Command::new(bin.join("cargo")));
        cargo.env("RUSTC", bin.join("rustc"));
        prepend_path(&mut cargo, bin)?;
        cargo
    };
    // These are meant for the native build.
    for name in [
        "RUSTFLAGS",
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_BUILD_BUILD_DIR",
    ] {
        cargo.env_remove(name);
    }
    Ok(cargo)
}

/// The `cargo` that started this program.
pub fn cargo() -> Command {
    clean(Command::new(
        std::env::var_os("CARGO").unwrap_or("cargo".into()),
    ))
}

/// Takes off what Cargo told this program about its own package. Build scripts
/// watch some of these variables, and would run again whenever they differ.
fn clean(mut cargo: Command) -> Command {
    let ours = [
        "CARGO_PKG_",
        "CARGO_MANIFEST_",
        "CARGO_CFG_",
        "CARGO_FEATURE_",
        "OUT_DIR",
    ];
    for (name, _) in std::env::vars_os() {
        if ours
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// `node`, `npm` or `npx`: from `PATH` if that has Node.js 20 or later, else
/// from conda-forge.
pub fn node(program: &str) -> anyhow::Result<Command> {
    let version = output(Command::new("node").arg("--version")).unwrap_or_default();
    let major = version
        .trim_start_matches('v')
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok());
    if major >= Some(20) && find(&["npm"]).is_some() {
        return Ok(Command::new(program));
    }
    let bin = conda("nodejs", &["nodejs>=20".into()])
        .context("Node.js 20 or later, with npm, is not on PATH")?;
    let mut command = Command::new(bin.join(program));
    prepend_path(&mut command, bin)?;
    Ok(command)
}

/// Installs the lockfile's packages in `folder`, unless that is done already.
pub fn npm_install(folder: &Path, with_test_tools: bool) -> anyhow::Result<()> {
    let lock =
        fs::read(folder.join("package-lock.json")).context("cannot read package-lock.json")?;
    once(&folder.join("node_modules/.porthole-lock"), &lock, || {
        step("Installing npm packages");
        let which = if with_test_tools {
            "--include=dev"
        } else {
            "--omit=dev"
        };
        run_quietly(
            node("npm")?
                .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund", which])
                .current_dir(folder),
        )
    })
}

/// Runs `install` unless `stamp` shows that it last succeeded for the same `input`.
pub fn once(
    stamp: &Path,
    input: &[u8],
    install: impl FnOnce() -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    if fs::read(stamp).is_ok_and(|done| done == input) {
        return Ok(());
    }
    install()?;
    fs::write(stamp, input).with_context(|| format!("cannot write {}", stamp.display()))
}

fn is_installed(name: &str) -> anyhow::Result<bool> {
    Ok(cache()?.join(name).join(".installed").exists())
}

/// The `bin` folder of conda-forge `packages`, installed in the cache as `name`.
pub fn conda(name: &str, packages: &[String]) -> anyhow::Result<PathBuf> {
    let cache = cache()?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    let prefix = cache.join(name);
    once(&prefix.join(".installed"), b"", || {
        let conda = find(&["micromamba", "mamba", "conda"]).context(
            "there is no micromamba, mamba or conda on PATH to install it from conda-forge either",
        )?;
        step(&format!(
            "Installing {} from conda-forge into {}",
            packages.join(" "),
            prefix.display()
        ));
        fs::remove_dir_all(&prefix).ok();
        let arguments = [
            "create",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ];
        run_quietly(
            Command::new(conda)
                .args(arguments)
                .arg(&prefix)
                .args(packages),
        )
    })?;
    Ok(prefix.join("bin"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_cache_is_made_absolute() {
        let cache = cache_given(|name| (name == "PORTHOLE_CACHE").then(|| "tools".into()));
        let here = std::env::current_dir().unwrap();
        assert_eq!(cache.unwrap(), here.join("tools"));
    }
}
