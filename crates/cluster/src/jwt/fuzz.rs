//! Fuzzing the checking of JWTs.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_fuzz::run;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use super::Jwt;

const NOW: f64 = 1000.0;

fn key() -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap()
}

fn sign(claims: &Value) -> String {
    let parts = [json!({"alg": "EdDSA", "kid": "k"}), claims.clone()];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = signed.join(".");
    let signature = URL_SAFE_NO_PAD.encode(key().sign(signed.as_bytes()));
    format!("{signed}.{signature}")
}

fn claims() -> Value {
    json!({"iss": "i", "aud": ["other", "ours"], "exp": 2000, "nbf": 10})
}

#[test]
fn fuzz_only_the_very_token_that_was_signed_is_good() {
    let public = URL_SAFE_NO_PAD.encode(key().public_key());
    let keys = [json!({"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": public})];
    let token = sign(&claims());
    let unsigned = URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
    run(600, |fuzzer| {
        let text = fuzzer.text(&[&token], &[".", "=", "A", "e30", &unsigned]);
        let jwt = Jwt::parse(&text);
        if let Err(failure) = &jwt {
            assert!(!failure.message().contains("eyJ"));
        }
        assert_eq!(jwt.is_ok_and(|it| it.is_signed_by(&keys)), text == token);
    });
}

#[test]
fn fuzz_claims_pass_only_if_they_are_ours_and_current() {
    run(600, |fuzzer| {
        let claims = fuzzer.json(&[claims()], &["ours", "i", "aud", "exp", "nbf"]);
        let checked =
            Jwt::parse(&sign(&claims)).and_then(|it| it.check("i", &["ours".into()], NOW));
        let mut audiences = claims["aud"].as_array().into_iter().flatten();
        let good = claims["iss"] == "i"
            && (claims["aud"] == "ours" || audiences.any(|it| it == "ours"))
            && claims["exp"].as_f64() > Some(NOW)
            && (claims["nbf"].is_null() || claims["nbf"].as_f64().is_some_and(|it| it <= 1060.0));
        assert_eq!(checked.is_ok(), good);
    });
}
