//! The bill of materials, in CycloneDX: the crates and npm packages that are
//! inside the binary, and the system's packages that the image adds.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Context;
use porthole_setup::process::output;
use porthole_setup::tools::WASM;
use serde_json::{Value, json};

use super::VERSION;
use super::archive::Files;
use crate::{build, root};

/// How to ask Cargo about each program in the binary: the gateway, the page and the keeper.
const PROGRAMS: [&[&str]; 3] = [
    &["--package=porthole"],
    &[
        "--package=porthole-web",
        "--features=split",
        "--target",
        WASM,
    ],
    &[
        "--package=porthole-keeper",
        "--features=program",
        "--target=x86_64-unknown-linux-gnu",
    ],
];

/// The bill of the binary, and of an image with these files.
pub fn bill(image: &Files) -> anyhow::Result<Value> {
    let mut all = system_packages(image);
    let lock = fs::read(root().join("package-lock.json"))?;
    all.extend(npm_packages(&serde_json::from_slice(&lock)?));
    for program in PROGRAMS {
        let tree = ["tree", "--locked", "--edges=normal,no-proc-macro"];
        let plain = ["--prefix=none", "--color=never", "--format={p}|{l}|"];
        let lines = output(build::cargo().args(tree).args(plain).args(program))?;
        for line in lines.lines() {
            all.push(crate_of(line).with_context(|| format!("cargo tree printed `{line}`"))?);
        }
    }
    let by_url = all.into_iter().map(|it| (it["purl"].to_string(), it));
    let mut by_url: BTreeMap<_, _> = by_url.collect();
    let mut own = by_url
        .remove(&json!(format!("pkg:cargo/porthole@{VERSION}")).to_string())
        .context("cargo tree did not list porthole")?;
    own["type"] = "application".into();
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": own},
        "components": Vec::from_iter(by_url.into_values()),
    }))
}

fn component(kind: &str, name: &str, version: &str, licence: Option<&str>) -> Value {
    let escape = |text: &str| text.replace('@', "%40").replace('+', "%2B");
    let url = format!("pkg:{kind}/{}@{}", escape(name), escape(version));
    let mut component = json!({"type": "library", "name": name, "version": version, "purl": url});
    if let Some(licence) = licence.filter(|licence| !licence.is_empty()) {
        // Old crates part their choices with a slash.
        let choices: Vec<_> = licence.split('/').map(str::trim).collect();
        component["licenses"] = json!([{"expression": choices.join(" OR ")}]);
    }
    component
}

/// Reads `name v1.2.3 (source)|licence|`.
fn crate_of(line: &str) -> Option<Value> {
    let mut fields = line.rsplitn(3, '|').skip(1);
    let (licence, mut words) = (fields.next()?, fields.next()?.split(' '));
    let (name, version) = (words.next()?, words.next()?.strip_prefix('v')?);
    Some(component("cargo", name, version, Some(licence)))
}

/// The lockfile's packages that go into the page. The bundler does not.
fn npm_packages(lock: &Value) -> Vec<Value> {
    let packages = lock["packages"].as_object().into_iter().flatten();
    let shipped = packages.filter_map(|(path, package)| {
        let (_, name) = path.rsplit_once("node_modules/")?;
        let is_tool = package["dev"] == true || name == "esbuild" || name.starts_with("@esbuild/");
        let (version, licence) = (package["version"].as_str()?, package["license"].as_str());
        (!is_tool).then(|| component("npm", name, version, licence))
    });
    shipped.collect()
}

/// The packages that `deploy/rootfs.sh` has listed in the image.
fn system_packages(image: &Files) -> Vec<Value> {
    fn field<'a>(text: &'a str, start: &str) -> Option<&'a str> {
        let value = text.lines().find_map(|line| line.strip_prefix(start));
        value.map(|value| value.trim_matches('"'))
    }
    let listed = image.iter().filter_map(|(name, _)| {
        let status = image.text(name).filter(|_| name.contains("/status.d/"))?;
        let kind = format!("deb/{}", field(image.text("etc/os-release")?, "ID=")?);
        let (name, version) = (field(status, "Package: ")?, field(status, "Version: ")?);
        Some(component(&kind, name, version, None))
    });
    listed.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bill_has_what_ships_and_not_what_only_builds_or_tests() {
        let mut image = Files::default();
        image.add("etc/os-release", "VERSION_ID=\"12\"\nID=debian\n");
        let status = "Package: libc6\nVersion: 2.36-9+deb12u1\n";
        image.add("var/lib/dpkg/status.d/libc6", status);
        let bill = bill(&image).unwrap();
        let components = bill["components"].as_array().unwrap();
        let has = |start: &str| {
            let mut urls = components.iter().filter_map(|it| it["purl"].as_str());
            urls.any(|url| url.starts_with(start))
        };
        for shipped in [
            "pkg:cargo/rustls@",
            "pkg:cargo/yew@",
            "pkg:cargo/syscalls@",
            "pkg:npm/%40xterm/xterm@",
            "pkg:deb/debian/libc6@2.36-9%2Bdeb12u1",
        ] {
            assert!(has(shipped), "{shipped}");
        }
        for tool in ["pkg:cargo/proptest@", "pkg:npm/esbuild@", "pkg:npm/react@"] {
            assert!(!has(tool), "{tool}");
        }
    }
}
