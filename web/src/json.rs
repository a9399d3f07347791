//! Reading JSON without a struct for each shape, which would add to the download.

use porthole_protocol::failure::Failure;
pub use porthole_protocol::json::items;
use serde_json::Value;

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
