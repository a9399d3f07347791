//! Faults between the API server and the node.

use porthole_diagnosis::{Action, Code, Context, Inquiry};
use porthole_protocol::failure::Failure;

use crate::sandbox::{Sandbox, doctor, exclusive, explain, mentions};

/// A fault that is in force until this is dropped.
struct Fault<'a>(&'a Sandbox);

impl Drop for Fault<'_> {
    fn drop(&mut self) {
        self.0.fault("none");
    }
}

#[test]
fn each_fault_blames_the_node_and_not_the_token() {
    let sandbox = exclusive();
    let _fault = Fault(&sandbox);
    for (fault, code, advice) in [
        (
            "unauthorized",
            "kubelet-unauthorized",
            ["--kubelet-client-certificate", "--client-ca-file"],
        ),
        (
            "forbidden",
            "kubelet-forbidden",
            [
                "--user=kube-apiserver-kubelet-client",
                "Dangerous: nodes/proxy",
            ],
        ),
        (
            "bad-certificate",
            "kubelet-certificate",
            ["--kubelet-certificate-authority", "--tls-cert-file"],
        ),
        (
            "unreachable",
            "kubelet-unreachable",
            ["--kubelet-preferred-address-types", "--node-ip"],
        ),
        (
            "no-agent",
            "kubelet-no-agent",
            ["konnectivity", "--egress-selector-config-file"],
        ),
    ] {
        sandbox.fault(fault);
        let report = doctor(&sandbox.admin, &["test-pod"]);
        assert_eq!(
            report.results(),
            ["ok", "ok", "ok", "failed", "failed", "failed"]
        );
        for check in ["exec-header", "exec-subprotocol", "logs"] {
            let diagnosis = report.failed(check, code);
            assert_eq!(
                (&diagnosis["hop"], &diagnosis["tokenRejected"]),
                (&"kubelet".into(), &false.into())
            );
            mentions(&diagnosis["summary"], &["sandbox-node"]);
            mentions(diagnosis, &advice);
            mentions(&diagnosis["fixes"], &["tunnel and the firewall"]);
        }
        for script in [
            "kubectl logs test-pod",
            "kubectl exec test-pod -- true",
            "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl exec test-pod -- true",
        ] {
            let error = sandbox.shell(&sandbox.admin, script, "").unwrap_err();
            assert_eq!(
                explain(&["--json"], &error).json()["diagnoses"][0]["code"],
                code,
                "{error}"
            );
        }
    }
}

#[test]
fn a_kubelets_401_on_logs_needs_no_probe_to_spare_the_token() {
    let sandbox = exclusive();
    let _fault = Fault(&sandbox);
    sandbox.fault("unauthorized");
    let report = doctor(&sandbox.admin, &["test-pod"]);
    let message = &report.failed("logs", "kubelet-unauthorized")["serverSaid"];
    let body = serde_json::json!({"kind": "Status", "message": message}).to_string();
    let context = Context {
        action: Action::Logs,
        ..Context::default()
    };
    let diagnosis = Inquiry::new(Failure::Cluster { status: 401, body }, context).conclude();
    assert_eq!(
        (diagnosis.code, diagnosis.token_rejected),
        (Code::KubeletUnauthorized, false)
    );
}
