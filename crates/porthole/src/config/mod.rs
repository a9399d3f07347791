//! The settings of `porthole serve`, from flags, `PORTHOLE_*` variables and a
//! file, in that order. Each flag is a key of the file too.

mod file;
mod flags;
pub mod fleet;
#[cfg(test)]
mod fuzz;
mod mistake;
mod sources;
mod store;
pub mod values;
mod yaml;

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub use file::File;
pub use flags::{Flags, LogFormat, SERVICE_ACCOUNT};
pub use mistake::{At, Mistake, hint, require};
use sources::{Sources, key_of};

/// Everything that an operator has set.
pub struct Config {
    /// Each flag's value, from whichever source had it first.
    pub flags: Flags,
    /// The file, which is empty if there is none.
    pub file: File,
    /// Whether the value of `--recording-store` is the file's.
    file_names_store: bool,
}

/// What flags and variables say.
pub struct Given(ArgMatches);

impl Given {
    /// What the variables alone say.
    pub fn variables() -> Self {
        Self(Self::augment_args(Command::new("porthole")).get_matches_from(["porthole"]))
    }

    /// Adds the file of `--config`, and the defaults.
    pub fn load(&self) -> anyhow::Result<Config> {
        self.load_with(self.0.get_one("config").map(PathBuf::as_path))
    }

    /// Adds the file at `path`, and the defaults.
    pub fn load_with(&self, path: Option<&Path>) -> anyhow::Result<Config> {
        let keys: Vec<_> = flags::declared().iter().map(key_of).collect();
        let file = path.map(|path| File::read(path, &keys)).transpose()?;
        let mut sources = Sources::new(Some(&self.0), file.unwrap_or_default());
        Ok(Config {
            flags: flags::merge(&mut sources)?,
            file_names_store: sources.is_from_file("recording-store"),
            file: sources.file,
        })
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        let file = Arg::new("config")
            .long("config")
            .env("PORTHOLE_CONFIG")
            .value_name("FILE")
            .value_parser(clap::value_parser!(PathBuf))
            .help("A YAML or JSON file of settings: any of these flags, the clusters, and how to sign in to them");
        let all = [file].into_iter().chain(flags::declared());
        command
            .args(all.map(placed_in_help))
            .after_help("--help lists the other flags too.")
            .after_long_help(SOURCES_HELP)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

const SOURCES_HELP: &str = "\
Each flag is also a variable, and a key of the file: --base-path is PORTHOLE_BASE_PATH and basePath.
A flag overrides a variable, and a variable the file.";

/// Puts a common flag first, and leaves any other in its group.
fn placed_in_help(flag: Arg) -> Arg {
    let flag = flag.hide_env(true);
    match flags::COMMON.iter().position(|name| flag.get_id() == name) {
        Some(place) => flag.help_heading(None).display_order(place),
        None => flag.hide_short_help(true),
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// The file's JSON schema, for editors.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.into_generator();
    let mut schema = generator.into_root_schema_for::<fleet::Fleet>().to_value();
    for flag in flags::declared() {
        let mut property = match flag.get_action() {
            ArgAction::SetTrue => json!({"type": "boolean"}),
            ArgAction::Append => json!({"type": ["array", "string"], "items": {"type": "string"}}),
            _ => json!({"type": ["string", "number", "boolean"]}),
        };
        property["description"] = flag.get_help().map(ToString::to_string).into();
        schema["properties"][key_of(&flag)] = property;
    }
    schema
}
