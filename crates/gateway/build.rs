//! Builds the web site that the binary embeds, unless `PORTHOLE_WEB_DIST`
//! names one that is already built.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

fn main() -> ExitCode {
    println!("cargo::rerun-if-env-changed=PORTHOLE_WEB_DIST");
    match site() {
        Ok(site) => {
            println!("cargo::rustc-env=PORTHOLE_SITE={}", site.display());
            ExitCode::SUCCESS
        }
        // Not `cargo::error`, with which Cargo would hide what the tools printed.
        Err(error) => {
            eprintln!("error: cannot build Porthole's web site: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn site() -> anyhow::Result<PathBuf> {
    if let Some(site) = std::env::var_os("PORTHOLE_WEB_DIST") {
        let site = std::path::absolute(site)?;
        anyhow::ensure!(
            site.join("index.html").is_file(),
            "PORTHOLE_WEB_DIST is {}, which has no index.html",
            site.display()
        );
        return Ok(site);
    }
    let root = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?)
        .join("../..")
        .canonicalize()?;
    for source in porthole_setup::site::SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let site = out.join("site");
    porthole_setup::site::build(&root, &out, &site, porthole_setup::site::Profile::Small)?;
    Ok(site)
}
