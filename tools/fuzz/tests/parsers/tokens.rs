//! Pastes, subprotocol offers and claims.

use porthole_fuzz::run;
use porthole_protocol::claims::Shape;
use porthole_protocol::paste::read;
use porthole_protocol::token::{BearerToken, Offer, SUBPROTOCOL_PREFIX};
use serde_json::{Value, json};

use crate::{SECRET, jwt};

fn documents(token: &str) -> [Value; 3] {
    let plugin = json!({"command": "login", "args": ["-v"], "env": [{"name": "A", "value": "b"}]});
    [
        json!({"kind": "ExecCredential", "status": {"token": token}}),
        json!({"kind": "Secret", "data": {"token": token}}),
        json!({
            "kind": "Config",
            "current-context": "b",
            "contexts": [
                {"name": "a", "context": {"cluster": "c", "user": "ann"}},
                {"name": "b", "context": {"cluster": "c", "user": "bob"}},
            ],
            "users": [{"name": "ann", "user": {"token": token}}, {"name": "bob", "user": {"exec": plugin}}],
        }),
    ]
}

#[test]
fn fuzz_a_paste_gives_a_safe_token_whatever_its_line_ends() {
    let token = jwt(&json!({}));
    let mut samples = vec![
        format!("Authorization: Bearer \"{token}\"\n"),
        format!("Name: s\nType: t\n\nData\n====\ntoken:      {token}\nca.crt: 9 bytes\n"),
        format!("kind: Config\nusers:\n- name: &n ann\n  user:\n    token: >-\n      {token}\n"),
        BearerToken::new(&token).unwrap().subprotocol(),
    ];
    samples.extend(documents(&token).map(|it| format!("{it:#}")));
    let words = [
        "token: ", "Bearer ", "- ", "*n", "{", "[", "#", "---\n", ": ",
    ];
    run(3000, |fuzzer| {
        let text = fuzzer.text(&samples, &words).replace('\r', "");
        let context = *fuzzer.pick(&[None, Some("a")]);
        let found = read(&text, context);
        let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let revealed = |it: BearerToken| it.reveal().to_owned();
        assert_eq!(
            read(&saved_on_windows, context).map(revealed),
            found.clone().map(revealed)
        );
        match found {
            Ok(token) => assert!(token.reveal().bytes().all(|byte| byte.is_ascii_graphic())),
            Err(error) => assert!(!error.to_string().contains(SECRET)),
        }
    });
}

#[test]
fn fuzz_only_the_chosen_user_gives_the_token() {
    let [.., config] = documents("the-token-of-ann");
    run(2000, |fuzzer| {
        let changed = fuzzer.json(std::slice::from_ref(&config), &["a", "b", "ann", "user"]);
        // Bob has a plugin, so any token here would be Ann's.
        let is_bobs = |entry: &Value| *entry == config["contexts"][1];
        let first = changed["contexts"].as_array().into_iter().flatten();
        let chosen = first.into_iter().find(|entry| entry["name"] == "b");
        let mut users = changed["users"].as_array().into_iter().flatten();
        if chosen.is_some_and(is_bobs)
            && users.all(|user| user["name"] != "bob" || user["user"]["token"].is_null())
        {
            assert!(read(&changed.to_string(), Some("b")).is_err());
        }
    });
}

#[test]
fn fuzz_an_offer_passes_on_no_token() {
    let entry = BearerToken::new(SECRET).unwrap().subprotocol();
    let samples = [format!("v5.channel.k8s.io, {entry},v4.channel.k8s.io")];
    run(5000, |fuzzer| {
        let line = fuzzer.text(&samples, &[",", "=", SUBPROTOCOL_PREFIX, "YQ"]);
        let Ok(offer) = Offer::parse([line.as_str()]) else {
            return;
        };
        let is_token = |entry: &String| entry.starts_with(SUBPROTOCOL_PREFIX);
        assert!(!offer.protocols.iter().any(is_token));
        let entry = offer.token.as_ref().map(BearerToken::subprotocol);
        assert!(entry.as_ref().is_none_or(|entry| line.contains(entry)));
        let entries = offer.protocols.iter().chain(&entry).map(String::as_str);
        assert_eq!(Offer::parse(entries).unwrap(), offer);
    });
}

#[test]
fn fuzz_claims_are_read_as_written_and_a_cut_is_seen() {
    let claims = [json!({
        "iss": "i", "sub": "system:serviceaccount:dev:ci", "aud": ["a", "b"], "exp": 9, "nbf": 1,
        "kubernetes.io": {"pod": {"name": "p"}},
    })];
    run(2000, |fuzzer| {
        let written = fuzzer.json(&claims, &[":", "sub", "exp", "aud"]);
        let token = jwt(&written);
        let shape = |text: &str| BearerToken::new(text).map(|token| Shape::of(&token));
        match shape(&token) {
            Ok(Shape::Jwt(read)) => {
                assert_eq!(read.subject.as_deref(), written["sub"].as_str());
                assert_eq!(read.expires.is_some(), written["exp"].is_number());
                let cut = shape(&token[..fuzzer.rng.usize(3..token.len())]);
                assert!(matches!(cut, Ok(Shape::CutShort(_))), "{cut:?}");
            }
            Ok(other) => assert!(!written.is_object(), "{other:?}"),
            Err(_) => {}
        }
        let damaged = fuzzer.text(&[token], &[".", "=", "eyJ"]);
        if let Ok(Shape::Jwt(_)) = shape(&damaged) {
            assert_eq!(damaged.split('.').count(), 3);
        }
    });
}
