//! Explaining a failure, with the probes that its inquiry asks for.

use porthole_console::tools::Request;
use porthole_diagnosis::{Action, Context, Diagnosis, Inquiry};
use porthole_protocol::api::SOCKET_CHECK_PATH;
use porthole_protocol::claims::Shape;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;

use crate::api::Api;
use crate::embedder::json;
use crate::host;
use crate::on_demand::{self, Reasoning};
use crate::socket;

impl Api {
    /// Explains `failure`, asking the cluster whatever that takes.
    pub async fn diagnose(&self, failure: Failure, action: Action, target: Target) -> Diagnosis {
        let diagnosis = match on_demand::reasoning().await {
            Some(reasoning) => self.inquire(reasoning, failure, action, target).await,
            None => Diagnosis::unexplained(&failure),
        };
        // An element hears of a failed sign-in from the call that asked for it.
        if let Some(embedder) = (self.host.embedder.as_ref()).filter(|_| action != Action::SignIn) {
            embedder.diagnosed(&self.cluster, &json(&diagnosis));
        }
        diagnosis
    }

    async fn inquire(
        &self,
        reasoning: Reasoning,
        failure: Failure,
        action: Action,
        target: Target,
    ) -> Diagnosis {
        let context = Context {
            action,
            target,
            token: Some(Shape::of(&self.token)),
            token_len: self.token.reveal().len(),
            now: host::now(),
            direct: self.is_direct(),
            origin: Some(host::window().origin()),
        };
        let mut inquiry = Inquiry::new(failure, context);
        if let Some(issuer) = self.host.state().issuer_of(&self.cluster) {
            inquiry.set_cluster_issuer(issuer);
        }
        while let Some(probe) = (reasoning.next_probe)(&mut inquiry) {
            let reply = self.probe(probe.request()).await;
            inquiry.record(probe, reply);
        }
        (reasoning.conclude)(&inquiry)
    }

    async fn probe(&self, probe: porthole_diagnosis::Request) -> Result<String, Failure> {
        let request = match probe {
            porthole_diagnosis::Request::Get { path } => Request::get(path),
            porthole_diagnosis::Request::Post { path, body } => Request::post(&path, body),
            porthole_diagnosis::Request::SocketCheck => {
                let opened = socket::collect(&self.host.url(SOCKET_CHECK_PATH), &[], None).await;
                let opened = opened.map(|_| String::new());
                return opened.ok_or(Failure::Handshake { direct: false });
            }
        };
        self.request(&request).await
    }
}
