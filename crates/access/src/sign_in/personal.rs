//! The secret that a person gets in whichever browser they sign in. It is
//! derived from a key, so that replicas and restarts agree with nothing stored for each user.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, ensure};
use porthole_basics::ids::{hex, keyed_digest, random_text};
use porthole_protocol::claims::Shape;
use porthole_protocol::token::BearerToken;
use tempfile::NamedTempFile;

/// The fewest bytes in a key's file.
const LEAST_KEY: usize = 32;

/// Gives each person their secret.
#[derive(Default)]
pub struct PersonalSecrets {
    file: Option<PathBuf>,
    /// Whether the file is the operator's, and may be replaced.
    is_shared: bool,
    own_key: OnceLock<Vec<u8>>,
}

impl PersonalSecrets {
    /// With the key that all replicas have in `file`.
    pub fn shared(file: PathBuf) -> Self {
        Self {
            file: Some(file),
            is_shared: true,
            ..Self::default()
        }
    }

    /// With a random key, which is kept in `file` from its first use, if it can be.
    pub fn own(file: Option<PathBuf>) -> Self {
        Self {
            file,
            ..Self::default()
        }
    }

    /// The secret of the subject of `token`, which `source` has vouched for.
    /// Only a token that names one person has any: colleagues may share another.
    pub fn of(&self, source: &str, token: &BearerToken) -> Option<String> {
        let Shape::Jwt(claims) = Shape::of(token) else {
            return None;
        };
        let subject = (claims.subject.as_deref())
            .filter(|it| !it.is_empty() && claims.service_account().is_none())?;
        let parts = ["owner", source, claims.issuer.as_deref()?, subject];
        Some(hex(&keyed_digest(&self.key()?, &parts)))
    }

    fn key(&self) -> Option<Vec<u8>> {
        if self.is_shared {
            return read(self.file.as_ref()?).ok();
        }
        let make = || {
            let fresh = random_text::<32>().into_bytes();
            let file = self.file.as_deref().context("there is no home folder");
            file.and_then(|it| keep(it, &fresh))
                .unwrap_or_else(|error| {
                    tracing::warn!(
                        problem = format!("{error:#}"),
                        "cannot keep the owner key, so after a restart users must sign in again \
                     before another machine finds their shells; set XDG_STATE_HOME"
                    );
                    fresh
                })
        };
        Some(self.own_key.get_or_init(make).clone())
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    let key = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(key.len() >= LEAST_KEY, "{} is too short", file.display());
    Ok(key)
}

/// The key in `file`, which is made with `fresh`, for this user's eyes, if there is none.
fn keep(file: &Path, fresh: &[u8]) -> anyhow::Result<Vec<u8>> {
    let write = |folder| {
        std::fs::create_dir_all(folder)?;
        let mut new = NamedTempFile::new_in(folder)?;
        new.write_all(fresh)?;
        new.as_file().sync_all()?;
        // Another gateway may have been first.
        new.persist_noclobber(file).ok();
        std::io::Result::Ok(())
    };
    if let Some(folder) = file.parent().filter(|_| !file.exists()) {
        write(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    }
    read(file)
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;

    use super::*;

    fn token(subject: &str, expires: u32) -> BearerToken {
        let claims = format!(r#"{{"iss":"https://sso.test","sub":"{subject}","exp":{expires}}}"#);
        let parts = [r#"{"alg":"ES256"}"#, &claims, &"s".repeat(64)];
        BearerToken::new(&parts.map(|it| URL_SAFE_NO_PAD.encode(it)).join(".")).unwrap()
    }

    #[test]
    fn a_person_keeps_their_secret_across_tokens_and_restarts() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("state/owner-key");
        let start = || PersonalSecrets::own(Some(file.clone()));
        let anns = start().of("sso", &token("ann", 1)).unwrap();
        assert_eq!(start().of("sso", &token("ann", 2)).unwrap(), anns);
        let replica = PersonalSecrets::shared(file.clone());
        assert_eq!(replica.of("sso", &token("ann", 3)).unwrap(), anns);
        for other in [
            start().of("sso", &token("bo", 1)),
            start().of("other", &token("ann", 1)),
            PersonalSecrets::own(None).of("sso", &token("ann", 1)),
        ] {
            assert_ne!(other.unwrap(), anns);
        }
    }

    #[test]
    fn what_colleagues_may_share_has_no_secret() {
        let secrets = PersonalSecrets::own(None);
        let opaque = BearerToken::new("opaque").unwrap();
        for token in [token("system:serviceaccount:a:b", 1), token("", 1), opaque] {
            assert!(secrets.of("sso", &token).is_none());
        }
    }

    #[test]
    fn an_empty_file_is_no_key() {
        let (empty, ann) = (NamedTempFile::new().unwrap(), token("ann", 1));
        let own = || PersonalSecrets::own(Some(empty.path().into())).of("sso", &ann);
        assert_ne!(own(), own());
        let shared = PersonalSecrets::shared(empty.path().into());
        assert!(shared.of("sso", &ann).is_none());
    }
}
