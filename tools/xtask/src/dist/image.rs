//! The OCI image, made with no container engine. The Dockerfile is its recipe:
//! the files are those of `deploy/rootfs.sh`, and the settings those of the last stage.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail};
use porthole_setup::process::run_quietly;
use serde_json::{Value, json};

use super::VERSION;
use super::archive::{Files, gzip, sha256};
use crate::root;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// The image's files, with `binary` as its gateway.
pub fn files(binary: &Path) -> anyhow::Result<Files> {
    let (script, folder) = (root().join("deploy/rootfs.sh"), tempfile::tempdir()?);
    run_quietly(Command::new("sh").args([&script, binary, folder.path()]))?;
    Files::under(folder.path())
}

/// An archive of the image of `files`, in the OCI layout. `docker load` reads it too.
pub fn archive(files: &Files, repository: &str, processor: &str) -> anyhow::Result<Vec<u8>> {
    let recipe = fs::read_to_string(root().join("deploy/Dockerfile"))?;
    let (tar, name) = (files.tar()?, format!("{repository}:{VERSION}"));
    let config = json!({
        "architecture": processor,
        "os": "linux",
        "config": settings(&recipe).context("cannot follow deploy/Dockerfile")?,
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&tar))]},
    });

    let mut layout = Files::default();
    let mut store = |kind: &str, bytes: Vec<u8>| {
        let (hash, size) = (sha256(&bytes), bytes.len());
        let path = format!("blobs/sha256/{hash}");
        layout.add(&path, bytes);
        let digest = format!("sha256:{hash}");
        (
            path,
            json!({"mediaType": kind, "digest": digest, "size": size}),
        )
    };
    let (layer_path, layer) = store("application/vnd.oci.image.layer.v1.tar+gzip", gzip(&tar)?);
    let (config_path, config) = store(
        "application/vnd.oci.image.config.v1+json",
        config.to_string().into(),
    );
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
    let (_, mut manifest) = store(MANIFEST, manifest.to_string().into());
    manifest["platform"] = json!({"architecture": processor, "os": "linux"});
    manifest["annotations"] =
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});

    let index = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.index.v1+json",
        "manifests": [manifest],
    });
    let for_docker = json!([{"Config": config_path, "RepoTags": [name], "Layers": [layer_path]}]);
    layout.add("index.json", index.to_string());
    layout.add("manifest.json", for_docker.to_string());
    layout.add("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#);
    Ok(layout.tar()?)
}

/// How to run the image, by the last stage of `dockerfile`. A line that this cannot
/// follow exactly is an error, so that the two images never differ unseen.
fn settings(dockerfile: &str) -> anyhow::Result<Value> {
    let lines = dockerfile.lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    (lines.find(|line| *line == "FROM scratch")).context("it has no stage `FROM scratch`")?;
    let (mut settings, mut variables) = (json!({}), Vec::new());
    for line in lines {
        let (instruction, rest) = line.split_once(' ').unwrap_or((line, ""));
        let is_word = !rest.contains([' ', '"', '\'', '$', '\\']);
        let list = serde_json::from_str::<Vec<String>>(rest);
        match (instruction, rest.split_once('='), list) {
            ("COPY", ..) if rest == "--from=build /rootfs /" => {}
            ("USER", ..) if is_word => settings["User"] = rest.into(),
            ("ENV", Some(_), _) if is_word => variables.push(rest),
            ("LABEL", Some((name, value)), _) if is_word => settings["Labels"][name] = value.into(),
            ("EXPOSE", ..) if rest.parse::<u16>().is_ok() => {
                settings["ExposedPorts"][format!("{rest}/tcp")] = json!({});
            }
            ("ENTRYPOINT", _, Ok(words)) => settings["Entrypoint"] = words.into(),
            ("CMD", _, Ok(words)) => settings["Cmd"] = words.into(),
            _ => bail!("only a container engine can follow `{line}`"),
        }
    }
    settings["Env"] = variables.into();
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpack(archive: &[u8]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        tar::Archive::new(archive).unpack(folder.path()).unwrap();
        folder
    }

    #[test]
    fn every_digest_leads_to_its_blob_and_a_second_run_gives_the_same_bytes() {
        let make = || archive(&files(Path::new("/bin/sh")).unwrap(), "a.test/b", "amd64").unwrap();
        let image = make();
        assert!(image == make());
        let layout = unpack(&image);
        let blob = |descriptor: &Value| {
            let hash = &descriptor["digest"].as_str().unwrap()["sha256:".len()..];
            let bytes = fs::read(layout.path().join("blobs/sha256").join(hash)).unwrap();
            assert_eq!(sha256(&bytes), hash);
            assert_eq!(descriptor["size"], bytes.len());
            bytes
        };
        let parse = |bytes: Vec<u8>| serde_json::from_slice::<Value>(&bytes).unwrap();
        let index = parse(fs::read(layout.path().join("index.json")).unwrap());
        let manifest = parse(blob(&index["manifests"][0]));
        let config = parse(blob(&manifest["config"]));
        assert_eq!(config["config"]["User"], "65532:65532");
        assert_eq!(config["config"]["Entrypoint"], json!(["/porthole"]));

        let (compressed, mut layer) = (blob(&manifest["layers"][0]), Vec::new());
        let mut decoder = flate2::read::GzDecoder::new(compressed.as_slice());
        std::io::copy(&mut decoder, &mut layer).unwrap();
        let digest = format!("sha256:{}", sha256(&layer));
        assert_eq!(config["rootfs"]["diff_ids"], json!([digest]));
        let unpacked = unpack(&layer);
        let mut program = Command::new(unpacked.path().join("porthole"));
        assert_eq!(
            program.args(["-c", "exit 7"]).status().unwrap().code(),
            Some(7)
        );
    }

    #[test]
    fn a_line_that_needs_an_engine_is_refused() {
        for line in [
            "RUN true",
            "COPY a /",
            "ENV A=$B",
            "ENV A=1 B=2",
            "CMD serve",
        ] {
            let error = settings(&format!("FROM scratch\r\n{line}\r\n")).unwrap_err();
            assert!(error.to_string().contains(line), "{error}");
        }
    }
}
