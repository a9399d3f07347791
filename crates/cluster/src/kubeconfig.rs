//! Finding and reading kubeconfig files as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::{Cluster, Kubeconfig, KubeconfigError, NamedContext};
use porthole_basics::text::decode_text;

/// Reads `explicit`, else merges the files of `KUBECONFIG` that exist, else
/// reads `~/.kube/config`. `None` means that there is no file.
pub fn load(explicit: Option<&Path>) -> anyhow::Result<Option<Kubeconfig>> {
    let paths: Vec<PathBuf> = match (explicit, std::env::var_os("KUBECONFIG")) {
        (Some(path), _) => return read(path).map(Some),
        (None, Some(list)) if !list.is_empty() => std::env::split_paths(&list).collect(),
        _ => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .collect(),
    };
    let mut merged: Option<Kubeconfig> = None;
    for path in paths.iter().filter(|path| path.exists()) {
        merged = Some(merged.unwrap_or_default().merge(read(path)?)?);
    }
    Ok(merged)
}

fn read(path: &Path) -> anyhow::Result<Kubeconfig> {
    let mut config = Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => {
            anyhow!("cannot read the kubeconfig {}: {cause}", path.display())
        }
        // The parser quotes the lines around a mistake, and they may hold a token.
        other => anyhow!(
            "{} is not a valid kubeconfig{}",
            path.display(),
            place(&other.to_string())
        ),
    })?;
    // kubectl writes an empty string where no context is current.
    config.current_context = config.current_context.filter(|name| !name.is_empty());
    (config.kind, config.api_version) = (None, None);
    Ok(config)
}

/// The line that a parser's message names, and nothing else of it.
fn place(message: &str) -> String {
    let number = |rest: &str| {
        rest.split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse::<u32>()
            .ok()
    };
    let line = message.split("line ").skip(1).find_map(number);
    line.map(|line| format!(": see line {line}"))
        .unwrap_or_default()
}

/// The cluster entry that `context` points to.
pub fn cluster_of<'a>(
    config: &'a Kubeconfig,
    context: &NamedContext,
) -> anyhow::Result<&'a Cluster> {
    let name = context
        .context
        .as_ref()
        .map_or("", |context| &context.cluster);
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

    #[test]
    fn a_mistake_is_placed_but_not_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            "users:\n- name: a\n  user:\n    token: s3cret\n   oops: [\n",
        )
        .unwrap();
        let message = format!("{:#}", read(file.path()).unwrap_err());
        assert!(
            message.ends_with("is not a valid kubeconfig: see line 5"),
            "{message}"
        );
    }
}
