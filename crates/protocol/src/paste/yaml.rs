//! Pasted YAML as a JSON value in which every scalar is a string.

use serde_json::{Map, Value};
use yaml_rust2::parser::{Event, Parser};

/// Deeper nesting than any kubeconfig has.
const MAX_DEPTH: usize = 32;

/// Reads the first document. Aliases are not expanded, so no text can grow.
/// Text that is not YAML gives the value of its `token:` line, if it has
/// exactly one, as the output of `kubectl describe secret` does.
pub(super) fn parse(text: &str) -> Value {
    document(&mut Parser::new_from_str(text)).unwrap_or_else(|| token_line(text))
}

fn document(parser: &mut Parser<std::str::Chars<'_>>) -> Option<Value> {
    loop {
        match parser.next_token().ok()?.0 {
            Event::StreamStart | Event::DocumentStart => {}
            first => return value(first, parser, 0),
        }
    }
}

fn value(first: Event, parser: &mut Parser<std::str::Chars<'_>>, depth: usize) -> Option<Value> {
    let mut items = Vec::new();
    match first {
        Event::Scalar(text, ..) if ["", "~", "null"].contains(&text.as_str()) => {
            return Some(Value::Null);
        }
        Event::Scalar(text, ..) => return Some(text.into()),
        Event::Alias(_) => return Some(Value::Null),
        Event::SequenceStart(..) | Event::MappingStart(..) if depth < MAX_DEPTH => {}
        _ => return None,
    }
    loop {
        match parser.next_token().ok()?.0 {
            Event::SequenceEnd => return Some(items.into()),
            Event::MappingEnd => break,
            next => items.push(value(next, parser, depth + 1)?),
        }
    }
    let mut map = Map::new();
    let mut items = items.into_iter();
    while let (Some(key), Some(item)) = (items.next(), items.next()) {
        map.insert(key.as_str().unwrap_or_default().to_owned(), item);
    }
    Some(map.into())
}

fn token_line(text: &str) -> Value {
    let mut map = Map::new();
    if let [_, rest] = text.split("\ntoken:").collect::<Vec<_>>()[..] {
        // The token's wrapped lines run up to the next key.
        let lines: String = rest
            .lines()
            .take_while(|line| !line.contains(": "))
            .collect();
        map.insert("token".into(), lines.into());
    }
    map.into()
}
