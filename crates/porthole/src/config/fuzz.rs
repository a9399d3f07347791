//! Fuzzing the reading of a configuration file.

use std::path::Path;

use porthole_fuzz::run;

use super::{File, flags, key_of};

const SAMPLES: [&str; 2] = [
    "# A fleet.\nlisten: 127.0.0.1:8080\nclusters:\n  - &first\n    name: a\n    label: 'The first'\n    \
     server: https://a.example\n  - <<: *first\n    name: b\n    label: >-\n      The\n      second\n",
    r#"{"$schema": "s", "logLevel": "info", "clusters": [{"name": "a", "server": "https://a.example"}]}"#,
];
const WORDS: [&str; 14] = [
    "*first", "&first ", "<<: ", "- ", ": ", "? ", "[", "{", "#", "|\n", "---\n", "!!str ", "~",
    "yes",
];

#[test]
fn fuzz_a_file_is_settings_or_a_mistake_on_one_of_its_lines() {
    let keys: Vec<_> = flags::declared().iter().map(key_of).collect();
    let read = |text: &str| {
        let file = File::parse(Path::new("f"), text, &keys).map_err(|error| error.to_string())?;
        Ok::<_, String>((format!("{:?}", file.fleet), file.settings))
    };
    for sample in SAMPLES {
        read(sample).unwrap();
    }
    run(2000, |fuzzer| {
        let text = fuzzer.text(&SAMPLES, &WORDS).replace('\r', "");
        let result = read(&text);
        assert_eq!(read(&text.replace('\n', "\r\n")).ok(), result.clone().ok());
        if let Err(words) = result {
            let line = words.split(':').nth(1).unwrap().parse().unwrap();
            assert!((1..=text.lines().count() + 1).contains(&line), "{line}");
            assert!(!words.contains(char::is_control), "{words:?}");
        }
    });
}
