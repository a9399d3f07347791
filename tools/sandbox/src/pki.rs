//! Keys and certificates, made afresh for each run.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose,
};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use crate::folder::Folder;

/// The user as whom the API server calls the node.
pub const KUBELET_CLIENT: &str = "kube-apiserver-kubelet-client";

/// A certificate authority whose key never leaves memory.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A key, and a certificate that is good for loopback servers and for clients.
pub struct Identity {
    certificate: rcgen::Certificate,
    key: KeyPair,
}

/// One authority for each link, so that a user's certificate opens neither etcd
/// nor the node.
pub struct Pki {
    /// Signs the API server's serving certificate and its users'.
    pub cluster: Authority,
    /// Signs both ends of the link from the API server to the node.
    pub node: Authority,
    /// The bearer token of the user `admin`.
    pub admin_token: String,
}

impl Pki {
    /// Makes every credential, and writes to `pki/` those that other programs read.
    pub fn create(folder: &Folder) -> Result<Self> {
        let cluster = Authority::new("porthole-sandbox")?;
        let node = Authority::new("porthole-sandbox-node")?;
        let etcd = Authority::new("porthole-sandbox-etcd")?;
        for (file, authority) in [("ca", &cluster), ("node-ca", &node), ("etcd-ca", &etcd)] {
            folder.write(&format!("pki/{file}.crt"), &authority.pem())?;
        }
        for (file, identity) in [
            ("apiserver", cluster.issue("kube-apiserver", None)?),
            ("admin", cluster.issue("admin", Some("system:masters"))?),
            ("kubelet-client", node.issue(KUBELET_CLIENT, None)?),
            ("etcd", etcd.issue("etcd", None)?),
            (
                "etcd-client",
                etcd.issue("kube-apiserver-etcd-client", None)?,
            ),
        ] {
            folder.write(&format!("pki/{file}.crt"), &identity.certificate.pem())?;
            folder.write(&format!("pki/{file}.key"), &identity.key.serialize_pem())?;
        }
        let signer = new_key()?;
        folder.write("pki/sa.key", &signer.serialize_pem())?;
        folder.write("pki/sa.pub", &signer.public_key_pem())?;
        let admin_token = random_hex(24)?;
        folder.write(
            "pki/tokens.csv",
            &format!("{admin_token},admin,admin,system:masters\n"),
        )?;
        Ok(Self {
            cluster,
            node,
            admin_token,
        })
    }
}

impl Authority {
    /// A new self-signed authority.
    pub fn new(name: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject(name, None);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self(CertifiedIssuer::self_signed(params, new_key()?)?))
    }

    /// Issues an identity for `name`, a member of `group`.
    pub fn issue(&self, name: &str, group: Option<&str>) -> Result<Identity> {
        let mut params = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        params.distinguished_name = subject(name, group);
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        let key = new_key()?;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.0)?,
            key,
        })
    }

    /// The authority's certificate.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A trust store that holds this authority alone.
    pub fn roots(&self) -> Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        Ok(Arc::new(roots))
    }
}

impl Identity {
    /// The chain and the key, as rustls takes them.
    pub fn into_der(self) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        (vec![self.certificate.der().clone()], key.into())
    }
}

/// P-256, because a handshake on a larger curve costs an older etcd some 70 ms, and
/// the API server makes over a hundred as it starts.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

fn subject(name: &str, group: Option<&str>) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    if let Some(group) = group {
        subject.push(DnType::OrganizationName, group);
    }
    subject.push(DnType::CommonName, name);
    subject
}

/// The cryptography behind every TLS connection that this process makes or takes.
#[allow(
    deprecated,
    reason = "loopback links need no post-quantum key exchange"
)]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// `length` random bytes, in hexadecimal.
pub fn random_hex(length: usize) -> Result<String> {
    let mut bytes = vec![0; length];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(hex(&bytes))
}

/// Lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
