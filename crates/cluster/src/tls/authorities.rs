//! Judging a server's certificate as Go does, and so kubectl.
//!
//! webpki judges first, by the web's rules. Go also takes a server whose own
//! certificate is among the authorities or is marked as one, a usage of "any",
//! critical policies, and a wildcard before a single label.

use std::sync::Arc;

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, IpAddr, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};

use super::algorithms::ALGORITHMS;
use super::x509::{Certificate, DNS_NAME, IP_ADDRESS};

/// The most signatures that are checked for one server, as in Go.
const MAX_SIGNATURES: u32 = 100;

/// The certificates that are trusted.
#[derive(Debug)]
pub struct Authorities {
    /// Those that webpki can read.
    pub store: Arc<RootCertStore>,
    all: Vec<CertificateDer<'static>>,
}

impl Authorities {
    /// `None` if none of `all` can be read.
    pub fn new(all: Vec<CertificateDer<'static>>) -> Option<Arc<Self>> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(all.iter().cloned());
        let store = Arc::new(store);
        (!store.is_empty()).then(|| Arc::new(Self { store, all }))
    }

    /// Fails unless they vouch for `server` under `name`.
    pub fn verify(
        &self,
        server: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<(), Error> {
        let by_the_web = ParsedCertificate::try_from(server).and_then(|server| {
            let (store, algorithms) = (&self.store, ALGORITHMS.all);
            verify_server_cert_signed_by_trust_anchor(&server, store, chain, now, algorithms)?;
            rustls::client::verify_server_name(&server, name)
        });
        by_the_web.or_else(
            |error| match (self.as_go(server, chain, name, now), error) {
                // These are webpki's own rules, and so not the reason.
                (Err(reason), Error::InvalidCertificate(CertificateError::Other(_))) => {
                    Err(reason.into())
                }
                (verdict, error) => verdict.map_err(|_| error),
            },
        )
    }

    fn as_go(
        &self,
        server: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let server = Certificate::read(server).ok_or(CertificateError::BadEncoding)?;
        let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
        check_alone(&server, now)?;
        if !server.names.iter().any(|&own| is_name_of(own, name)) {
            return Err(CertificateError::NotValidForName);
        }
        let (roots, between) = (usable(&self.all, now), usable(chain, now));
        let is_trusted = roots.iter().any(|root| root.der == server.der)
            || leads_to_root(&server, 0, [&roots, &between], &mut { MAX_SIGNATURES });
        (is_trusted.then_some(())).ok_or(CertificateError::UnknownIssuer)
    }
}

fn usable<'a>(all: &'a [CertificateDer], now: i64) -> Vec<Certificate<'a>> {
    let read = all.iter().filter_map(|der| Certificate::read(der));
    read.filter(|it| check_alone(it, now).is_ok()).collect()
}

/// What every certificate of a chain must pass.
fn check_alone(certificate: &Certificate, now: i64) -> Result<(), CertificateError> {
    Err(match certificate.validity {
        [first, _] if now < first => CertificateError::NotValidYet,
        [_, last] if now > last => CertificateError::Expired,
        _ if certificate.has_unread_rules => CertificateError::UnhandledCriticalExtension,
        _ if certificate.is_not_for_servers => CertificateError::InvalidPurpose,
        _ => return Ok(()),
    })
}

/// Whether a root has signed `child`, through any of the others. `depth`
/// authorities already stand between the server and the signer of `child`.
fn leads_to_root(
    child: &Certificate,
    depth: u8,
    [roots, between]: [&[Certificate]; 2],
    signatures_left: &mut u32,
) -> bool {
    let parents = (roots.iter().map(|it| (it, true))).chain(between.iter().map(|it| (it, false)));
    for (parent, is_root) in parents {
        // Version 1 has no way to say that it is an authority.
        let may_sign = (parent.is_authority || (is_root && !parent.has_version))
            && !parent.signs_no_certificates
            && parent.path_length.is_none_or(|most| depth <= most);
        if !may_sign || parent.subject != child.issuer || parent.der == child.der {
            continue;
        }
        let Some(left) = signatures_left.checked_sub(1) else {
            return false;
        };
        *signatures_left = left;
        if has_signed(parent, child)
            && (is_root || leads_to_root(parent, depth + 1, [roots, between], signatures_left))
        {
            return true;
        }
    }
    false
}

fn has_signed(parent: &Certificate, child: &Certificate) -> bool {
    ALGORITHMS.all.iter().any(|it| {
        *it.signature_alg_id() == *child.signature_algorithm
            && *it.public_key_alg_id() == *parent.key_algorithm
            && (it.verify_signature(parent.key, child.signed, child.signature)).is_ok()
    })
}

fn is_name_of(own: (u8, &[u8]), wanted: &ServerName) -> bool {
    match (own, wanted) {
        ((IP_ADDRESS, own), ServerName::IpAddress(IpAddr::V4(wanted))) => own == wanted.as_ref(),
        ((IP_ADDRESS, own), ServerName::IpAddress(IpAddr::V6(wanted))) => own == wanted.as_ref(),
        ((DNS_NAME, own), ServerName::DnsName(wanted)) => {
            let wanted = wanted.as_ref().trim_end_matches('.');
            let (own, wanted) = match (own.strip_prefix(b"*."), wanted.split_once('.')) {
                (Some(own), Some((_, wanted))) => (own, wanted),
                _ => (own, wanted),
            };
            own.eq_ignore_ascii_case(wanted.as_bytes())
        }
        _ => false,
    }
}
