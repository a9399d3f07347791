//! Certificates as openssl makes them. `clusters-tls.spec.ts` gives kubectl the same kinds.

use std::process::Command;
use std::time::Duration;

use super::*;

const NAMED: &str = "subjectAltName=DNS:api.test,IP:127.0.0.1";
const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";

struct Pki(tempfile::TempDir);

impl Pki {
    fn new() -> Self {
        let pki = Self(tempfile::tempdir().unwrap());
        pki.make("root", "root", &[AUTHORITY]);
        pki
    }

    fn make(&self, name: &str, signer: &str, extensions: &[&str]) {
        self.make_on("P-256", name, signer, extensions);
    }

    /// With no extensions, it has version 1.
    fn make_on(&self, curve: &str, name: &str, signer: &str, extensions: &[&str]) {
        std::fs::write(self.0.path().join("ext"), extensions.join("\n")).unwrap();
        let signer = match signer == name {
            true => format!("-signkey {name}.key"),
            false => format!("-CA {signer}.crt -CAkey {signer}.key"),
        };
        let extend = if extensions.is_empty() {
            ""
        } else {
            "-extfile ext"
        };
        for line in [
            format!(
                "req -new -newkey ec -pkeyopt ec_paramgen_curve:{curve} -nodes -keyout {name}.key -subj /CN={name} -out csr"
            ),
            format!("x509 -req -in csr -days 1 -set_serial 7 {signer} {extend} -out {name}.crt"),
        ] {
            let mut openssl = Command::new("openssl");
            let done = openssl
                .current_dir(&self.0)
                .args(line.split_whitespace())
                .output()
                .unwrap();
            assert!(done.status.success(), "{done:?}");
        }
    }

    fn read<T: PemObject>(&self, file: &str) -> T {
        T::from_pem_file(self.0.path().join(file)).unwrap()
    }

    fn chain(&self, names: &[&str]) -> Vec<CertificateDer<'static>> {
        Vec::from_iter(names.iter().map(|name| self.read(&format!("{name}.crt"))))
    }

    fn trusts_in(&self, days: u64, root: &str, chain: &[&str], host: &str) -> bool {
        let (authorities, chain) = (
            Authorities::new(self.chain(&[root])).unwrap(),
            self.chain(chain),
        );
        let now = UnixTime::since_unix_epoch(Duration::from_secs(
            UnixTime::now().as_secs() + days * 86_400,
        ));
        (authorities.verify(&chain[0], &chain[1..], &host.try_into().unwrap(), now)).is_ok()
    }

    fn trusts(&self, root: &str, chain: &[&str]) -> bool {
        self.trusts_in(0, root, chain, "api.test")
    }
}

#[test]
fn a_server_may_be_its_own_authority_but_only_in_its_name_and_time() {
    let pki = Pki::new();
    pki.make("own", "own", &[NAMED, AUTHORITY]);
    assert!(pki.trusts("own", &["own"]) && pki.trusts_in(0, "own", &["own"], "127.0.0.1"));
    assert!(!pki.trusts("root", &["own"]) && !pki.trusts("root", &["own", "own"]));
    assert!(!pki.trusts_in(0, "own", &["own"], "other.test"));
    assert!(!pki.trusts_in(0, "own", &["own"], "127.0.0.2"));
    assert!(!pki.trusts_in(2, "own", &["own"], "api.test"));
    pki.make("pinned", "root", &[NAMED]);
    assert!(pki.trusts("pinned", &["pinned"]));
}

#[test]
fn what_go_takes_of_a_server_is_taken_and_no_more() {
    let pki = Pki::new();
    for (extensions, is_good) in [
        (&[NAMED, AUTHORITY][..], true),
        (&[NAMED, "extendedKeyUsage=anyExtendedKeyUsage"], true),
        (&[NAMED, "certificatePolicies=critical,1.2.3"], true),
        (&["subjectAltName=DNS:*.TEST"], true),
        (&["subjectAltName=DNS:*.api.test,DNS:*"], false),
        (&[NAMED, "extendedKeyUsage=clientAuth"], false),
        (&[NAMED, "1.2.3=critical,DER:0500"], false),
        (&[], false),
    ] {
        pki.make("api.test", "root", extensions);
        assert_eq!(pki.trusts("root", &["api.test"]), is_good, "{extensions:?}");
    }
}

#[test]
fn only_an_authority_vouches_and_only_within_its_limits() {
    let pki = Pki::new();
    for (extensions, is_good) in [
        (&[AUTHORITY][..], true),
        (&[], false),
        (&["basicConstraints=CA:FALSE"], false),
        (&[AUTHORITY, "keyUsage=digitalSignature"], false),
        (&[AUTHORITY, "extendedKeyUsage=clientAuth"], false),
        (
            &[AUTHORITY, "nameConstraints=permitted;DNS:other.test"],
            false,
        ),
    ] {
        pki.make("middle", "root", extensions);
        pki.make("server", "middle", &[NAMED, AUTHORITY]);
        assert_eq!(
            pki.trusts("root", &["server", "middle"]),
            is_good,
            "{extensions:?}"
        );
    }
    pki.make("short", "short", &["basicConstraints=CA:TRUE,pathlen:0"]);
    pki.make("middle", "short", &[AUTHORITY]);
    pki.make("server", "middle", &[NAMED, AUTHORITY]);
    assert!(!pki.trusts("short", &["server", "middle"]) && pki.trusts("middle", &["server"]));
    // The same name, and another key.
    pki.make("middle", "middle", &[AUTHORITY]);
    assert!(!pki.trusts("middle", &["server"]));
}

#[test]
fn a_client_may_have_version_1_and_any_curve_of_gos_but_needs_its_own_key() {
    let pki = Pki::new();
    for curve in ["P-256", "P-384", "P-521"] {
        pki.make_on(curve, "authority", "authority", &[AUTHORITY]);
        pki.make("server", "authority", &[NAMED]);
        assert!(pki.trusts("authority", &["server"]), "{curve}");
        pki.make_on(curve, "client", "root", &[]);
        let present = |key| {
            let trust = builder()
                .unwrap()
                .with_root_certificates(RootCertStore::empty());
            presenting(trust, pki.chain(&["client"]), pki.read(key)).is_ok()
        };
        assert!(
            present("client.key") && !present("authority.key"),
            "{curve}"
        );
    }
}

#[test]
fn no_damaged_certificate_is_trusted() {
    let pki = Pki::new();
    pki.make("server", "root", &[NAMED, AUTHORITY]);
    let (authorities, good) = (
        Authorities::new(pki.chain(&["root"])).unwrap(),
        pki.chain(&["server"]).remove(0),
    );
    let (name, now) = ("api.test".try_into().unwrap(), UnixTime::now());
    for at in 0..good.len() {
        let mut changed = good.to_vec();
        changed[at] ^= 1 << (at % 8);
        for damaged in [&changed, &good[..at]] {
            assert!(
                authorities
                    .verify(&damaged.into(), &[], &name, now)
                    .is_err(),
                "{at}"
            );
        }
    }
}
