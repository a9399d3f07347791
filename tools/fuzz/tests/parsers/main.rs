//! Fuzzing the public parsers. The samples are model-written.

mod errors;
mod frames;
mod screen;
mod tokens;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

/// A part of the signature of every [`jwt`].
const SECRET: &str = "c2VjcmV0c2VjcmV0";

fn jwt(claims: &Value) -> String {
    let (header, claims) = (br#"{"alg":"HS384"}"#, claims.to_string());
    [header, claims.as_bytes(), &b"secret".repeat(8)]
        .map(|part| URL_SAFE_NO_PAD.encode(part))
        .join(".")
}
