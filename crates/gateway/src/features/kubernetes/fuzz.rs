//! Fuzzing the list of routes.

use http::{Method, Uri};
use porthole_fuzz::run;
use porthole_protocol::target::is_name;

use super::route::Route;

#[test]
fn fuzz_a_route_that_passes_has_one_reading_and_is_a_pods() {
    let samples = [
        "/clusters/c/api/v1/namespaces/a/pods/p/exec?command=sh",
        "/clusters/c/api/v1/namespaces/a/secrets/s/../../pods/p/log",
        "/clusters/c/api/v1/namespaces/a/pods/p/proxy/..",
        "/clusters/c/reason/why/api/v1/namespaces/a/pods/p/portforward",
        "/clusters/c/apis/apps/v1/./deployments/%2e%2e",
    ];
    let words = [
        "/", "/..", "%2f", "%2e", "%25", "%3f", "%00", ";", "?", "#", "/proxy",
    ];
    run(5000, |fuzzer| {
        let method = fuzzer.pick(&[Method::GET, Method::POST]).clone();
        let judge = |text: &str| Route::judge(&method, &text.parse::<Uri>().ok()?).ok();
        let Some(route) = judge(&fuzzer.text(&samples, &words)) else {
            return;
        };
        let path = route.upstream.split('?').next().unwrap();
        let parts: Vec<_> = path[1..].split('/').collect();
        assert!(parts.iter().all(|part| is_name(part)), "{path}");
        assert!(match parts[..] {
            ["api", _, _, _, "pods", _, way] => {
                ["log", "exec", "attach", "portforward"].contains(&way)
            }
            ["api", _, _, _, kind] | ["api", _, _, _, kind, _] => {
                ["pods", "events", "services"].contains(&kind)
            }
            ["apis", "apps", _, _, _, kind, _] => ["deployments", "statefulsets"].contains(&kind),
            _ => parts.len() <= 4,
        });
        let again = judge(&format!("/clusters/c{}", route.upstream)).unwrap();
        assert_eq!(again.upstream, route.upstream);
    });
}
