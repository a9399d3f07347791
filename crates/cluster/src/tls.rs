//! Which certificates to trust for a cluster.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, ensure};
use kube::config::Cluster;
use porthole_basics::watched::Watched;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, WebPkiServerVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme,
    WantsVerifier,
};

use crate::kubeconfig::{decode_data, given};

/// TLS settings that trust the cluster's CA, or the system's where it names
/// none, or anything where it says `insecure-skip-tls-verify`.
pub fn trusting(cluster: &Cluster) -> anyhow::Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let data = given(cluster.certificate_authority_data.as_deref());
    let file = given(cluster.certificate_authority.as_deref());
    let builder = builder()?;
    if cluster.insecure_skip_tls_verify == Some(true) {
        ensure!(
            data.or(file).is_none(),
            "the cluster has both a certificate authority and insecure-skip-tls-verify; remove one"
        );
        tracing::warn!(
            "a cluster has insecure-skip-tls-verify, so tokens go to whoever answers at its address"
        );
        let algorithms = builder.crypto_provider().signature_verification_algorithms;
        return Ok(builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                authority: None,
                algorithms,
            })));
    }
    let roots = match (data, file) {
        (Some(data), _) => {
            roots_in(&decode_data(data).context("certificate-authority-data is not base64")?)?
        }
        (None, Some(file)) => {
            let watched = Watched::new(vec![file.into()], |texts| {
                Ok(
                    WebPkiServerVerifier::builder_with_provider(roots_in(&texts[0])?, crypto())
                        .build()?,
                )
            })?;
            let algorithms = builder.crypto_provider().signature_verification_algorithms;
            let verifier = Verifier {
                authority: Some(watched),
                algorithms,
            };
            return Ok(builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier)));
        }
        _ if given(cluster.server.as_deref())
            .is_some_and(|server| server.starts_with("http://")) =>
        {
            RootCertStore::empty().into()
        }
        _ => system_roots()?,
    };
    Ok(builder.with_root_certificates(roots))
}

/// The authorities in a PEM text, which must hold one.
pub fn roots_in(pem: &str) -> anyhow::Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    ensure!(
        !roots.is_empty(),
        "the cluster's certificate authority holds no PEM certificate"
    );
    Ok(roots.into())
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

/// Judges a server by whatever a CA file holds at the time of the handshake.
#[derive(Debug)]
struct Verifier {
    /// With none, any certificate passes.
    authority: Option<Watched<Arc<WebPkiServerVerifier>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match &self.authority {
            Some(authority) => {
                authority
                    .get()
                    .verify_server_cert(certificate, chain, name, ocsp, now)
            }
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
