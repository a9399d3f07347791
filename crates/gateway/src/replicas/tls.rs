//! Mutual TLS between replicas. Each end must show a certificate for [`PEER_NAME`]
//! from the peers' authority, and both follow their files.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use hyper_util::client::legacy::connect::HttpConnector;
use porthole_basics::watched::Watched;
use porthole_cluster::tls::{crypto, roots_in};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
};

use crate::edge::listener::read_pair;
use crate::settings::ReplicaSettings;

/// The DNS name in every replica's certificate.
pub const PEER_NAME: &str = "porthole-peer";
/// How long a peer may take to accept a connection: enough for one lost packet.
const CONNECT_WAIT: Duration = Duration::from_secs(2);
/// How often a quiet connection is tested, so that a lost machine ends it.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// How long an unused connection is kept: less than a listener waits for the next request.
const IDLE: Duration = Duration::from_secs(20);

/// Connections to peers.
pub type Client = porthole_cluster::Pool<HttpConnector, Body>;

/// What the peer port accepts.
pub fn server(settings: &ReplicaSettings) -> anyhow::Result<Watched<Arc<ServerConfig>>> {
    watch(settings, |(server, _)| Arc::new(server))
}

/// What calls other replicas' peer ports.
pub fn client(settings: &ReplicaSettings) -> anyhow::Result<Watched<Client>> {
    watch(settings, |(_, client)| pool(client))
}

fn watch<T: Clone + 'static>(
    settings: &ReplicaSettings,
    pick: fn((ServerConfig, ClientConfig)) -> T,
) -> anyhow::Result<Watched<T>> {
    let files = [&settings.peer_cert, &settings.peer_key, &settings.peer_ca];
    let files: Option<Vec<_>> = files.into_iter().cloned().collect();
    let files = files.context("replicas need --peer-cert, --peer-key and --peer-ca")?;
    Watched::new(files.clone(), move |texts| both(&files, texts).map(pick))
}

/// Fails unless a peer with the same files would accept this one, at either end.
fn both(files: &[PathBuf], texts: &[String]) -> anyhow::Result<(ServerConfig, ClientConfig)> {
    let [cert_file, key_file, ca_file] = [0, 1, 2].map(|index| files[index].display());
    let (chain, key) = read_pair((&files[0], &texts[0]), (&files[1], &texts[1]))?;
    let roots = (roots_in(&texts[2]).ok())
        .with_context(|| format!("{ca_file} holds no PEM certificate"))?;
    let servers = WebPkiServerVerifier::builder_with_provider(roots.clone(), crypto()).build()?;
    let clients = Named(WebPkiClientVerifier::builder_with_provider(roots, crypto()).build()?);
    let (own, rest, now) = (&chain[0], &chain[1..], UnixTime::now());
    (servers.verify_server_cert(own, rest, &name(), &[], now))
        .and_then(|_| clients.verify_client_cert(own, rest, now))
        .with_context(|| {
            format!(
                "{cert_file} must be signed by {ca_file}, for the DNS name {PEER_NAME}, \
                 with server and client usage"
            )
        })?;
    let mismatch = || format!("cannot use {key_file} with {cert_file}");
    let server = ServerConfig::builder_with_provider(crypto())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(Arc::new(clients))
        .with_single_cert(chain.clone(), key.clone_key())
        .with_context(mismatch)?;
    let client = ClientConfig::builder_with_provider(crypto())
        .with_protocol_versions(&[&TLS13])?
        .with_webpki_verifier(servers)
        .with_client_auth_cert(chain, key)
        .with_context(mismatch)?;
    Ok((server, client))
}

fn pool(tls: ClientConfig) -> Client {
    let mut tcp = porthole_cluster::tcp(CONNECT_WAIT, KEEP_ALIVE);
    tcp.set_keepalive_interval(Some(KEEP_ALIVE));
    tcp.set_keepalive_retries(Some(2));
    porthole_cluster::pool(tls, Some(name()), tcp, IDLE)
}

fn name() -> ServerName<'static> {
    PEER_NAME.try_into().expect("it is a DNS name")
}

/// Asks a client for the name too, since the authority may sign for others.
#[derive(Debug)]
struct Named(Arc<dyn ClientCertVerifier>);

impl ClientCertVerifier for Named {
    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, &name())?;
        self.0.verify_client_cert(certificate, chain, now)
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.0.root_hint_subjects()
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
