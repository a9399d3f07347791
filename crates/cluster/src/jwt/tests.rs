use base64::Engine;
use base64::engine::general_purpose::{URL_SAFE, URL_SAFE_NO_PAD};
use jsonwebtoken::get_current_timestamp as now;
use porthole_fuzz::run;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use super::*;

fn pair() -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap()
}

fn key() -> Value {
    let public = URL_SAFE_NO_PAD.encode(pair().public_key());
    json!({"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": public})
}

fn header() -> Value {
    json!({"alg": "EdDSA", "kid": "k"})
}

fn claims() -> Value {
    json!({"iss": "i", "aud": ["other", "ours"], "exp": 9_000_000_000_u64, "nbf": 10})
}

fn with(mut object: Value, name: &str, value: Value) -> Value {
    object[name] = value;
    object
}

fn sign(header: Value, claims: Value) -> String {
    let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = signed.join(".");
    let signature = URL_SAFE_NO_PAD.encode(pair().sign(signed.as_bytes()));
    format!("{signed}.{signature}")
}

fn check(token: &str, keys: &[Value]) -> Result<Claims, Failure> {
    let keys: Vec<_> = keys.iter().cloned().filter_map(Key::read).collect();
    let verdict = Jwt::parse(token, "i")?.verify(&keys, &["ours".into()]);
    verdict.unwrap_or_else(|| Err(refused("no key signed it")))
}

/// A token that Node's `crypto` signed, and the public key for it.
fn sample(name: &str) -> (String, Value) {
    let samples: Value = serde_json::from_str(include_str!("samples.json")).unwrap();
    let token = samples[name]["token"].as_str().unwrap();
    (token.to_owned(), samples[name]["key"].clone())
}

#[test]
fn each_family_of_algorithms_finds_its_key_among_others_and_unreadable_ones() {
    let names = ["RS256", "PS512", "ES256", "ES384"];
    let mut keys = vec![
        json!(7),
        json!({"kty": "RSA"}),
        json!({"kty": "new"}),
        with(key(), "x", json!("AAAA")),
        key(),
    ];
    keys.extend(names.map(|name| sample(name).1));
    for name in names {
        assert!(check(&sample(name).0, &keys).is_ok(), "{name}");
    }
    assert!(check(&sign(header(), claims()), &keys).is_ok());
}

#[test]
fn a_modulus_may_be_padded_but_not_short() {
    let (token, key) = sample("RS256");
    let modulus = URL_SAFE_NO_PAD.decode(key["n"].as_str().unwrap()).unwrap();
    let padded = URL_SAFE.encode([vec![0], modulus].concat());
    assert!(check(&token, &[with(key, "n", json!(padded))]).is_ok());
    let (token, key) = sample("RS256 with 1024 bits");
    assert!(check(&token, &[key]).is_err());
}

#[test]
fn a_key_is_chosen_by_its_id_algorithm_and_use() {
    let token = sign(header(), claims());
    for (name, value, fits) in [
        ("kid", Value::Null, true),
        ("kid", json!("other"), false),
        ("alg", json!("EdDSA"), true),
        ("alg", json!("ES256"), false),
        ("use", json!("sig"), true),
        ("use", json!("enc"), false),
    ] {
        let key = with(key(), name, value);
        assert_eq!(check(&token, &[key]).is_ok(), fits, "{name}");
    }
}

#[test]
fn a_header_needs_a_public_key_algorithm_and_no_extension() {
    let critical = with(with(header(), "b64", json!(true)), "crit", json!(["b64"]));
    for header in [json!({"alg": "none"}), json!({"alg": "HS256"}), critical] {
        assert!(Jwt::parse(&sign(header, claims()), "i").is_err());
    }
}

#[test]
fn only_the_start_allows_for_another_clock() {
    for (name, time, is_good) in [
        ("exp", now() + 30, true),
        ("exp", now(), false),
        ("exp", 0, false),
        ("nbf", now() + 60, true),
        ("nbf", now() + 90, false),
    ] {
        let token = sign(header(), with(claims(), name, json!(time)));
        assert_eq!(check(&token, &[key()]).is_ok(), is_good, "{name} {time}");
    }
}

#[test]
fn a_wrong_or_missing_audience_is_a_refusal_of_its_own() {
    for audience in [json!("other"), json!([]), Value::Null] {
        let token = sign(header(), with(claims(), "aud", audience));
        let Err(Failure::Gateway { code, .. }) = check(&token, &[key()]) else {
            panic!("the gateway did not refuse it");
        };
        assert_eq!(code, Refusal::WrongAudience);
    }
}

#[test]
fn fuzz_only_the_very_token_that_was_signed_is_good() {
    let token = sign(header(), claims());
    let unsigned = URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
    run(600, |fuzzer| {
        let text = fuzzer.text(&[&token], &[".", "=", "A", "e30", &unsigned]);
        let checked = check(&text, &[key()]);
        if let Err(failure) = &checked {
            assert!(!failure.message().contains("eyJ"));
        }
        assert_eq!(checked.is_ok(), text == token);
    });
}

#[test]
fn fuzz_claims_pass_only_if_they_are_ours_and_current() {
    run(600, |fuzzer| {
        let claims = fuzzer.json(&[claims()], &["ours", "i", "aud", "exp", "nbf"]);
        let audiences = claims["aud"].as_array().map_or(&[][..], Vec::as_slice);
        let is_listed =
            audiences.iter().all(Value::is_string) && audiences.contains(&json!("ours"));
        let is_within = |name: &str, times: std::ops::Range<f64>| {
            claims[name].as_f64().is_some_and(|it| times.contains(&it))
        };
        let now = now() as f64;
        let good = claims["iss"] == "i"
            && (claims["aud"] == "ours" || is_listed)
            && (is_within("exp", now..u64::MAX as f64) || claims["exp"] == u64::MAX)
            && (claims.get("nbf").is_none() || is_within("nbf", 0.0..now + 60.0));
        let checked = check(&sign(header(), claims.clone()), &[key()]);
        assert_eq!(checked.is_ok(), good, "{claims}");
    });
}
