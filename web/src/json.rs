//! Reading JSON without a struct for each shape, which would add to the download.

use porthole_protocol::failure::Failure;
use serde_json::Value;

/// The items of a JSON list, and none of anything else.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON value as it is shown.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A reply's JSON.
pub fn parse(body: String) -> Result<Value, Failure> {
    serde_json::from_str(&body).map_err(|_| Failure::from_reply(200, None, &body))
}
