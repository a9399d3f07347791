//! Reading the file of `--config`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use porthole_basics::text::read_input;
use serde_value::{DeserializerError, Unexpected, Value};

use super::fleet::Fleet;
use super::mistake::{Mistake, hint};
use super::yaml;

/// The most bytes in a file.
const MAX_LEN: usize = 1024 * 1024;

/// A configuration file, all of whose keys are known.
#[derive(Debug, Default)]
pub struct File {
    /// Where it is.
    pub path: Option<PathBuf>,
    /// Its clusters and sign-ins.
    pub fleet: Fleet,
    /// Its other keys, each of which is a flag's.
    pub settings: HashMap<String, Value>,
    /// Those of them that have been read, as the arguments that would set them.
    pub arguments: Vec<String>,
    lines: yaml::Lines,
}

impl File {
    /// Reads the file at `path`, which may set the keys of `flags`.
    pub fn read(path: &Path, flags: &[String]) -> anyhow::Result<Self> {
        Self::parse(path, &read_input(path, MAX_LEN)?, flags)
    }

    pub(super) fn parse(path: &Path, text: &str, flags: &[String]) -> anyhow::Result<Self> {
        let (mut keys, lines) = yaml::parse(text)
            .map_err(|(line, words)| anyhow!("{}:{line}: {words}", path.display()))?;
        let take = |key: &String| Some((key.clone(), keys.remove(&Value::String(key.clone()))?));
        let mut file = Self {
            path: Some(path.to_owned()),
            settings: flags.iter().filter_map(take).collect(),
            lines,
            ..Self::default()
        };
        file.fleet = serde_path_to_error::deserialize(Value::Map(keys))
            .map_err(|error| file.locate("", mistake(error, flags)))?;
        Ok(file)
    }

    /// Whether it has no key at all.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The folder at which its relative paths start.
    pub fn folder(&self) -> &Path {
        let folder = self.path.as_deref().and_then(Path::parent);
        folder.unwrap_or(Path::new(""))
    }

    /// A path as the file gives it. `-`, which stands for a standard stream, is left as it is.
    pub fn resolve(&self, path: &str) -> String {
        match path {
            "-" => path.to_owned(),
            _ => self.folder().join(path).display().to_string(),
        }
    }

    /// An error that names the file, the line and the key, which is under
    /// `prefix`. A key that is absent takes the line of the entry that lacks it.
    pub fn locate(&self, prefix: &str, Mistake(key, words): Mistake) -> anyhow::Error {
        let (path, key) = (
            self.path.clone().unwrap_or_default(),
            format!("{prefix}{key}"),
        );
        let mut keys = std::iter::successors(Some(&*key), |key| Some(key.rsplit_once('.')?.0));
        let line = keys.find_map(|key| self.lines.get(key)).unwrap_or(&1);
        anyhow!("{}:{line}: {}: {words}", path.display(), key.escape_debug())
    }
}

/// Serde's error in our words. Its own quote the value, which may be a secret.
fn mistake(error: serde_path_to_error::Error<DeserializerError>, flags: &[String]) -> Mistake {
    let (mut key, is_top) = (error.path().to_string(), error.path().iter().len() == 1);
    let words = match error.into_inner() {
        DeserializerError::Custom(ours) => ours,
        DeserializerError::UnknownField(name, known) => {
            let flags = flags.iter().map(String::as_str).filter(|_| is_top);
            let known = known.iter().copied().chain(flags);
            format!("unknown key{}", hint(&name, known))
        }
        DeserializerError::UnknownVariant(name, known) => {
            let hint = hint(&name, known.iter().copied());
            format!("expected one of {}{hint}", known.join(", "))
        }
        DeserializerError::MissingField(name) => {
            key = format!("{key}.{name}");
            "this key is required".into()
        }
        DeserializerError::InvalidType(Unexpected::Unit, _) if !key.ends_with(']') => {
            "this key is required".into()
        }
        DeserializerError::InvalidType(_, wanted) if wanted.contains("string") => {
            "expected a single value".into()
        }
        DeserializerError::InvalidType(_, wanted) if wanted.contains("sequence") => {
            "expected a list, such as [a, b] or lines that start with `- `".into()
        }
        _ => "expected keys with values, such as `key: value`".into(),
    };
    Mistake(key, words)
}
