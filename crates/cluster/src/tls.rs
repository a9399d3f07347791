//! Which certificates to trust for a cluster.
//!
//! kube's own loader never reads a kubeconfig's CA file again, takes none that
//! was saved as UTF-16, and runs the user's plugin for each set of settings.

mod algorithms;
mod authorities;
#[cfg(test)]
mod tests;
mod x509;

use std::sync::{Arc, LazyLock};

use anyhow::{Context, bail, ensure};
use kube::config::Cluster;
use porthole_basics::watched::Watched;
use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore,
    SignatureScheme, WantsVerifier,
};

use self::algorithms::{ALGORITHMS, signing_key};
use self::authorities::Authorities;
use self::x509::Certificate;
use crate::kubeconfig::{decode_data, given};

/// TLS settings that lack only the client's certificate.
pub type Trust = ConfigBuilder<ClientConfig, WantsClientCert>;

/// TLS settings that trust the cluster's CA, or the system's where it names
/// none, or anything where it says `insecure-skip-tls-verify`.
pub fn trusting(cluster: &Cluster) -> anyhow::Result<Trust> {
    let data = given(cluster.certificate_authority_data.as_deref());
    let file = given(cluster.certificate_authority.as_deref());
    let is_plain = given(cluster.server.as_deref()).is_some_and(|it| it.starts_with("http://"));
    let verifier = match (cluster.insecure_skip_tls_verify == Some(true), data, file) {
        (true, None, None) => {
            tracing::warn!(
                "a cluster has insecure-skip-tls-verify, so tokens go to whoever answers at its address"
            );
            Verifier::Anyone
        }
        (true, ..) => bail!(
            "the cluster has both a certificate authority and insecure-skip-tls-verify; remove one"
        ),
        (_, Some(data), _) => {
            let pem = decode_data(data).context("certificate-authority-data is not base64")?;
            Verifier::Fixed(authorities_in(&pem)?)
        }
        (_, _, Some(file)) => Verifier::File(Watched::new(vec![file.into()], |texts| {
            authorities_in(&texts[0])
        })?),
        _ if is_plain => return Ok(builder()?.with_root_certificates(RootCertStore::empty())),
        _ => Verifier::Fixed(system_authorities()?),
    };
    let builder = builder()?.dangerous();
    Ok(builder.with_custom_certificate_verifier(Arc::new(verifier)))
}

/// `trust` with a client's certificate. rustls would refuse one of version 1,
/// though only the server has to judge it.
pub fn presenting(
    trust: Trust,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> anyhow::Result<ClientConfig> {
    let key = signing_key(key)?;
    let own = chain.first().and_then(|der| Certificate::read(der));
    let own = own.context("the certificate cannot be read")?;
    ensure!(
        key.public_key().is_none_or(|it| *it == *own.key_info),
        "the certificate is for another key"
    );
    let resolver = SingleCertAndKey::from(CertifiedKey::new(chain, key));
    Ok(trust.with_client_cert_resolver(Arc::new(resolver)))
}

/// The authorities in a PEM text, which must hold one.
pub fn roots_in(pem: &str) -> anyhow::Result<Arc<RootCertStore>> {
    Ok(authorities_in(pem)?.store.clone())
}

fn authorities_in(pem: &str) -> anyhow::Result<Arc<Authorities>> {
    let all = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten();
    Authorities::new(all.collect())
        .context("the cluster's certificate authority holds no PEM certificate")
}

/// The cryptography of every TLS connection, in either direction.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in seconds"
)]
pub fn crypto() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// TLS settings that trust nothing yet.
pub fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()
}

/// The certificates that this machine trusts, read once.
pub fn system_roots() -> anyhow::Result<Arc<RootCertStore>> {
    Ok(system_authorities()?.store.clone())
}

fn system_authorities() -> anyhow::Result<Arc<Authorities>> {
    static ALL: LazyLock<Option<Arc<Authorities>>> =
        LazyLock::new(|| Authorities::new(rustls_native_certs::load_native_certs().certs));
    (ALL.clone()).context("no certificate authority is named, and this machine trusts none")
}

/// Whose word is taken for a server.
#[derive(Debug)]
enum Verifier {
    Fixed(Arc<Authorities>),
    /// Whatever a CA file holds at the time of the handshake.
    File(Watched<Arc<Authorities>>),
    Anyone,
}

fn read<'a>(der: &'a CertificateDer) -> Result<Certificate<'a>, CertificateError> {
    Certificate::read(der).ok_or(CertificateError::BadEncoding)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self {
            Self::Fixed(authorities) => authorities.verify(certificate, chain, name, now)?,
            Self::File(file) => file.get().verify(certificate, chain, name, now)?,
            Self::Anyone => {}
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let server = read(certificate)?;
        let schemes = ALGORITHMS.mapping.iter().filter(|it| it.0 == signed.scheme);
        (schemes.flat_map(|it| it.1))
            .find(|it| *it.public_key_alg_id() == *server.key_algorithm)
            .and_then(|it| (it.verify_signature(server.key, message, signed.signature())).ok())
            .ok_or(CertificateError::BadSignature)?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = read(certificate)?.key_info.into();
        verify_tls13_signature_with_raw_key(message, &key, signed, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}
