//! Finding and reading kubeconfig files as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::{Cluster, Kubeconfig, NamedContext};
use porthole_basics::text::decode_text;
use serde_saphyr::DuplicateKeyPolicy;

/// Reads `explicit`, else merges the files of `KUBECONFIG` that exist, else
/// reads `~/.kube/config`. `None` means that there is no file.
pub fn load(explicit: Option<&Path>) -> anyhow::Result<Option<Kubeconfig>> {
    if let Some(path) = explicit {
        return read(path).map(Some);
    }
    let mut merged: Option<Kubeconfig> = None;
    for path in &files(explicit) {
        merged = Some(merged.unwrap_or_default().merge(read(path)?)?);
    }
    Ok(merged)
}

/// The files that [`load`] reads.
pub(crate) fn files(explicit: Option<&Path>) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = match (explicit, std::env::var_os("KUBECONFIG")) {
        (Some(path), _) => return vec![path.into()],
        (None, Some(list)) if !list.is_empty() => std::env::split_paths(&list).collect(),
        _ => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    paths.retain(|path| path.exists());
    paths
}

/// kube's own reader refuses a repeated key, and takes an empty path for the file's folder.
fn read(path: &Path) -> anyhow::Result<Kubeconfig> {
    let name = path.display();
    let bytes =
        std::fs::read(path).map_err(|it| anyhow!("cannot read the kubeconfig {name}: {it}"))?;
    let text = decode_text(&bytes);
    let documents = parse(&text)
        .map_err(|error| anyhow!("{name} is not a valid kubeconfig{}", place(&error, &text)))?;
    let mut config = (documents.into_iter()).try_fold(Kubeconfig::default(), Kubeconfig::merge)?;
    // kubectl writes an empty string where no context is current.
    config.current_context = config.current_context.filter(|name| !name.is_empty());
    (config.kind, config.api_version) = (None, None);
    for file in files_named(&mut config) {
        let given = file.take().filter(|file| !file.is_empty());
        *file = given.map(|file| path.with_file_name("").join(file).display().to_string());
    }
    Ok(config)
}

/// Only plain values can take a repeated key, but they know no line numbers.
fn parse(text: &str) -> Result<Vec<Kubeconfig>, Box<serde_saphyr::Error>> {
    serde_saphyr::from_multiple(text).or_else(|error| {
        let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
        let values = serde_saphyr::from_multiple_with_options(text, options)?;
        serde_json::from_value(serde_json::Value::Array(values)).map_err(|_| error.into())
    })
}

/// The fields that hold a path, which starts at the kubeconfig's folder.
fn files_named(config: &mut Kubeconfig) -> Vec<&mut Option<String>> {
    let clusters = config.clusters.iter_mut().flat_map(|it| &mut it.cluster);
    let mut files = Vec::from_iter(clusters.map(|it| &mut it.certificate_authority));
    for user in (config.auth_infos.iter_mut()).flat_map(|it| &mut it.auth_info) {
        files.extend([&mut user.client_certificate, &mut user.client_key]);
        files.push(&mut user.token_file);
        let command = user.exec.as_mut().map(|plugin| &mut plugin.command);
        files.extend(command.filter(|it| it.as_ref().is_some_and(|it| it.contains('/'))));
    }
    files
}

/// Where a mistake is. The parser's own message quotes lines that may hold a token.
fn place(error: &serde_saphyr::Error, text: &str) -> String {
    let Some(line) = error.location().map(|place| place.line()) else {
        return String::new();
    };
    let is_json = text.trim_start().starts_with('{');
    let invisible = (1..=line).zip(text.lines()).find_map(|(number, line)| {
        match line.trim_start_matches(' ').chars().next()? {
            '#' => None,
            '\t' if !is_json => Some(format!(
                ": line {number} is indented with a tab; use spaces"
            )),
            _ => (line.contains('\u{a0}')).then(|| format!(": line {number} has a no-break space")),
        }
    });
    invisible.unwrap_or_else(|| format!(": see line {line}"))
}

/// The cluster entry that `context` points to.
pub fn cluster_of<'a>(
    config: &'a Kubeconfig,
    context: &NamedContext,
) -> anyhow::Result<&'a Cluster> {
    let name = context.context.as_ref().map_or("", |it| &it.cluster);
    let named = config.clusters.iter().find(|cluster| cluster.name == name);
    named
        .and_then(|named| named.cluster.as_ref())
        .with_context(|| {
            format!("the context names the cluster {name:?}, which the kubeconfig does not have")
        })
}

/// A field's text, where an empty one counts as absent.
pub fn given(field: Option<&str>) -> Option<&str> {
    field.map(str::trim).filter(|text| !text.is_empty())
}

/// The text in a `-data` field, unless that is not base64.
pub fn decode_data(data: &str) -> Option<String> {
    let bytes = STANDARD.decode(data.split_whitespace().collect::<String>());
    Some(decode_text(&bytes.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> (tempfile::TempDir, anyhow::Result<Kubeconfig>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        std::fs::write(&path, text).unwrap();
        (folder, read(&path))
    }

    #[test]
    fn a_mistake_is_placed_but_not_quoted() {
        for (rest, cause) in [
            ("    token: s3cret\n   oops: [\n", "see line 5"),
            (
                "\ttoken: s3cret\n",
                "line 4 is indented with a tab; use spaces",
            ),
            ("    token:\u{a0}s3cret\n", "line 4 has a no-break space"),
            (
                "\u{a0}\u{a0}token: s3cret\n- name: b\n",
                "line 4 has a no-break space",
            ),
        ] {
            let (_, config) = read_text(&format!("users:\n- name: a\n  user:\n{rest}"));
            let message = format!("{:#}", config.unwrap_err());
            assert!(
                message.ends_with(&format!("is not a valid kubeconfig: {cause}")),
                "{message}"
            );
        }
    }

    #[test]
    fn the_last_of_a_repeated_key_counts_and_an_empty_path_is_none() {
        let cluster = "{server: a, server: b, certificate-authority: ''}";
        let text =
            format!("kind: Config\nkind: Config\nclusters:\n- name: c\n  cluster: {cluster}\n");
        let cluster = read_text(&text)
            .1
            .unwrap()
            .clusters
            .remove(0)
            .cluster
            .unwrap();
        assert_eq!(cluster.server.as_deref(), Some("b"));
        assert_eq!(cluster.certificate_authority, None);
    }

    #[test]
    fn a_relative_path_starts_at_the_files_folder_but_a_bare_command_is_searched_for() {
        let (folder, config) = read_text(
            "users:\n- {name: a, user: {tokenFile: t, client-key: /k, exec: {command: bin/p}}}\n\
             - {name: b, user: {exec: {command: p}}}\n",
        );
        let mut config = config.unwrap();
        let files = files_named(&mut config).into_iter().flatten();
        let inside = |name| folder.path().join(name);
        assert_eq!(
            Vec::from_iter(files.map(|file| PathBuf::from(&*file))),
            ["/k".into(), inside("t"), inside("bin/p")]
        );
        let plugin = config.auth_infos.remove(1).auth_info.unwrap().exec.unwrap();
        assert_eq!(plugin.command.as_deref(), Some("p"));
    }
}
