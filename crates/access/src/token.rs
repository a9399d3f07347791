//! Tokens that the cluster has accepted, and the end of their lives.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use porthole_basics::ids::{Digest, digest};
use porthole_basics::lock;
use porthole_protocol::claims::Shape;
use porthole_protocol::token::BearerToken;
use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout_at};

/// How long EKS honours a token, whatever its own query says.
const EKS_LIFE: Duration = Duration::from_secs(15 * 60);

/// A token in use. Once it is locked, it stays so.
pub struct AcceptedToken {
    pub bearer: BearerToken,
    pub digest: Digest,
    /// When it says that it expires.
    pub expires: Option<Instant>,
    verified: Mutex<Instant>,
    refused: SetOnce<Instant>,
}

impl AcceptedToken {
    /// A token that the cluster accepted just now. If it claims to have
    /// expired already, a clock is wrong, and only the cluster is believed.
    pub fn new(token: &BearerToken) -> Arc<Self> {
        let now = Instant::now();
        let life = claimed_expiry(token).and_then(|end| end.duration_since(SystemTime::now()).ok());
        Arc::new(Self {
            bearer: token.clone(),
            digest: digest(token.reveal()),
            expires: life.and_then(|life| now.checked_add(life)),
            verified: Mutex::new(now),
            refused: SetOnce::new(),
        })
    }

    pub fn is(&self, token: &BearerToken) -> bool {
        self.digest == digest(token.reveal())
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
        self.refused.set(Instant::now()).ok();
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expiry| expiry <= Instant::now())
    }

    /// Since when it has been expired or refused.
    pub fn locked_since(&self) -> Option<Instant> {
        let expired = self.expires.filter(|_| self.has_expired());
        expired.into_iter().chain(self.refused.get().copied()).min()
    }

    /// Waits until it is locked.
    pub async fn locked(&self) {
        match self.expires {
            Some(expiry) => drop(timeout_at(expiry, self.refused.wait()).await),
            None => drop(self.refused.wait().await),
        }
    }
}

/// The tokens of one owner: the one to use, and the last that was passed over for it.
pub struct Tokens {
    first: Arc<AcceptedToken>,
    spare: Option<Arc<AcceptedToken>>,
}

impl Tokens {
    pub fn new(token: &Arc<AcceptedToken>) -> Self {
        Self {
            first: token.clone(),
            spare: None,
        }
    }

    /// Prefers `new`, unless the present one is good and is known to last longer.
    pub fn offer(&mut self, new: &Arc<AcceptedToken>) {
        let old = self.best().clone();
        let outlasts = old.expires.zip(new.expires).is_some_and(|(a, b)| a > b);
        match old.locked_since().is_none() && outlasts {
            true => (self.first, self.spare) = (old, Some(new.clone())),
            false => self.first = new.clone(),
        }
    }

    /// The first good one, or else the one that was good for longest.
    pub fn best(&self) -> &Arc<AcceptedToken> {
        let good = self.all().find(|it| it.locked_since().is_none());
        (good.or_else(|| self.all().max_by_key(|it| it.locked_since()))).unwrap_or(&self.first)
    }

    pub fn good_one_beside(&self, token: &Arc<AcceptedToken>) -> Option<Arc<AcceptedToken>> {
        let mut others = self.all().filter(|it| !Arc::ptr_eq(it, token));
        others.find(|it| it.locked_since().is_none()).cloned()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<AcceptedToken>> {
        [&self.first].into_iter().chain(&self.spare)
    }
}

/// The `exp` of a JWT, or the end of an EKS token, which is a signed URL.
fn claimed_expiry(token: &BearerToken) -> Option<SystemTime> {
    let Some(encoded) = token.reveal().strip_prefix("k8s-aws-v1.") else {
        let seconds = Shape::of(token).claims()?.expires?.try_into().ok()?;
        return UNIX_EPOCH.checked_add(Duration::from_secs(seconds));
    };
    let url = URL_SAFE_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    let query = url.splitn(2, |byte| *byte == b'?').nth(1)?;
    let (_, date) = form_urlencoded::parse(query).find(|(key, _)| key == "X-Amz-Date")?;
    let signed = DateTime::strptime("%Y%m%dT%H%M%SZ", &*date).ok()?;
    Some(SystemTime::from(Offset::UTC.to_timestamp(signed).ok()?) + EKS_LIFE)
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
            let token = BearerToken::new(&jwt(exp)).unwrap();
            assert_eq!(AcceptedToken::new(&token).locked_since(), None, "{exp}");
        }
    }
}
