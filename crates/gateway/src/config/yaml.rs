//! YAML, and so JSON, as a tree that remembers its lines.

use std::collections::HashMap;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

/// Deeper than any setting lies.
const MAX_DEPTH: usize = 16;

/// A line, and what is wrong there.
pub type Mistake = (usize, String);

/// A value, and the line on which it starts.
#[derive(Clone)]
pub struct Node {
    pub line: usize,
    pub value: Rc<Value>,
}

/// Scalars stay text, since only the schema knows whether `no` is a word.
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    /// Each key, its line and its value.
    Map(Vec<(String, usize, Node)>),
}

/// Reads the one document of `text`.
pub fn parse(text: &str) -> Result<Node, Mistake> {
    let mut events = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| syntax(text, &error))?;
        if event.is_node() || matches!(event, Event::SequenceEnd | Event::MappingEnd) {
            events.push((event, span.start.line()));
        }
    }
    let mut reader = Reader {
        events: events.into_iter(),
        anchors: HashMap::new(),
    };
    let mut root = None;
    while let Some(node) = reader.node(0)? {
        if !matches!(*node.value, Value::Null) && root.replace(node.clone()).is_some() {
            return Err((
                node.line,
                "a second document starts here; the file takes one".into(),
            ));
        }
    }
    Ok(root.unwrap_or_else(|| Node {
        line: 1,
        value: Rc::new(Value::Map(Vec::new())),
    }))
}

/// The parser's error or, since it may place them a line off, a character that
/// cannot be seen and has caused it.
fn syntax(text: &str, error: &ScanError) -> Mistake {
    let (line, words) = (error.marker().line(), error.info());
    let unseen = |(number, text): (usize, &str)| {
        let indent = &text[..text.len() - text.trim_start().len()];
        if text.contains('\u{a0}') {
            Some((
                number,
                "this line has a no-break space; type a plain one".into(),
            ))
        } else {
            (words.contains("tab") && indent.contains('\t')).then(|| {
                (
                    number,
                    "this line is indented with a tab; YAML takes only spaces".into(),
                )
            })
        }
    };
    let mut nearby = (1..).zip(text.lines()).skip(line.saturating_sub(2)).take(3);
    nearby
        .find_map(unseen)
        .unwrap_or_else(|| (line, format!("this is not YAML or JSON: {words}")))
}

struct Reader<'a> {
    events: std::vec::IntoIter<(Event<'a>, usize)>,
    anchors: HashMap<usize, Node>,
}

impl Reader<'_> {
    /// The next node, or `None` at the end of a list, a map or the file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Mistake> {
        let Some((event, line)) = self.events.next() else {
            return Ok(None);
        };
        if depth > MAX_DEPTH {
            return Err((line, "this is nested too deeply".into()));
        }
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                return node
                    .map(Some)
                    .ok_or((line, "this alias is inside its own anchor".into()));
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, _)
                if ["", "~", "null", "Null", "NULL"].contains(&&*text) =>
            {
                (Value::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Value::Text(text.into_owned()), anchor),
            Event::SequenceStart(_, anchor, _) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Value::List(items.collect::<Result<_, _>>()?), anchor)
            }
            Event::MappingStart(_, anchor, _) => (self.map(depth + 1)?, anchor),
            _ => return Ok(None),
        };
        let node = Node {
            line,
            value: Rc::new(value),
        };
        self.anchors.insert(anchor, node.clone());
        Ok(Some(node))
    }

    fn map(&mut self, depth: usize) -> Result<Value, Mistake> {
        let mut entries: Vec<(String, usize, Node)> = Vec::new();
        let mut merged = Vec::new();
        while let Some(key) = self.node(depth)? {
            let (Value::Text(name), Some(node)) = (&*key.value, self.node(depth)?) else {
                return Err((key.line, "a key must be a word".into()));
            };
            if let Some((_, first, _)) = entries.iter().find(|entry| entry.0 == *name) {
                return Err((key.line, format!("{name:?} is already set on line {first}")));
            }
            match &*node.value {
                Value::Map(inherited) if name == "<<" => merged.extend_from_slice(inherited),
                _ => entries.push((name.clone(), key.line, node)),
            }
        }
        for entry in merged {
            if entries.iter().all(|own| own.0 != entry.0) {
                entries.push(entry);
            }
        }
        Ok(Value::Map(entries))
    }
}
