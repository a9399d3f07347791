//! YAML, and so JSON, with each scalar as it was written: only a setting's type
//! knows whether `no` or `1.10` is a word.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, MessageFormatter, NonFiniteFloatPolicy, Spanned,
    UserMessageFormatter,
};
use serde_value::Value;

/// Deeper than any setting lies.
const MAX_DEPTH: usize = 16;

/// The most values in a file, with its aliases spelled out.
const MAX_VALUES: usize = 50_000;

/// The line of each key, by a path such as `clusters[0].mode`.
pub type Lines = HashMap<String, u64>;

/// The keys of the one document in `text`, or else a line and what is wrong there.
pub fn parse(text: &str) -> Result<(BTreeMap<Value, Value>, Lines), (u64, String)> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: MAX_VALUES,
            max_merge_keys: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        // The library's own refusal does not name the first line.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        ignore_binary_tag_for_string: true,
        with_snippet: false,
        // Or a few dozen in a row would be over its limit.
        emit_comments: false,
    };
    let documents: Vec<Spanned<Node>> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| explain(text, &error))?;
    let mut lines = Lines::new();
    match &documents[..] {
        [] => Ok(Default::default()),
        [root] => match spell(text, root, "", &mut lines)? {
            Value::Map(keys) => Ok((keys, lines)),
            _ => Err(
                leftover(text, root.defined.line(), false).unwrap_or_else(|| {
                    let words = "the file: expected keys with values, such as `key: value`";
                    (root.defined.line(), words.into())
                }),
            ),
        },
        [_, second, ..] => {
            let words = "a second document starts here; the file takes one";
            Err((second.defined.line(), words.into()))
        }
    }
}

/// `node`, which stands at `path`, with trimmed text for scalars.
fn spell(
    text: &str,
    node: &Spanned<Node>,
    path: &str,
    lines: &mut Lines,
) -> Result<Value, (u64, String)> {
    if lines.len() > MAX_VALUES {
        return Err((node.defined.line(), too_many()));
    }
    Ok(match &node.value {
        Node::Null => Value::Unit,
        Node::Text(text) => Value::String(text.trim().into()),
        Node::NumberOrBool => {
            let span = node.defined.span();
            let start = span.byte_offset().unwrap_or_default() as usize;
            let written = &text[start..][..span.byte_len().unwrap_or_default() as usize];
            Value::String(written.trim_matches(['"', '\'']).into())
        }
        Node::List(items) => {
            let items = items.iter().enumerate().map(|(index, item)| {
                let path = format!("{path}[{index}]");
                lines.insert(path.clone(), item.defined.line());
                spell(text, item, &path, lines)
            });
            Value::Seq(items.collect::<Result<_, _>>()?)
        }
        Node::Map(entries) => {
            let mut map = BTreeMap::new();
            // Editors find a JSON file's schema by this key.
            for (key, node) in entries.iter().filter(|entry| entry.0.value != "$schema") {
                let (name, line) = (&key.value, key.defined.line());
                let dot = if path.is_empty() { "" } else { "." };
                let path = format!("{path}{dot}{name}");
                if let Some(first) = lines.insert(path.clone(), line) {
                    return Err((line, format!("{name:?} is already set on line {first}")));
                }
                map.insert(
                    Value::String(name.clone()),
                    spell(text, node, &path, lines)?,
                );
            }
            Value::Map(map)
        }
    })
}

fn too_many() -> String {
    format!("the file has more than {MAX_VALUES} values")
}

/// The library's error, without the text around it, which may hold a secret.
fn explain(text: &str, error: &Error) -> (u64, String) {
    let line = error.location().map_or(1, |at| at.line().max(1));
    match error {
        Error::AliasError { error, .. } => explain(text, error),
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => (line, "this is nested too deeply".into()),
            _ => (line, too_many()),
        },
        Error::RecursiveReferencesRequireWeakTypes { .. } => {
            (line, "this alias is inside its own anchor".into())
        }
        _ => {
            let words = UserMessageFormatter.format_message(error);
            leftover(text, line, words.contains("tab"))
                .unwrap_or_else(|| (line, format!("this is not YAML or JSON: {words}")))
        }
    }
}

/// What copying left in the text and has caused an error, which the parser may
/// have placed a line off.
fn leftover(text: &str, line: u64, blames_tab: bool) -> Option<(u64, String)> {
    let nearby = (1..).zip(text.lines());
    let mut nearby = nearby.filter(|(number, _)| line.abs_diff(*number) <= 1);
    nearby.find_map(|(number, text)| {
        let words = if text.contains('\u{a0}') {
            "this line has a no-break space; type a plain one"
        } else if text.starts_with("```") {
            "this line is a Markdown fence; remove it"
        } else if blames_tab && text.trim_start_matches(' ').starts_with('\t') {
            "this line is indented with a tab; YAML takes only spaces"
        } else {
            return None;
        };
        Some((number, words.into()))
    })
}

/// Any value. Serde's own forms of that keep no positions.
enum Node {
    Null,
    Text(String),
    NumberOrBool,
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_as_written {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, _: $kind) -> Result<Node, E> {
            Ok(Node::NumberOrBool)
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    visit_as_written!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Spanned<Node>>()? {
            match node.value {
                // The library merges only by a bare `<<`, and JSON has to quote it.
                Node::Map(inherited) if key.value == "<<" => merged = inherited,
                _ => entries.push((key, node)),
            }
        }
        merged.retain(|(key, _)| entries.iter().all(|own| own.0.value != key.value));
        entries.extend(merged);
        Ok(Node::Map(entries))
    }
}
