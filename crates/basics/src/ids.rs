//! Random ids, digests and hexadecimal.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{Context, SHA256};
use ring::hmac;

/// Secrets are kept and compared as digests, so that timing tells nothing.
pub type Digest = [u8; 32];

/// The SHA-256 of `bytes`.
pub fn digest(bytes: impl AsRef<[u8]>) -> Digest {
    let digest = ring::digest::digest(&SHA256, bytes.as_ref());
    digest.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// A digest of `parts` that also depends on where each one ends.
pub fn digest_parts(parts: &[&str]) -> Digest {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&part.len().to_be_bytes());
        context.update(part.as_bytes());
    }
    let digest = context.finish();
    digest.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// A digest of `parts` that only a holder of `key` can make: HMAC-SHA-256.
pub fn keyed_digest(key: &[u8], parts: &[&str]) -> Digest {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    let tag = hmac::sign(&key, &digest_parts(parts));
    tag.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// `bytes` in lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `N` random bytes.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// 128 random bits, in hexadecimal.
pub fn random_hex() -> String {
    hex(&random::<16>())
}

/// `N` random bytes, as text that is safe in a URL.
pub fn random_text<const N: usize>() -> String {
    URL_SAFE_NO_PAD.encode(random::<N>())
}

/// How many characters of an id are its replica's name.
const NAME_LENGTH: usize = 12;
/// How many characters an id has.
pub const ID_LENGTH: usize = NAME_LENGTH + 32;

/// Makes ids that name the replica which holds what they stand for. The name is
/// random, so it tells nothing of an address, and a restarted gateway is another replica.
#[derive(Debug, Clone)]
pub struct Minter(String);

impl Default for Minter {
    fn default() -> Self {
        Self(hex(&random::<{ NAME_LENGTH / 2 }>()))
    }
}

impl Minter {
    /// This replica's name.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// A new id: the name and 128 random bits, in lowercase hexadecimal, which
    /// is safe in a URL, a subprotocol and a host name.
    pub fn mint(&self) -> String {
        format!("{}{}", self.0, random_hex())
    }

    /// The replica that `id` names, if it is an id and that is another replica.
    pub fn elsewhere<'a>(&self, id: &'a str) -> Option<&'a str> {
        let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let is_id = id.len() == ID_LENGTH && id.bytes().all(is_digit);
        (is_id.then(|| &id[..NAME_LENGTH])).filter(|owner| *owner != self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_sha_256_and_tell_parts_apart() {
        assert!(hex(&digest("abc")).starts_with("ba7816bf8f01cfea"));
        assert_ne!(digest_parts(&["ab", "c"]), digest_parts(&["a", "bc"]));
    }

    #[test]
    fn only_another_replicas_id_is_elsewhere() {
        let ids = Minter::default();
        let own = ids.mint();
        assert_ne!(own, ids.mint());
        let other = own.replacen(ids.name(), "0123456789ab", 1);
        assert_eq!(ids.elsewhere(&other), Some("0123456789ab"));
        let (long, odd) = (format!("{other}0"), "é".repeat(ID_LENGTH / 2));
        for text in [&own, "", &other[1..], &long, &odd] {
            assert_eq!(ids.elsewhere(text), None, "{text}");
        }
    }
}
