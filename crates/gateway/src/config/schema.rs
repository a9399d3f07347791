//! The file's JSON schema, which is made from the flags and from [`Fleet`],
//! and the reading of a file by that schema.

use std::collections::HashMap;

use clap::{Arg, ArgAction};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value as Json, json};

use super::fleet::Fleet;
use super::yaml::{Mistake, Node, Value};

/// The most values in a file, with its aliases spelled out.
const MAX_VALUES: usize = 50_000;

/// The flags that the file can set, each under its name in camel case.
pub fn flags() -> Vec<(String, Arg)> {
    let keyed = |flag: &Arg| {
        let long = flag.get_long().filter(|long| *long != "config")?;
        let mut words = long.split('-');
        let first = words.next()?.to_owned();
        let key = words.fold(first, |key, word| {
            key + &word[..1].to_uppercase() + &word[1..]
        });
        Some((key, flag.clone()))
    };
    super::command().get_arguments().filter_map(keyed).collect()
}

/// The schema of the whole file.
pub fn schema() -> Json {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<Fleet>()
        .to_value();
    schema["title"] = "Porthole's configuration".into();
    schema["description"] = "The file of `porthole serve --config`.".into();
    schema["additionalProperties"] = false.into();
    for (key, flag) in flags() {
        let mut property = match flag.get_action() {
            ArgAction::SetTrue => json!({"type": "boolean"}),
            ArgAction::Append => json!({"type": ["array", "string"], "items": {"type": "string"}}),
            _ => json!({"type": ["string", "number", "boolean"]}),
        };
        property["description"] = flag
            .get_help()
            .map(ToString::to_string)
            .unwrap_or_default()
            .into();
        schema["properties"][key] = property;
    }
    schema
}

/// Reads a tree by its schema, and notes where each key is.
#[derive(Default)]
pub struct Reader {
    /// The line of each key, by a path such as `clusters[0].mode`.
    pub lines: HashMap<String, usize>,
    values: usize,
}

impl Reader {
    /// `node`, which stands at `path`, as the JSON that `schema` describes.
    pub fn read(&mut self, node: &Node, schema: &Json, path: &str) -> Result<Json, Mistake> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err((
                node.line,
                format!("the file has more than {MAX_VALUES} values"),
            ));
        }
        let line = *self.lines.entry(path.to_owned()).or_insert(node.line);
        let expected = |what: &str| {
            let subject = if path.is_empty() { "the file" } else { path };
            Err((line, format!("{subject}: expected {what}")))
        };
        let takes = |kind: &str| schema["type"] == kind || words(&schema["type"]).contains(&kind);
        match &*node.value {
            Value::Map(entries) if takes("object") => self.map(entries, schema, path),
            Value::List(items) if takes("array") => (items.iter().enumerate())
                .map(|(index, item)| self.read(item, &schema["items"], &format!("{path}[{index}]")))
                .collect(),
            Value::Text(text) if takes("string") => {
                let choices = words(&schema["enum"]);
                if choices.is_empty() || choices.contains(&text.trim()) {
                    return Ok(text.trim().into());
                }
                expected(&format!(
                    "one of {}{}",
                    choices.join(", "),
                    hint(text, &choices)
                ))
            }
            Value::Text(text) if takes("boolean") => match &*text.to_ascii_lowercase() {
                "true" | "yes" | "on" => Ok(true.into()),
                "false" | "no" | "off" => Ok(false.into()),
                _ => expected("true or false"),
            },
            _ if takes("object") => expected("keys with values, such as `key: value`"),
            _ if takes("array") => expected("a list, such as [a, b] or lines that start with `- `"),
            _ => expected("a single value"),
        }
    }

    fn map(
        &mut self,
        entries: &[(String, usize, Node)],
        schema: &Json,
        path: &str,
    ) -> Result<Json, Mistake> {
        let within = |key: &str| match path {
            "" => key.escape_debug().to_string(),
            _ => format!("{path}.{}", key.escape_debug()),
        };
        let mut map = Map::new();
        // Editors find a JSON file's schema by this key.
        for (key, line, node) in entries.iter().filter(|entry| entry.0 != "$schema") {
            let open = Some(&schema["additionalProperties"]).filter(|schema| schema.is_object());
            let Some(property) = schema["properties"].get(key).or(open) else {
                let known = schema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(Map::keys);
                let known: Vec<_> = known.map(String::as_str).collect();
                return Err((
                    *line,
                    format!("{}: unknown key{}", within(key), hint(key, &known)),
                ));
            };
            self.lines.insert(within(key), *line);
            if !matches!(*node.value, Value::Null) {
                map.insert(key.clone(), self.read(node, property, &within(key))?);
            }
        }
        match words(&schema["required"])
            .into_iter()
            .find(|key| !map.contains_key(*key))
        {
            Some(key) => Err((
                self.lines[path],
                format!("{}: this key is required", within(key)),
            )),
            None => Ok(map.into()),
        }
    }
}

fn words(list: &Json) -> Vec<&str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_str)
        .collect()
}

/// A question that names the one of `known` that is near `word`, if one is.
pub fn hint(word: &str, known: &[&str]) -> String {
    let plain = |word: &str| word.to_lowercase().replace(['-', '_'], "");
    let word = plain(word);
    let scored = known
        .iter()
        .map(|known| (strsim::jaro_winkler(&word, &plain(known)), known));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, near)| format!("; did you mean {near}?"))
        .unwrap_or_default()
}
