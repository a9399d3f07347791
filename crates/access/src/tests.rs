//! Grants, against an API server that the test plays.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::{Json, Router};
use futures_util::FutureExt;
use http::{HeaderMap, StatusCode, Uri, header};
use porthole_basics::ids::digest;
use porthole_cluster::{Cluster, Mode, Permission, Subresource, Transport};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::target::Target;
use porthole_protocol::token::BearerToken;
use serde_json::{Value, json};

use crate::{Access, Caller, Clusters, Grant, GrantEnd, Identity};

const SECRET: &str = "a-secret-of-twenty-two-bytes";

/// The tokens that are refused, and `"rights"` once those are withdrawn.
type Revoked = Arc<Mutex<HashSet<&'static str>>>;

fn access(server: String) -> Access {
    let (mut clusters, name) = (Clusters::default(), "c".to_owned());
    let entry = kube::config::Cluster {
        server: Some(server),
        ..Default::default()
    };
    clusters.add(
        ClusterInfo {
            name,
            ..Default::default()
        },
        Cluster::new("c", &entry, Mode::Passthrough),
    );
    Access::new(clusters, Duration::from_millis(10))
}

fn caller(token: &str) -> Caller {
    Caller::new(BearerToken::new(token).unwrap())
}

/// A grant that no cluster was asked about.
pub fn grant(user: &str, token: &str) -> Grant {
    let (access, key) = (access("http://127.0.0.1:1".into()), digest(user));
    access.join(
        access.clusters.get("c").unwrap(),
        Identity { name: None, key },
        [0; 32],
        &caller(token),
    )
}

/// The token `ann-1` is the user `ann`'s.
async fn answer(
    State(revoked): State<Revoked>,
    uri: Uri,
    headers: HeaderMap,
) -> (StatusCode, Json<Value>) {
    let token = &headers[header::AUTHORIZATION].to_str().unwrap()["Bearer ".len()..];
    let (revoked, username) = (revoked.lock().unwrap(), token.split('-').next());
    let allowed = !revoked.contains("rights");
    let status = match uri.path().ends_with("/exec") {
        _ if revoked.contains(token) => StatusCode::UNAUTHORIZED,
        true if allowed => StatusCode::BAD_REQUEST,
        true => StatusCode::FORBIDDEN,
        false => StatusCode::OK,
    };
    (
        status,
        Json(
            json!({"message": token, "status": {"userInfo": {"username": username}, "allowed": allowed}}),
        ),
    )
}

async fn serve() -> (Access, Revoked) {
    let (listener, revoked) = (
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
        Revoked::default(),
    );
    let access = access(format!("http://{}", listener.local_addr().unwrap()));
    let routes = Router::new().fallback(answer).with_state(revoked.clone());
    tokio::spawn(axum::serve(listener, routes).into_future());
    (access, revoked)
}

async fn owners(access: &Access, token: &str, secret: &str) -> Grant {
    access
        .owners_grant(&caller(token), "c", secret)
        .await
        .unwrap()
}

fn exec() -> Permission {
    Permission::new(
        Subresource::Exec,
        &Target {
            namespace: "n".into(),
            pod: "p".into(),
            ..Target::default()
        },
    )
}

#[tokio::test]
async fn an_owner_is_one_identity_with_one_secret() {
    let (access, _) = serve().await;
    let first = owners(&access, "ann-1", SECRET).await;
    assert_eq!(
        owners(&access, "ann-2", SECRET).await.owner(),
        first.owner()
    );
    assert_ne!(owners(&access, "bo-1", SECRET).await.owner(), first.owner());
    assert_ne!(
        owners(&access, "ann-1", &SECRET.to_uppercase())
            .await
            .owner(),
        first.owner()
    );
    assert_ne!(
        access.grant(&caller("ann-1"), "c").await.unwrap().owner(),
        first.owner()
    );
}

#[tokio::test]
async fn only_a_lasting_grant_follows_a_renewal() {
    let (access, _) = serve().await;
    let first = owners(&access, "ann-1", SECRET).await;
    let lasting = first.lasting();
    owners(&access, "ann-2", SECRET).await;
    owners(&access, "bo-1", SECRET).await;
    assert_eq!(
        [first.token().reveal(), lasting.token().reveal()],
        ["ann-1", "ann-2"]
    );
}

#[tokio::test]
async fn a_refused_token_gets_in_only_locked_and_with_the_clusters_own_refusal() {
    let (access, revoked) = serve().await;
    let first = owners(&access, "ann-long-enough", SECRET).await;
    revoked.lock().unwrap().insert("ann-long-enough");
    first.until_locked().await;
    assert_eq!(first.ended().await, GrantEnd::Locked);
    let ann = caller("ann-long-enough");
    let again = access
        .owners_grant_even_if_locked(&ann, "c", SECRET)
        .await
        .unwrap();
    assert!(again.locked_since().is_some());
    let refusal = access.owners_grant(&ann, "c", SECRET).await.err().unwrap();
    assert_eq!(
        (
            refusal.cluster_status(),
            refusal.message().contains("ann-long-enough")
        ),
        (Some(401), false)
    );
    let other_secret = access
        .owners_grant_even_if_locked(&ann, "c", &SECRET.to_uppercase())
        .await;
    assert!(other_secret.is_err());
}

#[tokio::test]
async fn a_permit_outlasts_a_refused_token_and_ends_with_the_right() {
    let (access, revoked) = serve().await;
    let lasting = owners(&access, "ann-1", SECRET).await.lasting();
    let permit = lasting.permit(exec());
    permit.check().await.unwrap();
    let waiting = tokio::spawn(async move { permit.revoked().await });
    revoked.lock().unwrap().extend(["ann-1", "rights"]);
    lasting.until(|it| it.locked_since().is_some()).await;
    assert!(!waiting.is_finished());
    owners(&access, "ann-2", SECRET).await;
    assert_eq!(waiting.await.unwrap().cluster_status(), Some(403));
}

#[tokio::test]
async fn a_permit_that_is_tied_to_a_token_ends_with_it() {
    let (access, revoked) = serve().await;
    let permit = access
        .grant(&caller("ann-1"), "c")
        .await
        .unwrap()
        .permit(exec());
    revoked.lock().unwrap().insert("ann-1");
    assert_eq!(permit.revoked().await.cluster_status(), Some(401));
}

#[tokio::test]
async fn a_sign_out_ends_the_grants_of_one_owner() {
    let (access, _) = serve().await;
    let anns = owners(&access, "ann-1", SECRET).await;
    let elsewhere = owners(&access, "ann-1", &SECRET.to_uppercase()).await;
    access.sign_out(anns.owner());
    let again = owners(&access, "ann-1", SECRET).await;
    let ends = [anns.lasting(), elsewhere, again].map(|it| it.ended().now_or_never());
    assert_eq!(ends, [Some(GrantEnd::SignedOut), None, None]);
    assert!(anns.api().identify().await.is_ok(), "it must still hang up");
}

#[tokio::test]
async fn a_token_that_another_replica_accepted_unlocks_only_that_owner() {
    let (access, _) = serve().await;
    let (ann, bo) = (
        owners(&access, "ann-1", SECRET).await.lasting(),
        owners(&access, "bo-1", SECRET).await.lasting(),
    );
    ann.lock();
    access.renew(ann.owner(), &caller("ann-1").token);
    assert!(ann.locked_since().is_some());
    access.renew(ann.owner(), &caller("ann-2").token);
    assert_eq!(
        (
            ann.locked_since(),
            ann.token().reveal(),
            bo.token().reveal()
        ),
        (None, "ann-2", "bo-1")
    );
}
