//! Which certificates to trust for a cluster.
//!
//! kube's own loader never reads a kubeconfig's CA file again, takes none that
//! was saved as UTF-16, and runs the user's plugin for each set of settings.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, bail, ensure};
use kube::config::Cluster;
use porthole_basics::watched::Watched;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, WebPkiServerVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme,
    WantsVerifier,
};

use crate::kubeconfig::{decode_data, given};

/// TLS settings that lack only the client's certificate.
pub type Trust = ConfigBuilder<ClientConfig, WantsClientCert>;

/// TLS settings that trust the cluster's CA, or the system's where it names
/// none, or anything where it says `insecure-skip-tls-verify`.
pub fn trusting(cluster: &Cluster) -> anyhow::Result<Trust> {
    let data = given(cluster.certificate_authority_data.as_deref());
    let file = given(cluster.certificate_authority.as_deref());
    let is_plain = given(cluster.server.as_deref()).is_some_and(|it| it.starts_with("http://"));
    let only = |roots: Arc<RootCertStore>| Ok(builder()?.with_root_certificates(roots));
    let authority = match (cluster.insecure_skip_tls_verify == Some(true), data, file) {
        (true, None, None) => {
            tracing::warn!(
                "a cluster has insecure-skip-tls-verify, so tokens go to whoever answers at its address"
            );
            None
        }
        (true, ..) => bail!(
            "the cluster has both a certificate authority and insecure-skip-tls-verify; remove one"
        ),
        (_, Some(data), _) => {
            let pem = decode_data(data).context("certificate-authority-data is not base64")?;
            return only(roots_in(&pem)?);
        }
        (_, _, Some(file)) => Some(Watched::new(vec![file.into()], |texts| {
            let roots = roots_in(&texts[0])?;
            Ok(WebPkiServerVerifier::builder_with_provider(roots, crypto()).build()?)
        })?),
        _ if is_plain => return only(RootCertStore::empty().into()),
        _ => return only(system_roots()?),
    };
    let builder = builder()?.dangerous();
    Ok(builder.with_custom_certificate_verifier(Arc::new(Verifier(authority))))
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
pub fn crypto() -> Arc<CryptoProvider> {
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
/// With no file, any certificate is taken.
#[derive(Debug)]
struct Verifier(Option<Watched<Arc<WebPkiServerVerifier>>>);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.0.as_ref().map(Watched::get) {
            Some(authority) => authority.verify_server_cert(certificate, chain, name, ocsp, now),
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = crypto().signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signed, &algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = crypto().signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signed, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let algorithms = crypto().signature_verification_algorithms;
        algorithms.supported_schemes()
    }
}
