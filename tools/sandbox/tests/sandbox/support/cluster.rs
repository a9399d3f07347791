//! A cluster, reached by kubeconfig.

use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::http::Uri;

use super::{KUBECTL, PATIENCE, Socket, V5, wait_for};

/// kubectl acts as the administrator; sockets act as `test-sa`.
pub struct Cluster {
    kubeconfig: PathBuf,
    server: String,
    tls: Arc<ClientConfig>,
    token: String,
}

impl Cluster {
    pub fn new(kubeconfig: PathBuf) -> Self {
        let run = |arguments: &[&str]| succeed(kubectl(&kubeconfig, arguments).output().unwrap());
        let view: Value =
            serde_json::from_str(&run(&["config", "view", "--minify", "--flatten", "-ojson"]))
                .unwrap();
        let cluster = &view["clusters"][0]["cluster"];
        let authority = STANDARD
            .decode(cluster["certificate-authority-data"].as_str().unwrap())
            .unwrap();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(&authority).map(Result::unwrap),
        );
        #[allow(deprecated, reason = "a test needs no post-quantum key exchange")]
        let tls =
            ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots)
                .with_no_client_auth();
        Self {
            server: cluster["server"].as_str().unwrap().to_owned(),
            tls: Arc::new(tls),
            token: run(&["create", "token", "test-sa"]).trim().to_owned(),
            kubeconfig,
        }
    }

    /// A kubectl command in `test-ns`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        kubectl(&self.kubeconfig, arguments)
    }

    /// The output of a kubectl command that must succeed.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        succeed(self.command(arguments).output().unwrap())
    }

    /// The message of a kubectl command that must fail.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(!output.status.success(), "kubectl {arguments:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Creates a pod whose name starts with `prefix`, and gives the name.
    pub fn create_pod(&self, prefix: &str, mut spec: Value) -> String {
        spec["terminationGracePeriodSeconds"] = json!(1);
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": format!("{prefix}-")}, "spec": spec});
        let mut create = self.command(&[
            "create",
            "-f-",
            "--validate=false",
            "-ojsonpath={.metadata.name}",
        ]);
        let mut child = create
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(pod.to_string().as_bytes())
            .unwrap();
        succeed(child.wait_with_output().unwrap())
    }

    /// Creates a pod whose one container, `main`, runs `script`, and waits until it has started.
    pub fn run_pod(&self, prefix: &str, script: &str) -> String {
        let container = json!({"name": "main", "image": "localhost/busybox:1", "command": ["sh", "-c", script]});
        let name = self.create_pod(prefix, json!({"containers": [container]}));
        self.await_pod(&name, "/phase", json!("Running"));
        name
    }

    /// The pod's status, once the field at `pointer` in it has `value`.
    #[track_caller]
    pub fn await_pod(&self, name: &str, pointer: &str, value: Value) -> Value {
        wait_for(&format!("{pointer} of {name} to be {value}"), || {
            let path = format!("/api/v1/namespaces/test-ns/pods/{name}");
            let mut pod: Value =
                serde_json::from_str(&self.kubectl(&["get", "--raw", &path])).unwrap();
            (pod["status"].pointer(pointer) == Some(&value)).then(|| pod["status"].take())
        })
    }

    /// Opens an exec as a browser does. A failed handshake gives its status and body.
    pub fn try_exec(
        &self,
        protocol: &str,
        pod: &str,
        command: &[&str],
        streams: &str,
    ) -> Result<Socket, (u16, String)> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(command.iter().map(|word| ("command", word)))
            .finish();
        let base = self.server.replacen("https", "wss", 1);
        let uri: Uri =
            format!("{base}/api/v1/namespaces/test-ns/pods/{pod}/exec?{query}&{streams}")
                .parse()
                .unwrap();
        let host = uri.host().unwrap().to_owned();
        let socket = TcpStream::connect((host.as_str(), uri.port_u16().unwrap_or(443))).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        let tls =
            ClientConnection::new(self.tls.clone(), ServerName::try_from(host).unwrap()).unwrap();
        let bearer = format!(
            "base64url.bearer.authorization.k8s.io.{}",
            URL_SAFE_NO_PAD.encode(&self.token)
        );
        let request = ClientRequestBuilder::new(uri)
            .with_sub_protocol(protocol)
            .with_sub_protocol(bearer);
        Socket::open(request, StreamOwned::new(tls, socket))
    }

    /// Starts `command` on pipes.
    #[track_caller]
    pub fn exec(&self, protocol: &str, pod: &str, command: &[&str]) -> Socket {
        self.try_exec(protocol, pod, command, "stdin=true&stdout=true&stderr=true")
            .unwrap()
    }

    /// Starts `command` on a terminal of 100 columns and 30 rows.
    #[track_caller]
    pub fn terminal(&self, protocol: &str, pod: &str, command: &[&str]) -> Socket {
        let mut socket = self
            .try_exec(protocol, pod, command, "stdin=true&stdout=true&tty=true")
            .unwrap();
        socket.resize(100, 30);
        socket
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, pod: &str, script: &str) -> String {
        let ending = self.exec(V5, pod, &["sh", "-c", script]).finish();
        assert_eq!(ending.exit_code(), Some(0), "{ending:?}");
        ending.stdout
    }
}

fn kubectl(kubeconfig: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(&*KUBECTL);
    command
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .args(["--namespace=test-ns", "--cache-dir="])
        .args(arguments);
    command
}

#[track_caller]
fn succeed(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
