//! Ids that name the replica which holds what they stand for.

use std::sync::LazyLock;

/// How many characters of an id are its replica's name.
const NAME_LENGTH: usize = 12;

/// This process's name among its peers. It is random, so it tells nothing of an
/// address, and a restarted gateway is another replica.
pub fn name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| random_hex(NAME_LENGTH / 2));
    &NAME
}

/// A new id: this replica's name and 128 random bits, in 44 lowercase
/// hexadecimal digits, which are safe in a URL, a subprotocol and a host name.
pub fn mint() -> String {
    format!("{}{}", name(), random_hex(16))
}

/// The replica that `id` names, unless it has not the form of an id.
pub fn owner_of(id: &str) -> Option<&str> {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    id.get(..NAME_LENGTH)
        .filter(|name| name.bytes().all(is_digit))
}

fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system has a source of randomness");
    random.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_names_its_replica_and_other_text_names_none() {
        assert_eq!(owner_of(&mint()), Some(name()));
        assert_ne!(mint(), mint());
        for text in ["", "abc", "0123456789aé", "../../../etc/passwd"] {
            assert_eq!(owner_of(text), None, "{text}");
        }
    }
}
