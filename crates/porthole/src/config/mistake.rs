//! What is wrong with a key of the file.

use std::fmt::Display;

/// A key, such as `pinniped.authenticator`, and what is wrong with it.
/// [`super::File::locate`] adds the file and the line.
#[derive(Debug)]
pub struct Mistake(pub String, pub String);

/// Blames a failure on a key.
pub trait At<T> {
    /// The value, or a mistake in `key`.
    fn at(self, key: &str) -> Result<T, Mistake>;
}

impl<T, E: Display> At<T> for Result<T, E> {
    fn at(self, key: &str) -> Result<T, Mistake> {
        self.map_err(|words| Mistake(key.into(), format!("{words:#}")))
    }
}

/// Blames `key` unless `holds`.
pub fn require(holds: bool, key: &str, words: &str) -> Result<(), Mistake> {
    holds.then_some(()).ok_or(words).at(key)
}

/// A question that names the one of `known` that is near `word`, if one is.
pub fn hint<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let plain = |word: &str| word.to_lowercase().replace(['-', '_'], "");
    let word = plain(word);
    (known.into_iter())
        .map(|known| (strsim::jaro_winkler(&word, &plain(known)), known))
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, near)| format!("; did you mean {near}?"))
        .unwrap_or_default()
}
