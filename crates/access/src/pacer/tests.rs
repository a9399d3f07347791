//! Who gets a turn during a flood, in virtual time.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::*;
use crate::ClientAddress;

const PROXY: &str = "192.0.2.1";

fn jwt(subject: &str, signature: &str) -> String {
    let claims = format!(r#"{{"iss":"issuer","sub":"{subject}"}}"#);
    let parts = [r#"{"alg":"none"}"#, &claims, signature];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
}

/// A request from `address` that the cluster would answer with `status`.
async fn ask(pacer: &TokenPacer, address: &str, token: &str, status: u16) -> Result<(), Failure> {
    let (address, mut caller) = (
        address.parse().unwrap(),
        Caller::new(BearerToken::new(token).unwrap()),
    );
    caller.address = Some(ClientAddress {
        address,
        peer: address,
    });
    let reply = async { Ok(Response::builder().status(status).body(()).unwrap()) };
    pacer
        .run(
            &caller.token,
            Some(&caller),
            || unreachable!("it has no connection"),
            reply,
        )
        .await
        .map(drop)
}

/// Starts 1,000 bad requests, each with the address and token that `each` gives.
async fn flood(
    pacer: &Arc<TokenPacer>,
    each: impl Fn(u32) -> (String, String),
) -> JoinSet<Result<(), Failure>> {
    let mut flood = JoinSet::new();
    for (address, token) in (0..1000).map(each) {
        let pacer = pacer.clone();
        flood.spawn(async move { ask(&pacer, &address, &token, 401).await });
    }
    sleep(EACH / 2).await;
    flood
}

fn guess(number: u32) -> (String, String) {
    (PROXY.into(), format!("guess-{number}"))
}

/// How long a good token waits.
async fn delay(pacer: &TokenPacer, address: &str, token: &str) -> Duration {
    let start = Instant::now();
    ask(pacer, address, token, 200).await.unwrap();
    start.elapsed()
}

#[tokio::test(start_paused = true)]
async fn guesses_reach_the_cluster_at_its_pace_and_the_rest_are_refused() {
    let (pacer, start) = (Arc::new(TokenPacer::new(true)), Instant::now());
    let results = flood(&pacer, guess).await.join_all().await;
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
    let pacer = Arc::new(TokenPacer::new(true));
    ask(&pacer, PROXY, &jwt("ann", "first"), 200).await.unwrap();
    let _flood = flood(&pacer, guess).await;
    assert_eq!(
        delay(&pacer, PROXY, &jwt("ann", "first")).await,
        Duration::ZERO
    );
    assert!(delay(&pacer, PROXY, &jwt("ann", "renewed")).await <= 3 * EACH);
    assert!(delay(&pacer, "192.0.2.2", "new").await <= 3 * EACH);
    assert!(delay(&pacer, PROXY, &jwt("bob", "first")).await > WAIT / 2);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_bad_token_holds_up_nobody_behind_the_same_proxy() {
    let pacer = Arc::new(TokenPacer::new(true));
    for status in [200, 401] {
        ask(&pacer, PROXY, "revoked", status).await.unwrap();
    }
    let flood = flood(&pacer, |_| (PROXY.into(), "revoked".into())).await;
    assert!(delay(&pacer, PROXY, "new").await <= 3 * EACH);
    assert!(flood.join_all().await.iter().any(Result::is_err));
}

#[tokio::test(start_paused = true)]
async fn an_ipv6_network_is_one_lane() {
    let pacer = Arc::new(TokenPacer::new(true));
    let _flood = flood(&pacer, |n| (format!("2001:db8::{n:x}"), guess(n).1)).await;
    assert!(delay(&pacer, "2001:db8:0:1::1", "new").await <= 3 * EACH);
}

#[tokio::test(start_paused = true)]
async fn good_tokens_cost_nothing() {
    let pacer = TokenPacer::new(true);
    for number in 0..3 * BURST {
        assert_eq!(delay(&pacer, PROXY, &guess(number).1).await, Duration::ZERO);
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
