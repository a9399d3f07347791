//! Merging one setting from its flag, its variable, the file and its default.

use std::collections::HashMap;
use std::error::Error;
use std::ffi::OsStr;

use anyhow::bail;
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use serde::Deserialize;
use serde_value::Value;

use super::file::File;
use super::mistake::{At, Mistake};
use super::values::boolean;

/// Where settings come from. Asking for one also declares its flag, so that a
/// merge of no sources lists them all.
pub struct Sources<'a> {
    given: Option<&'a ArgMatches>,
    /// The file.
    pub file: File,
    /// The flags that have been asked for.
    pub declared: Vec<Arg>,
    heading: Option<&'static str>,
    /// For each flag that is not at its default, whether the file has set it.
    set_by_file: HashMap<String, bool>,
}

impl<'a> Sources<'a> {
    /// `given` are the flags and variables.
    pub fn new(given: Option<&'a ArgMatches>, file: File) -> Self {
        Self {
            given,
            file,
            declared: Vec::new(),
            heading: None,
            set_by_file: HashMap::new(),
        }
    }

    /// A setting that has a default.
    pub fn one<P: TypedValueParser>(
        &mut self,
        flag: Arg,
        parser: P,
        default: &'static str,
    ) -> anyhow::Result<P::Value> {
        Ok(self.merge(flag.default_value(default), parser)?.remove(0))
    }

    /// A setting that may be absent.
    pub fn optional<P: TypedValueParser>(
        &mut self,
        flag: Arg,
        parser: P,
    ) -> anyhow::Result<Option<P::Value>> {
        Ok(self.merge(flag, parser)?.pop())
    }

    /// A setting with any number of values.
    pub fn list<P: TypedValueParser>(
        &mut self,
        flag: Arg,
        parser: P,
        default: &[&'static str],
    ) -> anyhow::Result<Vec<P::Value>> {
        let flag = flag.action(ArgAction::Append).value_delimiter(',');
        self.merge(flag.default_values(default), parser)
    }

    /// A setting whose flag takes no value.
    pub fn switch(&mut self, flag: Arg) -> anyhow::Result<bool> {
        Ok(self.merge(flag.action(ArgAction::SetTrue), boolean)? == [true])
    }

    /// Puts the flags that follow under `heading` in the help.
    pub fn heading(&mut self, heading: &'static str) {
        self.heading = Some(heading);
    }

    /// Whether the value of the flag `name` is the file's.
    pub fn is_from_file(&self, name: &str) -> bool {
        self.set_by_file.get(name) == Some(&true)
    }

    /// Fails if any of `flags` is set without all of `needed`.
    pub fn needs(&self, flags: &[&str], needed: &[&str]) -> anyhow::Result<()> {
        let is_set = |name: &str| self.set_by_file.contains_key(name);
        let set = flags.iter().find(|name| is_set(name));
        let Some((set, missing)) = set.zip(needed.iter().find(|name| !is_set(name))) else {
            return Ok(());
        };
        let Some(path) = &self.file.path else {
            let words = format!("--{set} needs --{missing}\n");
            bail!(clap::Error::raw(ErrorKind::MissingRequiredArgument, words));
        };
        let (path, set, missing) = (path.display(), camel_case(set), camel_case(missing));
        bail!("{path}: {missing}: another setting requires this key: {set}")
    }

    fn merge<P: TypedValueParser>(
        &mut self,
        flag: Arg,
        parser: P,
    ) -> anyhow::Result<Vec<P::Value>> {
        let flag = flag.value_parser(parser.clone()).help_heading(self.heading);
        self.declared.push(flag.clone());
        let name = flag.get_id().as_str();
        // A mistake in the file is one even where a flag hides it.
        let in_file = self.in_file(&flag, &parser);
        let in_file = in_file.map_err(|mistake| self.file.locate("", mistake))?;
        let given = self
            .given
            .filter(|given| given.value_source(name) > Some(ValueSource::DefaultValue));
        if let Some(values) = given.and_then(|given| given.get_many(name)) {
            self.set_by_file.insert(name.into(), false);
            return Ok(values.cloned().collect());
        }
        if !in_file.is_empty() {
            self.set_by_file.insert(name.into(), true);
            return Ok(in_file);
        }
        let defaults = flag.get_default_values().iter();
        Ok(defaults
            .map(|text| parse(&parser, text).expect("a default is valid"))
            .collect())
    }

    fn in_file<P: TypedValueParser>(
        &mut self,
        flag: &Arg,
        parser: &P,
    ) -> Result<Vec<P::Value>, Mistake> {
        let (name, key) = (flag.get_id(), key_of(flag));
        let is_list = flag.get_value_delimiter().is_some();
        let items = match self.file.settings.remove(&key) {
            Some(Value::Unit) => Vec::new(),
            Some(Value::Seq(items)) if is_list => items,
            single => single.into_iter().collect(),
        };
        let mut values = Vec::new();
        for item in items {
            let text = String::deserialize(item).or(Err("expected a single value"));
            let text = match flag.get_value_hint() {
                ValueHint::AnyPath => self.file.resolve(&text.at(&key)?),
                _ => text.at(&key)?,
            };
            for part in text.split(|c| is_list && c == ',') {
                values.push(parse(parser, part.as_ref()).at(&key)?);
            }
            self.file.arguments.extend(match flag.get_action() {
                ArgAction::SetTrue => (boolean(&text) == Ok(true)).then(|| format!("--{name}")),
                _ => Some(format!("--{name}={text}")),
            });
        }
        Ok(values)
    }
}

/// The flag of a `usage` such as `--base-path PATH`, with its variable.
pub fn flag(usage: &'static str, help: &str) -> Arg {
    let mut words = usage.trim_start_matches('-').split(' ');
    let name = words.next().unwrap_or_default();
    Arg::new(name)
        .long(name)
        .value_name(words.next())
        .env(format!(
            "PORTHOLE_{}",
            name.to_uppercase().replace('-', "_")
        ))
        .help(help.trim().trim_end_matches('.').to_owned())
}

/// The key of the file that sets `flag`.
pub fn key_of(flag: &Arg) -> String {
    camel_case(flag.get_id().as_str())
}

fn camel_case(name: &str) -> String {
    let join = |key: String, word: String| key + &word[..1].to_uppercase() + &word[1..];
    let words = name.split('-').map(String::from);
    words.reduce(join).unwrap_or_default()
}

/// Clap's own message quotes the value, which may be a secret.
fn parse<P: TypedValueParser>(parser: &P, text: &OsStr) -> Result<P::Value, String> {
    let parsed = parser.parse_ref(&Command::new("porthole"), None, text);
    parsed.map_err(|error| match (error.source(), parser.possible_values()) {
        (Some(cause), _) => cause.to_string(),
        (None, Some(choices)) => {
            let names: Vec<_> = choices.map(|it| it.get_name().to_owned()).collect();
            format!("expected one of {}", names.join(", "))
        }
        (None, None) => "expected a value".into(),
    })
}
