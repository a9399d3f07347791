//! Porthole's rules for a JWT, which `jsonwebtoken` checks. No I/O.

#[cfg(test)]
mod tests;

use jsonwebtoken::dangerous::insecure_decode;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{AlgorithmParameters, CommonParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use porthole_protocol::failure::{Failure, Refusal};
use serde::Deserialize;
use serde_json::Value;

/// How far ahead of the gateway's a provider's clock may be, in seconds.
const SKEW: u64 = 60;

/// What a verified token says.
#[derive(Deserialize)]
pub struct Claims {
    /// Its expiry, in seconds since the Unix epoch.
    pub exp: Option<f64>,
    /// The nonce of the sign-in that it ended.
    pub nonce: Option<String>,
    /// The rest, among which the operator chooses by name.
    #[serde(flatten)]
    pub others: Value,
}

/// One of a provider's public keys for signatures.
pub struct Key(CommonParameters, DecodingKey);

impl Key {
    /// `None` for a JWK that is of no use, which must not spoil the rest of its set.
    pub fn read(jwk: Value) -> Option<Self> {
        let Jwk { common, algorithm } = serde_json::from_value(jwk).ok()?;
        let unpadded = |part: &str| part.trim_end_matches('=').to_owned();
        // The library takes an RSA key of under 2048 bits, and panics at a short Ed25519 key.
        let has_bits = |part: &str, bits| unpadded(part).len() * 6 >= bits;
        let key = match algorithm {
            AlgorithmParameters::RSA(key) if has_bits(&key.n, 2048) => {
                DecodingKey::from_rsa_components(&unpadded(&key.n), &unpadded(&key.e))
            }
            AlgorithmParameters::EllipticCurve(key) => {
                DecodingKey::from_ec_components(&unpadded(&key.x), &unpadded(&key.y))
            }
            AlgorithmParameters::OctetKeyPair(key) if has_bits(&key.x, 256) => {
                DecodingKey::from_ed_components(&unpadded(&key.x))
            }
            _ => return None,
        };
        let signs = matches!(common.public_key_use, None | Some(PublicKeyUse::Signature));
        signs.then_some(Self(common, key.ok()?))
    }

    fn fits(&self, header: &Header) -> bool {
        let mut ids = self.0.key_id.iter().zip(&header.kid);
        ids.all(|(own, named)| own == named)
            && (self.0.key_algorithm).is_none_or(|own| own == header.alg.into())
    }
}

/// A token that names the right issuer. Nothing in it is to be believed yet.
pub struct Jwt<'a>(&'a str, Header);

impl<'a> Jwt<'a> {
    /// Refuses what no key of `issuer` could make good.
    pub fn parse(text: &'a str, issuer: &str) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Origin {
            iss: Option<String>,
        }
        let token = insecure_decode::<Origin>(text)
            .ok()
            .filter(|it| it.header.alg.family() != AlgorithmFamily::Hmac)
            .filter(|it| it.header.crit.is_none())
            .ok_or_else(|| refused("the token is not a JWT signed with RSA, ECDSA or Ed25519"))?;
        if token.claims.iss.as_deref() != Some(issuer) {
            return Err(refused(&format!("the token was not issued by {issuer}")));
        }
        Ok(Self(text, token.header))
    }

    /// Its claims, or what is wrong with them. `None` if none of `keys` signed it.
    pub fn verify(&self, keys: &[Key], audiences: &[String]) -> Option<Result<Claims, Failure>> {
        let mut rules = Validation::new(self.1.alg);
        rules.set_audience(audiences);
        rules.set_required_spec_claims(&["exp", "aud"]);
        rules.validate_nbf = true;
        rules.leeway = SKEW;
        // This takes the leeway back from `exp`.
        rules.reject_tokens_expiring_in_less_than = SKEW + 1;
        let mut keys = keys.iter().filter(|key| key.fits(&self.1));
        keys.find_map(|key| match jsonwebtoken::decode(self.0, &key.1, &rules) {
            Ok(token) => Some(Ok(token.claims)),
            Err(error) => fault_in_claims(error.kind(), audiences).map(Err),
        })
    }
}

/// In our own words, since the library's may quote the token.
fn fault_in_claims(error: &ErrorKind, audiences: &[String]) -> Option<Failure> {
    let wrong_audience = format!("the token's audience is not one of {audiences:?}");
    let wrong_audience = Failure::gateway(Refusal::WrongAudience, wrong_audience);
    Some(match error {
        ErrorKind::InvalidAudience => wrong_audience,
        ErrorKind::MissingRequiredClaim(claim) if claim == "aud" => wrong_audience,
        ErrorKind::MissingRequiredClaim(_) | ErrorKind::ExpiredSignature => {
            refused("the token has expired, or has no expiry")
        }
        ErrorKind::ImmatureSignature => refused("the token is not valid yet"),
        ErrorKind::InvalidClaimFormat(_) | ErrorKind::InvalidToken | ErrorKind::Json(_) => {
            refused("the token has a claim that cannot be read")
        }
        _ => return None,
    })
}

/// The gateway's refusal of a token.
pub fn refused(why: &str) -> Failure {
    Failure::gateway(Refusal::TokenRefused, why)
}
