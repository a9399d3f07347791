//! Finding and reading kubeconfig files as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use kube::config::{Kubeconfig, KubeconfigError};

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

/// Reads a text file as editors save it: UTF-8 or UTF-16, with or without a
/// byte-order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(decode_text(&bytes))
}

/// The text of [`read_text`], from bytes.
pub fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(unit)
                .collect::<Vec<_>>(),
        )
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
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

    #[test]
    fn text_is_read_however_it_was_saved() {
        for bytes in [
            &b"a\xc3\xa9"[..],
            b"\xef\xbb\xbfa\xc3\xa9",
            b"\xff\xfea\0\xe9\0",
            b"\xfe\xff\0a\0\xe9",
        ] {
            assert_eq!(decode_text(bytes), "aé");
        }
    }
}
