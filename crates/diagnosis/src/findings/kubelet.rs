//! Failures between the API server and a node. The user's token has passed.

use porthole_protocol::paste::shell_quote;

use crate::code::Code;
use crate::denial::Denial;
use crate::diagnosis::Diagnosis;
use crate::evidence::Evidence;
use crate::fix::Fix;
use crate::grant::MissingRights;
use crate::text::{between, has_any, quoted};

pub(super) fn of_words(evidence: &Evidence, text: &str) -> Option<Diagnosis> {
    let has = |phrases: &[&str]| has_any(text, phrases);
    if has(&["No agent available"]) {
        return Some(no_agent(&Node::of(evidence, text)));
    }
    if has(&["resource=nodes, subresource"])
        && let Some(user) = between(text, "Forbidden (user=", ", verb=")
    {
        return Some(forbidden(&Node::of(evidence, text), user));
    }
    if has(&[
        "upgrade connection: Unauthorized",
        "provide credentials ( pods/log",
    ]) {
        return Some(unauthorized(evidence));
    }
    let to_node = has(&["error dialing backend", "/containerLogs/"])
        || (has(&["error sending request"]) && has(&["/exec/", "/attach/", "/portForward/"]));
    if to_node
        && has(&[
            "remote error: tls: bad certificate",
            "tls: unknown certificate authority",
            "tls: certificate required",
        ])
    {
        Some(unauthorized(evidence))
    } else if to_node && has(&["x509:", "tls:"]) {
        Some(certificate(&Node::of(evidence, text), text))
    } else if has(&["no preferred addresses found"])
        || (to_node
            && has(&[
                "dial",
                "EOF",
                "timeout",
                "reset by peer",
                "deadline exceeded",
                "broken pipe",
            ]))
    {
        Some(unreachable(&Node::of(evidence, text)))
    } else {
        None
    }
}

/// The pod's node, as far as it is known.
struct Node {
    /// "the kubelet on node "a"", or the nearest to it.
    kubelet: String,
    /// The name as a shell word, or a placeholder.
    argument: String,
}

impl Node {
    fn of(evidence: &Evidence, text: &str) -> Self {
        let pod = evidence.pod().unwrap_or_default();
        let name = pod.spec.node_name.as_deref();
        let address = between(text, "dial tcp ", ": ").or_else(|| between(text, "\"https://", "/"));
        Self {
            kubelet: match (name, address) {
                (Some(name), _) => format!("the kubelet on node {}", quoted(name)),
                (None, Some(address)) => format!("the kubelet at {}", quoted(address)),
                (None, None) => "the kubelet on the pod's node".to_owned(),
            },
            argument: shell_quote(name.unwrap_or("NODE")),
        }
    }

    fn managed(&self) -> Fix {
        Fix::new("On a managed cluster, check the tunnel and the firewall").text(&format!(
            "You cannot set the API server's flags there. The control plane must reach {}, by default \
             on TCP 10250, directly or through the konnectivity agents in kube-system. If only this \
             node fails, replace it.",
            self.kubelet
        ))
    }
}

pub(super) fn unauthorized(evidence: &Evidence) -> Diagnosis {
    let node = Node::of(evidence, "");
    let summary = format!(
        "Your credential is fine, but {} does not accept the API server's.",
        node.kubelet
    );
    Diagnosis::new(Code::KubeletUnauthorized, &summary)
        .causes(&[
            "The API server has no client certificate for kubelets, or it has expired.",
            "The kubelet trusts another CA than the one that signed it.",
        ])
        .fix(client_certificate(&node))
        .fix(node.managed())
}

fn client_certificate(node: &Node) -> Fix {
    Fix::new("Give the API server a certificate that the kubelet trusts").text(&format!(
        "Set --kubelet-client-certificate and --kubelet-client-key on kube-apiserver. Then give {} \
         the CA that signed it, with --client-ca-file (authentication.x509.clientCAFile in its \
         configuration file).",
        node.kubelet
    ))
}

fn forbidden(node: &Node, user: &str) -> Diagnosis {
    let summary = format!(
        "Your rights are fine, but {} denies nodes/proxy to the API server's own user, {}.",
        node.kubelet,
        quoted(user)
    );
    // Logs and WebSockets reach a kubelet as get, and SPDY as create.
    let needs = ["get", "create"].map(|verb| Denial {
        user: user.to_owned(),
        verb: verb.to_owned(),
        resource: "nodes/proxy".to_owned(),
        ..Denial::default()
    });
    let diagnosis =
        Diagnosis::new(Code::KubeletForbidden, &summary).granting(MissingRights::of(needs));
    let fix = if diagnosis.grant.is_some() {
        Fix::new("First check that this user is the API server").text(
            "It should be the subject of kube-apiserver's --kubelet-client-certificate. A kubelet \
             with --authorization-mode=Webhook asks RBAC about it.",
        )
    } else {
        client_certificate(node)
    };
    diagnosis.fix(fix).fix(node.managed())
}

fn certificate(node: &Node, text: &str) -> Diagnosis {
    let summary = format!(
        "The API server cannot verify the serving certificate of {}.",
        node.kubelet
    );
    let diagnosis = Diagnosis::new(Code::KubeletCertificate, &summary);
    let approve = Fix::new("Approve the node's request for a serving certificate")
        .text("A kubelet with serverTLSBootstrap has none until that is done.")
        .shell("kubectl get csr --field-selector spec.signerName=kubernetes.io/kubelet-serving");
    let reissue = Fix::new("Give the kubelet a certificate that the API server trusts").text(
        "The kubelet's --tls-cert-file must be in date, be signed by the CA in kube-apiserver's \
         --kubelet-certificate-authority, and name the address that \
         --kubelet-preferred-address-types picks.",
    );
    let diagnosis = if text.contains("tls: internal error") {
        diagnosis.fix(approve).fix(reissue)
    } else {
        diagnosis.fix(reissue)
    };
    diagnosis.fix(node.managed())
}

fn unreachable(node: &Node) -> Diagnosis {
    let summary = format!("The API server cannot reach {}.", node.kubelet);
    Diagnosis::new(Code::KubeletUnreachable, &summary)
        .causes(&[
            "The node or its kubelet is down.",
            "A firewall or a broken tunnel is between the control plane and the node.",
            "The API server dials a name or address of the node that it cannot resolve or route to.",
        ])
        .fix(
            Fix::new("Check the node's state and addresses")
                .text(
                    "kube-apiserver's --kubelet-preferred-address-types picks the address, and the \
                     kubelet's --address, --port and --node-ip must agree with it.",
                )
                .shell(&format!("kubectl describe node {}", node.argument)),
        )
        .fix(node.managed())
}

fn no_agent(node: &Node) -> Diagnosis {
    let summary = format!(
        "The API server has no tunnel to {}: no konnectivity agent is connected.",
        node.kubelet
    );
    Diagnosis::new(Code::KubeletNoAgent, &summary)
        .causes(&[
            "The agents are not running, for want of room or of a toleration.",
            "A firewall or network policy keeps them from the control plane, often on TCP 8132.",
        ])
        .fix(
            Fix::new("Check the agents")
                .text("kube-apiserver's --egress-selector-config-file sets up this tunnel.")
                .shell("kubectl get pods -n kube-system -o wide | grep konnectivity"),
        )
        .fix(node.managed())
}
