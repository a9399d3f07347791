//! Failures on the way to the API server, with a real nginx as the proxy.

use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;

use porthole_diagnosis::access::Identity;
use serde_json::json;

use crate::sandbox::{
    Report, Sandbox, Server, doctor, eventually, explain, mentions, shared, snippet,
};

const UPGRADE: &str = "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;";

struct Nginx {
    address: SocketAddr,
    dir: PathBuf,
    _server: Server,
}

impl Nginx {
    /// A proxy to the API server under `/k8s`, with more lines in two blocks.
    fn start(sandbox: &Sandbox, http: &str, location: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let dir = tempfile::tempdir().unwrap().keep();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"));
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{ access_log access.log; {} {http}
               server {{ listen {address}; location /k8s/ {{ proxy_pass {}/; {location} }} }} }}",
            temporary.concat(),
            sandbox.server()
        );
        std::fs::write(dir.join("nginx.conf"), config).unwrap();
        let installed = PathBuf::from("/usr/sbin/nginx").exists();
        let program = if installed {
            "/usr/sbin/nginx"
        } else {
            "nginx"
        };
        let server = Server::start(
            &[
                program,
                "-e",
                "stderr",
                "-p",
                dir.to_str().unwrap(),
                "-c",
                "nginx.conf",
            ],
            &dir,
        );
        eventually(|| {
            TcpStream::connect(address)
                .map_err(|_| std::fs::read_to_string(dir.join("output")).unwrap_or_default())
        });
        Self {
            address,
            dir,
            _server: server,
        }
    }

    fn doctor_with(&self, sandbox: &Sandbox, token: &str) -> Report {
        doctor(
            &sandbox.kubeconfig_at(
                json!({"server": format!("http://{}/k8s", self.address)}),
                json!({"token": token}),
            ),
            &["test-pod"],
        )
    }

    fn doctor(&self, sandbox: &Sandbox) -> Report {
        self.doctor_with(sandbox, &sandbox.read("tokens/admin"))
    }
}

#[test]
fn a_successful_exec_makes_no_probe() {
    let sandbox = shared();
    let nginx = Nginx::start(&sandbox, "", UPGRADE);
    assert_eq!(nginx.doctor(&sandbox).results(), ["ok"; 6]);
    let log = eventually(|| {
        let log = std::fs::read_to_string(nginx.dir.join("access.log")).unwrap();
        if log.lines().count() >= 6 {
            Ok(log)
        } else {
            Err(log)
        }
    });
    let mut asked: Vec<_> = log
        .lines()
        .map(|line| {
            line.split([' ', '?'])
                .nth(6)
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap()
        })
        .collect();
    asked.sort_unstable();
    assert_eq!(
        asked,
        [
            "exec",
            "exec",
            "log",
            "selfsubjectreviews",
            "test-pod",
            "version"
        ]
    );
    assert!(!log.contains(&sandbox.read("tokens/admin")));
}

#[test]
fn the_lines_for_a_proxy_that_drops_upgrade_work() {
    let sandbox = shared();
    let report = Nginx::start(&sandbox, "", "").doctor(&sandbox);
    let diagnosis = report.failed("exec-header", "upgrade-dropped");
    assert_eq!(diagnosis["hop"], "proxy");
    assert_eq!(
        Nginx::start(&sandbox, "", snippet(diagnosis, "nginx"))
            .doctor(&sandbox)
            .0["ok"],
        true
    );
}

#[test]
fn the_line_for_a_header_too_large_lets_the_token_through() {
    let sandbox = shared();
    let token = "a1".repeat(8000);
    let report = Nginx::start(&sandbox, "", UPGRADE).doctor_with(&sandbox, &token);
    let diagnosis = report.failed("connect", "header-too-large");
    mentions(&diagnosis["summary"], &["16000"]);
    let report =
        Nginx::start(&sandbox, snippet(diagnosis, "nginx"), UPGRADE).doctor_with(&sandbox, &token);
    report.failed("authenticate", "token-not-recognised");
}

