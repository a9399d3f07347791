//! ring's signatures, and those on the curve P-521, which Go has too.

use std::sync::{Arc, LazyLock};

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::pkcs8::{DecodePrivateKey, EncodePublicKey};
use ring::digest;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm,
    SubjectPublicKeyInfoDer, alg_id,
};
use rustls::sign::{Signer, SigningKey};
use rustls::{Error, SignatureAlgorithm, SignatureScheme};

use super::crypto;

const P521_SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

static ON_P521: [&dyn SignatureVerificationAlgorithm; 3] = [
    &OnP521(&digest::SHA512, alg_id::ECDSA_SHA512),
    &OnP521(&digest::SHA384, alg_id::ECDSA_SHA384),
    &OnP521(&digest::SHA256, alg_id::ECDSA_SHA256),
];

/// Every signature that a server or an authority may make.
pub static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let ring = crypto().signature_verification_algorithms;
    let p521 = [(P521_SCHEME, &ON_P521[..1])];
    WebPkiSupportedAlgorithms {
        all: [ring.all, &ON_P521].concat().leak(),
        mapping: [ring.mapping, &p521].concat().leak(),
    }
});

/// What signs with a client's `key`.
pub fn signing_key(key: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, Error> {
    let der = key.secret_der();
    let secret = p521::SecretKey::from_pkcs8_der(der).ok();
    let secret = secret.or_else(|| p521::SecretKey::from_sec1_der(der).ok());
    // Go reads a key's form from its bytes, whatever its PEM label says.
    let key = PrivateKeyDer::try_from(der.to_vec()).unwrap_or(key);
    (crypto().key_provider.load_private_key(key))
        .or_else(|error| Ok(Arc::new(P521Key(secret.ok_or(error)?)) as _))
}

#[derive(Debug)]
struct OnP521(&'static digest::Algorithm, AlgorithmIdentifier);

impl SignatureVerificationAlgorithm for OnP521 {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        // The library takes no digest that is under half as long as the key.
        let (digest, mut padded) = (digest::digest(self.0, message), [0; 64]);
        padded[64 - digest.as_ref().len()..].copy_from_slice(digest.as_ref());
        VerifyingKey::from_sec1_bytes(key)
            .and_then(|key| key.verify_prehash(&padded, &Signature::from_der(signature)?))
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}

/// Its `Debug` shows nothing of the secret.
#[derive(Debug, Clone)]
struct P521Key(p521::SecretKey);

impl SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        (offered.contains(&P521_SCHEME)).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        let der = self.0.public_key().to_public_key_der().ok()?;
        Some(der.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature: Signature = p521::ecdsa::SigningKey::from(&self.0).sign(message);
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        P521_SCHEME
    }
}
