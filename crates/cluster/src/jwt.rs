//! Checking a JWT's signature and claims. No I/O.

#[cfg(test)]
mod fuzz;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_protocol::failure::{Failure, Refusal};
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde_json::Value;

/// How far ahead of the gateway's a provider's clock may be, in seconds.
const SKEW: f64 = 60.0;

/// A token that has the form of a JWT. Nothing in it is to be believed yet.
pub struct Jwt<'a> {
    header: Value,
    claims: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

enum Algorithm {
    Rsa(&'static signature::RsaParameters),
    Curve(&'static str, &'static dyn VerificationAlgorithm),
}

impl<'a> Jwt<'a> {
    /// Reads `text`, and refuses what no key could make good.
    pub fn parse(text: &'a str) -> Result<Self, Failure> {
        let object = |part| {
            serde_json::from_slice(&decode(part)?)
                .ok()
                .filter(Value::is_object)
        };
        let parsed = text.rsplit_once('.').and_then(|(signed, signature)| {
            let (header, claims) = signed.split_once('.')?;
            Some(Self {
                header: object(header)?,
                claims: object(claims)?,
                signature: decode(signature)?,
                signed,
            })
        });
        let jwt = parsed.ok_or_else(|| refused("the token is not a signed JWT"))?;
        if jwt.algorithm().is_none() || !jwt.header["crit"].is_null() {
            return Err(refused(
                "the token is not signed with RSA, ECDSA or Ed25519",
            ));
        }
        Ok(jwt)
    }

    /// Only public-key algorithms: neither `none` nor an HMAC.
    fn algorithm(&self) -> Option<Algorithm> {
        Some(match self.header["alg"].as_str()? {
            "RS256" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA256),
            "PS384" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA384),
            "PS512" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA512),
            "ES256" => Algorithm::Curve("P-256", &signature::ECDSA_P256_SHA256_FIXED),
            "ES384" => Algorithm::Curve("P-384", &signature::ECDSA_P384_SHA384_FIXED),
            "EdDSA" | "Ed25519" => Algorithm::Curve("Ed25519", &signature::ED25519),
            _ => return None,
        })
    }

    /// Whether one of `keys`, which are JWKs, made the signature.
    pub fn is_signed_by(&self, keys: &[Value]) -> bool {
        let agrees = |a: &Value, b: &Value| a.is_null() || b.is_null() || a == b;
        keys.iter().any(|key| {
            agrees(&key["kid"], &self.header["kid"])
                && agrees(&key["alg"], &self.header["alg"])
                && agrees(&key["use"], &"sig".into())
                && self.verify(key).is_some()
        })
    }

    fn verify(&self, key: &Value) -> Option<()> {
        let part = |name: &str| decode(key[name].as_str()?.trim_end_matches('='));
        let (message, signature) = (self.signed.as_bytes(), &self.signature);
        match self.algorithm()? {
            Algorithm::Rsa(parameters) if key["kty"] == "RSA" => {
                // Some providers pad the modulus with a zero, which ring refuses.
                let n = part("n")?
                    .into_iter()
                    .skip_while(|byte| *byte == 0)
                    .collect();
                let key = RsaPublicKeyComponents::<Vec<u8>> { n, e: part("e")? };
                key.verify(parameters, message, signature).ok()
            }
            Algorithm::Curve(curve, algorithm) if key["crv"] == curve => {
                let point = match curve {
                    "Ed25519" => part("x")?,
                    _ => [vec![4], part("x")?, part("y")?].concat(),
                };
                UnparsedPublicKey::new(algorithm, point)
                    .verify(message, signature)
                    .ok()
            }
            _ => None,
        }
    }

    /// Checks the issuer, the audience and the times. `now` is in seconds.
    pub fn check(&self, issuer: &str, audiences: &[String], now: f64) -> Result<(), Failure> {
        let claims = &self.claims;
        if claims["iss"] != issuer {
            return Err(refused(&format!("the token was not issued by {issuer}")));
        }
        let own = claims["aud"]
            .as_array()
            .map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        if !own
            .iter()
            .any(|own| audiences.iter().any(|wanted| own == wanted))
        {
            let message = format!("the token's audience is not one of {audiences:?}");
            return Err(Failure::gateway(Refusal::WrongAudience, message));
        }
        if !claims["exp"].as_f64().is_some_and(|expiry| expiry > now) {
            return Err(refused("the token has expired, or has no expiry"));
        }
        if !claims["nbf"].is_null()
            && !claims["nbf"]
                .as_f64()
                .is_some_and(|start| start <= now + SKEW)
        {
            return Err(refused("the token is not valid yet"));
        }
        Ok(())
    }

    /// Its claims.
    pub fn into_claims(self) -> Value {
        self.claims
    }
}

fn decode(part: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(part).ok()
}

/// The gateway's refusal of a token.
pub fn refused(why: &str) -> Failure {
    Failure::gateway(Refusal::TokenRefused, why)
}
