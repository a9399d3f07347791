//! Ids that name the replica which holds what they stand for.

use std::sync::LazyLock;

use crate::ids::{hex, random, random_hex};

/// How many characters of an id are its replica's name.
const NAME_LENGTH: usize = 12;
/// How many characters an id has.
pub const ID_LENGTH: usize = NAME_LENGTH + 32;

/// This process's name among its peers. It is random, so it tells nothing of an
/// address, and a restarted gateway is another replica.
pub fn name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| hex(&random::<{ NAME_LENGTH / 2 }>()));
    &NAME
}

/// A new id: this replica's name and 128 random bits, in lowercase hexadecimal,
/// which is safe in a URL, a subprotocol and a host name.
pub fn mint() -> String {
    format!("{}{}", name(), random_hex())
}

/// The replica that `id` names, if it is an id and that is another replica.
pub fn elsewhere(id: &str) -> Option<&str> {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let is_id = id.len() == ID_LENGTH && id.bytes().all(is_digit);
    is_id
        .then(|| &id[..NAME_LENGTH])
        .filter(|owner| *owner != name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_replicas_id_is_elsewhere() {
        let own = mint();
        assert_ne!(own, mint());
        let other = own.replacen(name(), "0123456789ab", 1);
        assert_eq!(elsewhere(&other), Some("0123456789ab"));
        let (long, odd) = (format!("{other}0"), "é".repeat(ID_LENGTH / 2));
        for text in [&own, "", &other[1..], &long, &odd] {
            assert_eq!(elsewhere(text), None, "{text}");
        }
    }
}
