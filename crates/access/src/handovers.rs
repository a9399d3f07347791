//! One-time codes, each of which gives an owner's secret to another browser of the same user.

use std::sync::Mutex;
use std::time::Duration;

use porthole_basics::ids::{Digest, digest, random};
use porthole_basics::lock;
use porthole_protocol::api::ownership::CODE_LIFE;
use porthole_protocol::failure::{Failure, Refusal};
use tokio::time::Instant;

use crate::grant::Owner;

/// No two of these are mistaken for each other. Twelve of them hold 60 bits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const MAX_PER_USER: usize = 32;
const MAX_IN_ALL: usize = 4096;

/// The codes that wait.
#[derive(Default)]
pub struct Handovers(Mutex<Vec<Handover>>);

struct Handover {
    code: Digest,
    owner: Owner,
    secret: String,
    until: Instant,
}

/// The digest of a code, however it was typed.
pub fn code_digest(typed: &str) -> Digest {
    let plain = |letter: char| match letter.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        other => other,
    };
    let letters = typed.chars().filter(|it| it.is_alphanumeric());
    digest(letters.map(plain).collect::<String>())
}

impl Handovers {
    /// A code for the `secret` of `owner`. It takes the place of their last.
    pub fn offer(&self, owner: Owner, secret: String) -> Result<String, Failure> {
        let (mut all, now) = (lock(&self.0), Instant::now());
        all.retain(|it| it.until > now && it.owner != owner);
        let users = all.iter().filter(|it| it.owner.user == owner.user);
        if users.count() >= MAX_PER_USER || all.len() >= MAX_IN_ALL {
            let message = "too many codes are waiting; try again in five minutes";
            return Err(Failure::gateway(Refusal::Limit, message));
        }
        let letter = |byte: u8| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]);
        let code = [(); 3].map(|()| String::from_iter(random::<4>().map(letter)));
        let code = code.join("-");
        all.push(Handover {
            code: code_digest(&code),
            owner,
            secret,
            until: now + Duration::from_secs(CODE_LIFE.into()),
        });
        Ok(code)
    }

    /// The secret for the code with this digest, once, if `user` made it.
    pub fn redeem(&self, user: Digest, code: Digest) -> Option<String> {
        let (mut all, now) = (lock(&self.0), Instant::now());
        all.retain(|it| it.until > now);
        let place = (all.iter()).position(|it| it.code == code && it.owner.user == user)?;
        Some(all.swap_remove(place).secret)
    }

    /// Withdraws the code of `owner`.
    pub(crate) fn end(&self, owner: Owner) {
        lock(&self.0).retain(|it| it.owner != owner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(user: &str, secret: &str) -> Owner {
        Owner {
            proof: digest(secret),
            user: digest(user),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_code_works_once_for_its_user_until_it_is_old_replaced_or_withdrawn() {
        let all = Handovers::default();
        let offer = || all.offer(owner("ann", "s"), "s".into()).unwrap();
        let redeem = |user, code: &str| all.redeem(digest(user), code_digest(code));
        let (replaced, code) = (offer(), offer());
        assert_eq!(
            [redeem("ann", &replaced), redeem("bo", &code)],
            [None, None]
        );
        let sloppy = code.to_lowercase().replace('-', " ").replace('0', "o");
        assert_eq!(redeem("ann", &sloppy).as_deref(), Some("s"));
        assert_eq!(redeem("ann", &code), None);

        let withdrawn = offer();
        all.end(owner("ann", "s"));
        assert_eq!(redeem("ann", &withdrawn), None);
        let old = offer();
        tokio::time::advance(Duration::from_secs(CODE_LIFE.into())).await;
        assert_eq!(redeem("ann", &old), None);
    }

    #[tokio::test]
    async fn one_user_cannot_take_all_places() {
        let all = Handovers::default();
        let offer = |user, n: usize| all.offer(owner(user, &n.to_string()), String::new());
        assert!((0..MAX_PER_USER).all(|n| offer("ann", n).is_ok()));
        assert!(offer("ann", MAX_PER_USER).is_err());
        assert!(offer("bo", 0).is_ok());
    }
}
