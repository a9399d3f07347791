//! Which certificates to trust for a cluster.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::Cluster;
use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme,
    WantsVerifier,
};

use super::given;
use crate::kubeconfig::{decode_text, read_text};

/// TLS settings that trust the cluster's CA, or the system's where it names
/// none, or anything where it says `insecure-skip-tls-verify`.
pub fn trusting(cluster: &Cluster) -> anyhow::Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let pem = match (
        given(&cluster.certificate_authority_data),
        given(&cluster.certificate_authority),
    ) {
        (Some(data), _) => {
            let data: String = data.split_whitespace().collect();
            Some(decode_text(
                &STANDARD
                    .decode(data)
                    .ok()
                    .context("certificate-authority-data is not base64")?,
            ))
        }
        (None, Some(path)) => Some(read_text(Path::new(path))?),
        (None, None) => None,
    };
    let builder = builder()?;
    if cluster.insecure_skip_tls_verify == Some(true) {
        ensure!(
            pem.is_none(),
            "the cluster has both a certificate authority and insecure-skip-tls-verify; remove one"
        );
        tracing::warn!(
            "a cluster has insecure-skip-tls-verify, so tokens go to whoever answers at its address"
        );
        let algorithms = builder.crypto_provider().signature_verification_algorithms;
        return Ok(builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms))));
    }
    let mut roots = RootCertStore::empty();
    match pem {
        Some(pem) => {
            roots.add_parsable_certificates(
                CertificateDer::pem_slice_iter(pem.as_bytes()).flatten(),
            );
            ensure!(
                !roots.is_empty(),
                "the cluster's certificate authority holds no PEM certificate"
            );
        }
        None if given(&cluster.server).is_some_and(|server| server.starts_with("http://")) => {}
        None => return Ok(builder.with_root_certificates(system_roots()?)),
    }
    Ok(builder.with_root_certificates(roots))
}

/// The cryptography of every TLS connection, in either direction.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in seconds"
)]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// TLS settings that trust nothing yet.
pub fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()
}

/// The certificates that this machine trusts, read once.
pub fn system_roots() -> anyhow::Result<Arc<RootCertStore>> {
    static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        roots.into()
    });
    ensure!(
        !ROOTS.is_empty(),
        "no certificate authority is named, and this machine trusts none"
    );
    Ok(ROOTS.clone())
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
