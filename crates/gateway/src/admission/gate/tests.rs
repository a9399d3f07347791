//! Who gets a turn during a flood, in virtual time.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_protocol::token::BearerToken;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::*;
use crate::admission::{Lobby, Settings};

const PROXY: &str = "192.0.2.1";

fn jwt(subject: &str, signature: &str) -> String {
    let claims = format!(r#"{{"iss":"issuer","sub":"{subject}"}}"#);
    let parts = [r#"{"alg":"none"}"#, &claims, signature];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
}

/// A request from `address` that the cluster would answer with `status`.
async fn ask(gate: &Gate, address: &str, token: &str, status: u16) -> Result<(), Failure> {
    let lobby = Lobby::new(Settings {
        max_connections: 1,
        max_connections_per_user: 1,
    });
    let visit = lobby.enter();
    visit.begin(address.parse().ok());
    let caller = Caller::new(BearerToken::new(token).unwrap());
    let reply = async { Ok(Response::builder().status(status).body(()).unwrap()) };
    let passing = visit.attend(gate.pass(&caller, reply));
    passing.await.unwrap().map(drop)
}

/// Starts 1,000 bad requests, each with the address and token that `each` gives.
async fn flood(
    gate: &Arc<Gate>,
    each: impl Fn(u32) -> (String, String),
) -> JoinSet<Result<(), Failure>> {
    let mut flood = JoinSet::new();
    for (address, token) in (0..1000).map(each) {
        let gate = gate.clone();
        flood.spawn(async move { ask(&gate, &address, &token, 401).await });
    }
    sleep(EACH / 2).await;
    flood
}

fn guess(number: u32) -> (String, String) {
    (PROXY.into(), format!("guess-{number}"))
}

/// How long a good token waits.
async fn delay(gate: &Gate, address: &str, token: &str) -> Duration {
    let start = Instant::now();
    ask(gate, address, token, 200).await.unwrap();
    start.elapsed()
}

#[tokio::test(start_paused = true)]
async fn guesses_reach_the_cluster_at_its_pace_and_the_rest_are_refused() {
    let (gate, start) = (Arc::new(Gate::new(true)), Instant::now());
    let results = flood(&gate, guess).await.join_all().await;
    let (sent, refused): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert!((340..=351).contains(&sent.len()), "{}", sent.len());
    assert!(refused.iter().all(|result| matches!(
        result,
        Err(Failure::Gateway {
            code: Refusal::SignInBusy,
            ..
        })
    )));
    assert_eq!(start.elapsed().as_secs(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_guesses_holds_up_neither_users_nor_other_addresses() {
    let gate = Arc::new(Gate::new(true));
    ask(&gate, PROXY, &jwt("ann", "first"), 200).await.unwrap();
    let _flood = flood(&gate, guess).await;
    assert_eq!(
        delay(&gate, PROXY, &jwt("ann", "first")).await,
        Duration::ZERO
    );
    assert!(delay(&gate, PROXY, &jwt("ann", "renewed")).await <= 3 * EACH);
    assert!(delay(&gate, "192.0.2.2", "new").await <= 3 * EACH);
    assert!(delay(&gate, PROXY, &jwt("bob", "first")).await > WAIT / 2);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_bad_token_holds_up_nobody_behind_the_same_proxy() {
    let gate = Arc::new(Gate::new(true));
    for status in [200, 401] {
        ask(&gate, PROXY, "revoked", status).await.unwrap();
    }
    let flood = flood(&gate, |_| (PROXY.into(), "revoked".into())).await;
    assert!(delay(&gate, PROXY, "new").await <= 3 * EACH);
    assert!(flood.join_all().await.iter().any(Result::is_err));
}

#[tokio::test(start_paused = true)]
async fn an_ipv6_network_is_one_lane() {
    let gate = Arc::new(Gate::new(true));
    let _flood = flood(&gate, |n| (format!("2001:db8::{n:x}"), guess(n).1)).await;
    assert!(delay(&gate, "2001:db8:0:1::1", "new").await <= 3 * EACH);
}

#[tokio::test(start_paused = true)]
async fn good_tokens_cost_nothing() {
    let gate = Gate::new(true);
    for number in 0..3 * BURST {
        assert_eq!(delay(&gate, PROXY, &guess(number).1).await, Duration::ZERO);
    }
}

#[test]
fn memory_is_bounded_and_keeps_what_is_used() {
    let mut recent = Recent::default();
    recent.insert(digest("used"));
    recent.insert(digest("unused"));
    for number in 0..3 * REMEMBERED {
        recent.insert(digest(number.to_be_bytes()));
        assert!(recent.touch(digest("used")));
    }
    assert!(!recent.has(&digest("unused")));
    assert!(recent.newer.len() + recent.older.len() <= 2 * REMEMBERED);
}
