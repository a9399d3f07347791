//! A token that the cluster has accepted, and the end of its life.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_protocol::claims::Shape;
use porthole_protocol::token::BearerToken;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{Digest, digest_parts, lock};
use crate::caller::Caller;

/// How long EKS honours a token, whatever its own query says.
const EKS_LIFE: Duration = Duration::from_secs(15 * 60);

/// A token in use. Once it is locked, it stays so.
pub struct Credential {
    /// Whom to act as.
    pub caller: Caller,
    /// When the token says that it expires.
    pub expires: Option<Instant>,
    fingerprint: Digest,
    verified: Mutex<Instant>,
    refused: OnceLock<Instant>,
    on_refusal: CancellationToken,
}

impl Credential {
    /// A token that the cluster accepted just now. If it claims to have
    /// expired already, a clock is wrong, and only the cluster is believed.
    pub fn new(caller: Caller) -> Self {
        let now = Instant::now();
        let life = claimed_expiry(caller.token())
            .and_then(|expiry| expiry.duration_since(SystemTime::now()).ok());
        Self {
            expires: life.and_then(|life| now.checked_add(life)),
            fingerprint: digest_parts(&[caller.token().reveal()]),
            caller,
            verified: Mutex::new(now),
            refused: OnceLock::new(),
            on_refusal: CancellationToken::new(),
        }
    }

    /// Whether `caller` has the very same token.
    pub fn belongs_to(&self, caller: &Caller) -> bool {
        self.fingerprint == digest_parts(&[caller.token().reveal()])
    }

    /// When the cluster last accepted it.
    pub fn verified(&self) -> Instant {
        *lock(&self.verified)
    }

    /// The cluster has accepted it again.
    pub fn confirm(&self) {
        *lock(&self.verified) = Instant::now();
    }

    /// The cluster has refused it.
    pub fn refuse(&self) {
        self.refused.get_or_init(Instant::now);
        self.on_refusal.cancel();
    }

    /// Whether it has reached the expiry that it claims.
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expiry| expiry <= Instant::now())
    }

    /// Since when it has been expired or refused.
    pub fn locked_since(&self) -> Option<Instant> {
        let expired = self.expires.filter(|_| self.has_expired());
        expired.into_iter().chain(self.refused.get().copied()).min()
    }

    /// Waits until it is locked, and gives the time of that.
    pub async fn locked(&self) -> Instant {
        match self.expires {
            Some(expiry) => drop(
                self.on_refusal
                    .run_until_cancelled(sleep_until(expiry))
                    .await,
            ),
            None => self.on_refusal.cancelled().await,
        }
        self.locked_since().unwrap_or_else(Instant::now)
    }
}

/// The `exp` of a JWT, or the end of an EKS token, which is a signed URL.
fn claimed_expiry(token: &BearerToken) -> Option<SystemTime> {
    let Some(encoded) = token.reveal().strip_prefix("k8s-aws-v1.") else {
        let seconds = Shape::of(token).claims()?.expires?.try_into().ok()?;
        return UNIX_EPOCH.checked_add(Duration::from_secs(seconds));
    };
    let url = URL_SAFE_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    let date = str::from_utf8(&url)
        .ok()?
        .split(['?', '&'])
        .find_map(|pair| pair.strip_prefix("X-Amz-Date="))
        .filter(|date| date.len() == 16 && date.is_ascii())?;
    let (year, month, day_hour) = (&date[..4], &date[4..6], &date[6..11]);
    let (minute, second) = (&date[11..13], &date[13..]);
    let signed = humantime::parse_rfc3339(&format!("{year}-{month}-{day_hour}:{minute}:{second}"));
    Some(signed.ok()? + EKS_LIFE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expiry(text: &str) -> Option<u64> {
        let expiry = claimed_expiry(&BearerToken::new(text).unwrap())?;
        Some(expiry.duration_since(UNIX_EPOCH).unwrap().as_secs())
    }

    #[test]
    fn an_eks_token_lasts_fifteen_minutes_from_its_date() {
        let eks = |date: &str| {
            let url = format!("https://sts.example/?X-Amz-Expires=60&X-Amz-Date={date}&a=b");
            expiry(&format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url)))
        };
        assert_eq!(eks("19700102T010203Z"), Some(86_400 + 3723 + 900));
        assert_eq!(eks("1970"), None);
        assert_eq!(eks("197é102T010203Z"), None);
    }

    #[test]
    fn any_exp_is_harmless() {
        let jwt = |exp: &str| {
            let parts = [r#"{"alg":"none"}"#, &format!(r#"{{"exp":{exp}}}"#), "sig"];
            parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
        };
        assert_eq!(expiry(&jwt("17")), Some(17));
        assert_eq!(expiry("opaque"), None);
        for exp in ["17", "-1", "1e300"] {
            let caller = Caller::new(BearerToken::new(&jwt(exp)).unwrap());
            assert_eq!(Credential::new(caller).locked_since(), None, "{exp}");
        }
    }
}
