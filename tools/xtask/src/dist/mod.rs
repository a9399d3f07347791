//! `cargo xtask dist`: all that a release publishes.

mod archive;
mod image;
mod materials;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::ensure;
use porthole_setup::process::{output, run_quietly, step};
use porthole_setup::site::Profile;
use porthole_setup::tools;

use crate::{build, root};
pub use archive::Files;
use archive::sha256;

/// The version of every crate and package.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The image's repository, if it is not going to a registry.
pub const LOCAL_IMAGE: &str = "localhost/porthole";

/// `dist/`.
pub fn folder() -> PathBuf {
    root().join("dist")
}

/// The image's archive.
pub fn image_file() -> PathBuf {
    folder().join("porthole-image.tar")
}

/// The packaged chart.
pub fn chart_file() -> PathBuf {
    folder().join(format!("porthole-{VERSION}.tgz"))
}

/// Takes the name of an image's repository, which has no tag.
pub fn repository(text: &str) -> anyhow::Result<String> {
    let is_plain = |part: &str, more: &str| {
        let is_fit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || more.contains(c);
        !part.is_empty() && part.chars().all(is_fit)
    };
    let (host, path) = text.split_once('/').unwrap_or_default();
    ensure!(
        is_plain(host, ".-:") && path.split('/').all(|part| is_plain(part, ".-_")),
        "expected a registry and a path in lower case with no tag, such as images.example.com/porthole"
    );
    Ok(text.to_owned())
}

/// Fills `dist/`. The image is named for `repository`, and the chart then has that as its default.
pub fn dist(repository: Option<&str>) -> anyhow::Result<()> {
    build::embedded(Profile::Small)?;
    let (built, dist) = (build::binaries(true)?, folder());
    fs::remove_dir_all(&dist).ok();
    Files::under(&build::site_folder())?.write_to(&dist.join("web"))?;
    for name in build::BINARIES {
        fs::copy(built.join(name), dist.join(name))?;
    }
    let binary = dist.join("porthole");
    let name = format!("porthole-{VERSION}-{}-{}", env::consts::OS, processor());

    step("Packing the binary and the chart");
    let packed = program_files(&binary)?.inside(&name).tar_gz()?;
    fs::write(dist.join(format!("{name}.tar.gz")), packed)?;
    fs::write(chart_file(), chart(repository)?.tar_gz()?)?;

    let mut system = Files::default();
    if cfg!(target_os = "linux") {
        step("Making the image");
        system = image::files(&binary)?;
        let image = image::archive(&system, repository.unwrap_or(LOCAL_IMAGE), processor())?;
        fs::write(image_file(), image)?;
    }

    step("Packing the npm packages");
    for package in ["web/package", "web/backstage"] {
        npm_pack(package, &dist)?;
    }

    step("Writing the bill of materials and the checksums");
    let bill = materials::bill(&system)?;
    fs::write(dist.join(format!("{name}.cdx.json")), format!("{bill:#}\n"))?;
    fs::write(dist.join("SHA256SUMS"), checksums(&dist)?)?;
    step(&format!("Done: {}", dist.display()));
    Ok(())
}

/// Writes the tarball of one of the repository's npm packages to `folder`.
pub fn npm_pack(package: &str, folder: &Path) -> anyhow::Result<()> {
    tools::npm_install(root(), true)?;
    run_quietly(
        tools::node("npm")?
            .args(["pack", "--pack-destination"])
            .arg(folder)
            .current_dir(root().join(package)),
    )
}

/// This machine's processor, as images name it.
fn processor() -> &'static str {
    match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// The binary, with its licence and completions.
fn program_files(binary: &Path) -> anyhow::Result<Files> {
    let mut files = Files::default();
    files.copy("porthole", binary)?;
    files.copy("LICENSE", &root().join("LICENSE"))?;
    for (shell, file) in [
        ("bash", "porthole.bash"),
        ("zsh", "_porthole"),
        ("fish", "porthole.fish"),
    ] {
        let script = output(Command::new(binary).args(["completions", shell]))?;
        files.add(&format!("completions/{file}"), script + "\n");
    }
    Ok(files)
}

/// The chart's files, as `helm package` lays them out.
fn chart(repository: Option<&str>) -> anyhow::Result<Files> {
    let source = root().join("deploy/chart");
    let mut files = Files::under(&source)?;
    if let Some(repository) = repository {
        let (values, unset) = (
            fs::read_to_string(source.join("values.yaml"))?,
            r#"repository: """#,
        );
        ensure!(values.contains(unset), "values.yaml has no `{unset}`");
        let set = format!("repository: {repository:?}");
        files.add("values.yaml", values.replacen(unset, &set, 1));
    }
    Ok(files.inside("porthole"))
}

/// What `sha256sum` would print for the files that are directly in `folder`.
fn checksums(folder: &Path) -> anyhow::Result<String> {
    let files = Files::under(folder)?;
    let own = files.iter().filter(|(name, _)| !name.contains('/'));
    Ok(own
        .map(|(name, bytes)| format!("{}  {name}\n", sha256(bytes)))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_has_a_registry_and_no_tag() {
        for good in [LOCAL_IMAGE, "localhost:5000/a_b/c-d.e"] {
            assert_eq!(repository(good).unwrap(), good);
        }
        for bad in ["porthole", "a.test/b:1", "a.test/B", "a.test/", "a/b\"\n"] {
            assert!(repository(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_packaged_chart_names_the_image() {
        let files = chart(Some("images.example.com/porthole")).unwrap();
        let values = files.text("porthole/values.yaml").unwrap();
        assert!(values.contains("\n  repository: \"images.example.com/porthole\"\n"));
    }
}
