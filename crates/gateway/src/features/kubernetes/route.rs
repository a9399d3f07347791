//! The list of Kubernetes routes that pass.

use http::{Method, Uri};
use percent_encoding::percent_decode_str;
use porthole_protocol::api::reason;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::is_name;

/// In each pattern, `*` is one DNS name.
const READS: [&str; 20] = [
    "version",
    "api",
    "api/v1",
    "apis",
    "apis/*",
    "apis/*/*",
    "api/v1/namespaces",
    "api/v1/namespaces/*",
    "api/v1/pods",
    "api/v1/services",
    "api/v1/namespaces/*/pods",
    "api/v1/namespaces/*/pods/*",
    "api/v1/namespaces/*/pods/*/log",
    // kubectl reads these to find the pod of `service/db` or `deployment/web`.
    "api/v1/namespaces/*/services/*",
    "apis/apps/v1/namespaces/*/deployments/*",
    "apis/apps/v1/namespaces/*/statefulsets/*",
    "apis/metrics.k8s.io/v1beta1/namespaces/*/pods/*",
    "api/v1/events",
    "api/v1/namespaces/*/events",
    "api/v1/namespaces/*/events/*",
];
const REVIEWS: [&str; 4] = [
    "apis/authentication.k8s.io/v1/selfsubjectreviews",
    "apis/authentication.k8s.io/v1beta1/selfsubjectreviews",
    "apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    "apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
];
const PORT_FORWARD: &str = "api/v1/namespaces/*/pods/*/portforward";
const STREAMS: [&str; 3] = [
    PORT_FORWARD,
    "api/v1/namespaces/*/pods/*/exec",
    "api/v1/namespaces/*/pods/*/attach",
];

/// A request that is on the list.
#[derive(Debug)]
pub struct Route {
    /// The cluster's name.
    pub cluster: String,
    /// The pattern that it matched.
    pub pattern: &'static str,
    /// The path and query to send. The path is the very one that was judged,
    /// and has no character that a later hop could read another way.
    pub upstream: String,
    /// Whether it is exec, attach or port-forward.
    pub streams: bool,
    /// The reason that came with it.
    pub reason: Option<String>,
}

impl Route {
    /// Decodes and normalises `/clusters/<name>[/reason/<text>]/…`, and looks it up.
    pub fn judge(method: &Method, uri: &Uri) -> Result<Self, Failure> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        // Before the rest is decoded, so that nothing in a reason is taken for part of the path.
        let (path, reason) = match Vec::from_iter(uri.path().split('/'))[..] {
            ["", first, cluster, reason::SEGMENT, ref tail @ ..] if tail.len() > 1 => {
                // kubectl decodes a `%2F` in its server's address, so a reason can have slashes.
                let length = (1..tail.len()).find(|at| is_kubernetes_path(&tail[*at..]));
                let (reason, rest) = tail.split_at(length.unwrap_or(1));
                let path = format!("/{first}/{cluster}/{}", rest.join("/"));
                (decode(&path), Some(decode(&reason.join("/"))))
            }
            _ => (decode(uri.path()), None),
        };
        let refuse = || {
            let mut message = format!(
                "{method} {path:?} is not among the Kubernetes routes that Porthole passes"
            );
            if reason.is_some() {
                message += "; a reason ends at a slash before api/v1, apis or openapi";
            }
            Failure::gateway(Refusal::RouteNotAllowed, message)
        };
        let mut parts = path
            .split('/')
            .filter(|part| !["", "."].contains(part))
            .skip(1);
        let cluster = parts.next().ok_or_else(refuse)?.to_owned();
        let mut segments = Vec::new();
        for part in parts {
            if part == ".." {
                segments.pop().ok_or_else(refuse)?;
            } else {
                segments.push(part);
            }
        }
        let listed: &[&'static str] = match *method {
            Method::GET => &READS,
            Method::POST => &REVIEWS,
            _ => return Err(refuse()),
        };
        let pattern = *listed
            .iter()
            .chain(&STREAMS)
            .find(|pattern| matches(pattern, &segments))
            .ok_or_else(refuse)?;
        let query = uri
            .query()
            .map(|query| format!("?{query}"))
            .unwrap_or_default();
        Ok(Self {
            cluster,
            pattern,
            upstream: format!("/{}{query}", segments.join("/")),
            streams: STREAMS.contains(&pattern),
            reason,
        })
    }

    /// Whether it is a port-forward.
    pub fn forwards(&self) -> bool {
        self.pattern == PORT_FORWARD
    }
}

