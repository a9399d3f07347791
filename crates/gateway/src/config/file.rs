//! Reading the file of `--config`.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ValueHint};
use serde_json::Value;

use super::fleet::Fleet;
use super::{schema, yaml};
use crate::text::read_input;

/// The most bytes in a file.
const MAX_LEN: usize = 1024 * 1024;

/// A configuration file whose keys and types are right.
#[derive(Debug, Default)]
pub struct File {
    /// Its clusters and sign-ins.
    pub fleet: Fleet,
    /// Its other settings: each flag's ID, and the argument that would set it.
    pub arguments: Vec<(clap::Id, String)>,
    path: PathBuf,
    lines: HashMap<String, usize>,
}

impl File {
    /// Reads and checks the file at `path`.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mut reader = schema::Reader::default();
        let json = yaml::parse(&read_input(path, MAX_LEN)?)
            .and_then(|root| reader.read(&root, &schema::schema(), ""))
            .map_err(|(line, words)| anyhow!("{}:{line}: {words}", path.display()))?;
        let mut file = Self {
            fleet: serde_json::from_value(json.clone())?,
            arguments: Vec::new(),
            path: path.to_owned(),
            lines: reader.lines,
        };
        for (key, flag) in schema::flags() {
            let values = match &json[&key] {
                Value::Null | Value::Bool(false) => &[],
                Value::Array(values) => values.as_slice(),
                value => std::slice::from_ref(value),
            };
            for value in values {
                let argument = file.argument(&key, &flag, value.as_str())?;
                file.arguments.push((flag.get_id().clone(), argument));
            }
        }
        Ok(file)
    }

    /// The argument that gives `flag` this value, if the flag's parser takes it.
    fn argument(&self, key: &str, flag: &Arg, value: Option<&str>) -> anyhow::Result<String> {
        let long = flag.get_long().unwrap_or_default();
        let argument = match value {
            None => format!("--{long}"),
            Some(path) if flag.get_value_hint() == ValueHint::AnyPath => {
                format!("--{long}={}", self.resolve(path))
            }
            Some(value) => format!("--{long}={value}"),
        };
        let alone = super::command().mut_args(|flag| flag.env(None));
        match alone.try_get_matches_from([&argument]) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::ValueValidation | ErrorKind::InvalidValue
                ) =>
            {
                let choices = flag.get_possible_values();
                let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
                Err(match error.source() {
                    Some(cause) => self.mistake(key, cause),
                    None => self.mistake(key, format!("expected one of {}", choices.join(", "))),
                })
            }
            _ => Ok(argument),
        }
    }

    /// Words clap's objection to the settings taken together as the file's.
    pub fn conflict(&self, error: &clap::Error) -> anyhow::Error {
        let named = error
            .get(ContextKind::InvalidArg)
            .map(ToString::to_string)
            .unwrap_or_default();
        let long = named.trim_start_matches('-').split(' ').next();
        match schema::flags()
            .into_iter()
            .find(|(_, flag)| flag.get_long() == long)
        {
            Some((key, _)) if error.kind() == ErrorKind::MissingRequiredArgument => {
                anyhow!(
                    "{}: {key}: another setting requires this key",
                    self.path.display()
                )
            }
            _ => anyhow!("{}: {error}", self.path.display()),
        }
    }

    /// A path as the file gives it. A relative one starts at the file's folder,
    /// and `-`, which stands for a standard stream, is left as it is.
    pub fn resolve(&self, path: &str) -> String {
        if path == "-" {
            return path.to_owned();
        }
        let folder = self.path.parent().unwrap_or(Path::new(""));
        folder.join(path).display().to_string()
    }

    /// An error that names the file, the line and `key`. A key that is absent
    /// takes the line of the entry that lacks it.
    pub fn mistake(&self, key: &str, words: impl Display) -> anyhow::Error {
        let mut places = std::iter::successors(Some(key), |key| Some(key.rsplit_once('.')?.0));
        let line = places.find_map(|key| self.lines.get(key)).unwrap_or(&1);
        anyhow!("{}:{line}: {key}: {words:#}", self.path.display())
    }
}

/// One entry of the file, for naming mistakes in it.
pub struct Place<'a> {
    /// The file.
    pub file: &'a File,
    /// The entry's path, such as `clusters[0]`.
    pub path: String,
}

impl Place<'_> {
    /// A mistake in the entry's `key`.
    pub fn mistake(&self, key: &str, words: impl Display) -> anyhow::Error {
        self.file.mistake(&format!("{}.{key}", self.path), words)
    }

    /// Fails with `words` unless `holds`.
    pub fn ensure(&self, holds: bool, key: &str, words: &str) -> anyhow::Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.mistake(key, words))
        }
    }

    /// Checks the entry's name, which stands in URLs.
    pub fn name(&self, name: &str, is_taken: bool) -> anyhow::Result<()> {
        self.ensure(
            super::is_segment(name),
            "name",
            "expected letters, digits and -._~; `label` takes any text",
        )?;
        self.ensure(!is_taken, "name", "an earlier entry has this name")
    }
}