#[test]
fn a_proxys_page_names_the_proxy() {
    let sandbox = shared();
    for (answer, check) in [
        ("return 200 '<html>Sign in</html>';", "connect"),
        ("return 302 /login;", "connect"),
        ("return 502;", "connect"),
        ("return 403;", "authenticate"),
    ] {
        let report = Nginx::start(&sandbox, "", answer).doctor(&sandbox);
        let diagnosis = report.failed(check, "proxy-answered");
        assert_eq!(
            (&diagnosis["hop"], &diagnosis["tokenRejected"]),
            (&json!("proxy"), &json!(false))
        );
    }
}

#[test]
fn a_proxy_that_loses_the_token_is_blamed_for_it() {
    let sandbox = shared();
    let stripping = Nginx::start(&sandbox, "", "proxy_set_header Authorization '';");
    let report = stripping.doctor(&sandbox);
    assert_eq!(report.failed("authenticate", "no-token")["hop"], "proxy");

    let header_only =
        format!("{UPGRADE} if ($http_authorization = '') {{ return 401 Unauthorized; }}");
    let report = Nginx::start(&sandbox, "", &header_only).doctor(&sandbox);
    report.outcome("exec-header").unwrap();
    report.failed("exec-subprotocol", "token-not-on-socket");
}

#[test]
fn a_token_that_a_server_echoes_is_not_printed() {
    let sandbox = shared();
    let echo = Nginx::start(&sandbox, "", "return 418 'teapot:$http_authorization';");
    let report = echo.doctor(&sandbox);
    let diagnosis = report.failed("connect", "unknown");
    assert_eq!(
        (&diagnosis["serverSaid"], &diagnosis["understood"]),
        (&json!("teapot:Bearer <token>"), &json!(false))
    );
}

#[test]
fn an_api_server_that_is_away_or_not_trusted() {
    let sandbox = shared();
    // Bound but not listening, so that the port is refused and stays ours.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let away = format!("https://{}", closed.local_addr().unwrap());
    for (server, authority, code) in [
        (away.as_str(), "pki/ca.crt", "api-server-unreachable"),
        (sandbox.server(), "pki/etcd-ca.crt", "untrusted-ca"),
    ] {
        let cluster = json!({"server": server, "certificate-authority": sandbox.path(authority)});
        let certificate = json!({"client-certificate": sandbox.path("pki/admin.crt"), "client-key": sandbox.path("pki/admin.key")});
        for user in [json!({"token": "some-token-1"}), certificate] {
            let kubeconfig = sandbox.kubeconfig_at(cluster.clone(), user);
            doctor(&kubeconfig, &["test-pod"]).failed("connect", code);
            let error = sandbox
                .shell(&kubeconfig, "kubectl get --raw /version", "")
                .unwrap_err();
            assert_eq!(
                explain(&["--json"], &error).json()["diagnoses"][0]["code"],
                code,
                "{error}"
            );
        }
    }
}

#[test]
fn priority_and_fairness_turns_a_user_away() {
    let sandbox = shared();
    let token = sandbox.run("kubectl create sa throttled >&2; kubectl create token throttled");
    let token = token.trim();
    let user = sandbox.kubeconfig(json!({"token": token}));
    let object = |kind: &str, spec| {
        let version = "flowcontrol.apiserver.k8s.io/v1";
        sandbox.apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": "no-seats"}, "spec": spec}).to_string());
    };
    let limited = json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    object(
        "PriorityLevelConfiguration",
        json!({"type": "Limited", "limited": limited}),
    );
    let rule = json!({
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": "test-ns", "name": "throttled"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "clusterScope": true}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    });
    object(
        "FlowSchema",
        json!({"priorityLevelConfiguration": {"name": "no-seats"}, "matchingPrecedence": 50, "rules": [rule]}),
    );
    // The level still serves one request at a time. An unfinished upload takes that seat.
    let nginx = Nginx::start(&sandbox, "", "proxy_request_buffering off;");
    let diagnosis = eventually(|| {
        let mut upload = TcpStream::connect(nginx.address).unwrap();
        let head = format!(
            "POST /k8s{} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: 100\r\n\r\n{{",
            Identity::PATH
        );
        upload.write_all(head.as_bytes()).unwrap();
        doctor(&user, &["test-pod"]).fails("connect", "too-many-requests")
    });
    mentions(&diagnosis["serverSaid"], &["Too many requests"]);
}
