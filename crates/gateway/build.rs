//! Builds the web site and the keepers that the binary embeds, unless
//! `PORTHOLE_WEB_DIST` and `PORTHOLE_KEEPERS` name those that are already built.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use porthole_setup::site::Profile;
use porthole_setup::{keepers, site};

fn main() -> ExitCode {
    let site = embed(
        "PORTHOLE_WEB_DIST",
        "index.html",
        &site::SOURCES,
        |root, work, out| site::build(root, work, out, Profile::Small),
    );
    let both = site
        .context("cannot build Porthole's web site")
        .and_then(|()| {
            embed(
                "PORTHOLE_KEEPERS",
                keepers::MACHINES[0],
                &keepers::SOURCES,
                keepers::build,
            )
            .context("cannot build Porthole's keepers")
        });
    // Not `cargo::error`, with which Cargo would hide what the tools printed.
    if let Err(error) = both {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// Gives the compiler a folder under the name `variable`: the one that the variable
/// names, which must hold `file`, or else one that `build` makes from `sources`.
fn embed(
    variable: &str,
    file: &str,
    sources: &[&str],
    build: impl FnOnce(&Path, &Path, &Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    println!("cargo::rerun-if-env-changed={variable}");
    let folder = match std::env::var_os(variable) {
        Some(given) => {
            let given = std::path::absolute(given)?;
            let (shown, is_built) = (given.display(), given.join(file).is_file());
            anyhow::ensure!(is_built, "{variable} is {shown}, which has no {file}");
            given
        }
        None => {
            let root = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?)
                .join("../..")
                .canonicalize()?;
            for source in sources {
                println!("cargo::rerun-if-changed={}", root.join(source).display());
            }
            let work = PathBuf::from(std::env::var("OUT_DIR")?);
            let out = work.join(variable);
            build(&root, &work, &out)?;
            out
        }
    };
    println!("cargo::rustc-env={variable}={}", folder.display());
    Ok(())
}