/// Whether `segments` start as a path of the API server's does, listed or not.
fn is_kubernetes_path(segments: &[&str]) -> bool {
    matches!(
        segments,
        ["api" | "version"]
            | ["api" | "version", ""]
            | ["api", "v1", ..]
            | ["apis" | "openapi", ..]
    )
}

fn matches(pattern: &str, segments: &[&str]) -> bool {
    pattern.split('/').count() == segments.len()
        && pattern.split('/').zip(segments).all(|(want, got)| {
            if want == "*" {
                is_name(got)
            } else {
                want == *got
            }
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn judge(method: Method, path: &str) -> Option<String> {
        let uri = format!("/clusters/c/{path}").parse().unwrap();
        Route::judge(&method, &uri).ok().map(|route| route.upstream)
    }

    #[test]
    fn a_listed_route_goes_up_in_its_plain_form() {
        let path = "api//v1/./namespaces/%61/secrets/../pods/?limit=5&x=%2F";
        assert_eq!(
            judge(Method::GET, path).as_deref(),
            Some("/api/v1/namespaces/a/pods?limit=5&x=%2F")
        );
    }

    #[test]
    fn a_reason_is_no_part_of_the_path() {
        let uri = "/clusters/c/reason/INC-1%20..%2F%C3%A9/api/v1/pods"
            .parse()
            .unwrap();
        let route = Route::judge(&Method::GET, &uri).unwrap();
        assert_eq!(route.reason.unwrap(), "INC-1 ../é");
        assert_eq!(route.upstream, "/api/v1/pods");
    }

    #[test]
    fn a_reason_with_slashes_ends_where_the_kubernetes_path_begins() {
        let judge = |tail: &str| {
            let uri = format!("/clusters/c/reason/{tail}").parse().unwrap();
            Route::judge(&Method::GET, &uri)
        };
        for reason in ["a/b", "web/api", "api/version/../x"] {
            for path in [
                "/api",
                "/version",
                "/apis/apps/v1",
                "/api/v1/namespaces/api",
            ] {
                let route = judge(&format!("{reason}{path}")).unwrap();
                assert_eq!([route.reason.unwrap(), route.upstream], [reason, path]);
            }
        }
        for tail in [
            "a/api/v1/namespaces/a/secrets/api",
            "a/openapi/v3/apis/apps/v1",
            "slow/api/v1/orders/api/v1/pods",
        ] {
            assert!(judge(tail).unwrap_err().message().contains("at a slash"));
        }
    }

    #[test]
    fn everything_else_is_refused() {
        for path in [
            "api/v1/secrets",
            "api/v1/namespaces/a/pods/../secrets",
            "api/v1/namespaces/a/pods/%2e%2e/secrets",
            "api/v1/namespaces/a/pods/..%2Fsecrets",
            "api/v1/namespaces/a/pods/%252e%252e%252Fsecrets",
            "api/v1/namespaces/a/pods/..%5Csecrets",
            "api/v1/namespaces/a/pods/p%2Fproxy",
            "api/v1/namespaces/a/pods/p%3F",
            "api/v1/namespaces/a/pods/p%00",
            "api/v1/namespaces/a/services/s/proxy",
            "apis/apps/v1/deployments",
            "../other/api",
            "",
        ] {
            assert_eq!(judge(Method::GET, path), None, "{path}");
        }
        assert_eq!(judge(Method::POST, "api/v1/namespaces/a/pods"), None);
        assert_eq!(judge(Method::DELETE, "api/v1/namespaces/a/pods/p"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_passes_cannot_be_read_another_way(tail in r"(/|%2[Ff]|\.\.|\.|%2e|%25|%5c|;|p|log|pods){0,8}") {
            if let Some(path) = judge(Method::GET, &format!("api/v1/namespaces/a/pods/{tail}")) {
                prop_assert!(path[1..].split('/').all(is_name), "{}", path);
                prop_assert_eq!(judge(Method::GET, &path), Some(path));
            }
        }
    }
}
