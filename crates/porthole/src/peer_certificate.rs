//! `porthole peer-certificate`: the chart's Job, which makes the replicas' certificate.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use porthole_basics::text::read_text;
use porthole_cluster::{Authenticated, Endpoint, Transport};
use porthole_gateway::PEER_NAME;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::encode;
use porthole_protocol::token::BearerToken;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::clusters::Found;
use crate::config::SERVICE_ACCOUNT;
use crate::config::values::namespace;
use crate::text::print;

/// The keys of the Secret, in the order that [`make`] gives their values.
const KEYS: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];

/// The flags of `porthole peer-certificate`.
#[derive(clap::Args)]
pub struct Args {
    /// The Secret to fill. It must exist, and this pod's account needs get and patch on it.
    #[arg(long, value_name = "NAME")]
    secret: String,
    /// The Secret's namespace.
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    namespace: String,
    /// The folder with the cluster's ca.crt and this pod's token.
    #[arg(long, value_name = "FOLDER", default_value = SERVICE_ACCOUNT)]
    service_account_dir: PathBuf,
}

#[derive(Deserialize)]
struct Secret {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

/// Fills the Secret if it is empty. It never replaces a key, which running replicas may rely on.
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (folder, name) = (&args.service_account_dir, &args.secret);
    let found = Found::of_pod(folder)
        .context("this command runs in a pod, and KUBERNETES_SERVICE_HOST is not set")?;
    let token = BearerToken::new(read_text(&folder.join("token"))?.trim())?;
    let account = Authenticated::bearing(&Endpoint::new(&found.cluster)?, &token);
    let (namespace, segment) = (&args.namespace, encode(name));
    let path = format!("/api/v1/namespaces/{namespace}/secrets/{segment}");
    let cannot = |verb: &str, failure: Failure| match failure {
        // The body of a success would be the Secret itself.
        Failure::Cluster { status: 200, .. } => anyhow!("the reply for {name} is not a Secret"),
        _ => anyhow!("cannot {verb} the Secret {name}: {}", failure.message()),
    };

    let secret = account.api().get::<Secret>(&path).await;
    let secret = secret.map_err(|failure| cannot("read", failure))?;
    let missing = KEYS.iter().filter(|key| !secret.data.contains_key(**key));
    let missing: Vec<_> = missing.copied().collect();
    if missing.is_empty() {
        print(&format!("The Secret {name} has a certificate already.\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        missing == KEYS,
        "the Secret {name} has only part of a certificate: it lacks {}",
        missing.join(" and ")
    );
    let values = make()?.map(|pem| BASE64_STANDARD.encode(pem));
    // With the version, the API server refuses the second of two that write at once.
    let patch = json!({
        "metadata": {"resourceVersion": secret.metadata.resource_version},
        "data": KEYS.into_iter().zip(values).collect::<BTreeMap<_, _>>(),
    });
    let written = account.api().write(Method::PATCH, &path, patch.to_string());
    written.await.map_err(|failure| cannot("fill", failure))?;
    print(&format!("Put a new certificate in the Secret {name}.\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// A certificate that does not expire, its key, and its authority, whose own key is not kept.
fn make() -> Result<[String; 3], rcgen::Error> {
    let mut authority = CertificateParams::default();
    (authority.distinguished_name).push(DnType::CommonName, format!("{PEER_NAME}-ca"));
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let mut peer = CertificateParams::new([PEER_NAME.to_owned()])?;
    peer.distinguished_name.push(DnType::CommonName, PEER_NAME);
    peer.extended_key_usages = vec![ServerAuth, ClientAuth];
    let key = KeyPair::generate()?;
    let certificate = peer.signed_by(&key, &authority)?;
    Ok([certificate.pem(), key.serialize_pem(), authority.pem()])
}
