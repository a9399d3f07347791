//! Reading the API server's JSON, which leaves out empty lists.

use serde_json::Value;

/// The items of a JSON list, and none of anything else.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
