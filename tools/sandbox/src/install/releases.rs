//! Downloads the releases that the Kubernetes and etcd projects publish.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use ring::digest;

use super::{Version, on_path, run_visibly};
use crate::pki::hex;

const KUBERNETES: &str = "https://dl.k8s.io/release";
const ETCD: &str = "https://github.com/etcd-io/etcd/releases/download";
const ETCD_VERSION: &str = "v3.5.21";

/// Puts kube-apiserver, kubectl and etcd in `prefix/bin`, each checked against
/// its published SHA-256.
pub fn download(prefix: &Path, version: Version) -> Result<()> {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => {
            bail!("no release is known for {other}; put etcd, kube-apiserver and kubectl on PATH")
        }
    };
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;

    let base = mirror("PORTHOLE_KUBERNETES_MIRROR", KUBERNETES);
    let folder = format!("{base}/v{version}/bin/linux/{architecture}");
    for program in ["kube-apiserver", "kubectl"] {
        fetch_checked(&folder, program, &format!("{program}.sha256"), &bin)?;
        fs::set_permissions(bin.join(program), Permissions::from_mode(0o755))?;
    }

    let folder = format!("{}/{ETCD_VERSION}", mirror("PORTHOLE_ETCD_MIRROR", ETCD));
    let release = format!("etcd-{ETCD_VERSION}-linux-{architecture}");
    let archive = format!("{release}.tar.gz");
    fetch_checked(&folder, &archive, "SHA256SUMS", &bin)?;
    run_visibly(
        Command::new("tar")
            .args([
                "--no-same-owner",
                "--strip-components=1",
                "-xzf",
                &archive,
                &format!("{release}/etcd"),
            ])
            .current_dir(&bin),
    )?;
    Ok(fs::remove_file(bin.join(archive))?)
}

fn mirror(variable: &str, official: &str) -> String {
    let base = std::env::var(variable).ok().filter(|base| !base.is_empty());
    base.as_deref()
        .unwrap_or(official)
        .trim_end_matches('/')
        .to_owned()
}

/// Fetches `folder/name` to `into/name`, and checks it against `folder/sums`.
fn fetch_checked(folder: &str, name: &str, sums: &str, into: &Path) -> Result<()> {
    let file = into.join(name);
    fetch(&format!("{folder}/{sums}"), &file)?;
    let expected = checksum_for(name, &String::from_utf8_lossy(&fs::read(&file)?))
        .with_context(|| format!("{sums} holds no checksum for {name}"))?;
    fetch(&format!("{folder}/{name}"), &file)?;
    let actual = sha256(&file)?;
    if actual != expected {
        fs::remove_file(&file)?;
        bail!("the download of {name} has the checksum {actual}, but {sums} says {expected}");
    }
    Ok(())
}

/// Reads either a bare checksum or the output of `sha256sum`.
fn checksum_for(name: &str, sums: &str) -> Option<String> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|sum| sum.len() == 64)?;
        let matches = words
            .next()
            .is_none_or(|file| file.trim_start_matches('*') == name);
        matches.then(|| sum.to_ascii_lowercase())
    })
}

/// Leaves the transfer to curl or wget, which know the user's proxy and trust store.
fn fetch(url: &str, file: &Path) -> Result<()> {
    let name = url.rsplit('/').next().unwrap_or_default();
    ensure!(
        url.starts_with("https://") || url.starts_with("http://"),
        "a mirror must be an http or https address"
    );
    eprintln!("Downloading {name}");
    let (program, flags): (_, &[&str]) = match (on_path("curl"), on_path("wget")) {
        (Some(curl), _) => (
            curl,
            &[
                "--fail",
                "--location",
                "--progress-bar",
                "--connect-timeout",
                "30",
                "--output",
            ],
        ),
        (None, Some(wget)) => (
            wget,
            &["--tries=2", "--timeout=30", "--progress=dot:giga", "-O"],
        ),
        (None, None) => bail!("neither curl nor wget is on PATH"),
    };
    run_visibly(Command::new(program).args(flags).arg(file).arg(url))
        .with_context(|| format!("cannot download {name}"))
}

fn sha256(file: &Path) -> Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(file)?);
    let mut sum = digest::Context::new(&digest::SHA256);
    while let chunk @ [_, ..] = reader.fill_buf()? {
        sum.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex(sum.finish().as_ref()))
}
