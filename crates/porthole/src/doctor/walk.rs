//! The checks, in the order of the hops.

use std::time::{SystemTime, UNIX_EPOCH};

use porthole_cluster::{Api, Transport};
use porthole_diagnosis::{Action, Code, Context, Diagnosis, Explanation, Inquiry, Request};
use porthole_protocol::claims::Shape;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, encode};
use serde::Deserialize;

use super::client::{Client, Proof};
use super::exec;
use super::report::{Check, Report, Verdict};

const CONNECT: &str = "connect";
const AUTHENTICATE: &str = "authenticate";
const REST: &str = "rest";
const EXEC_HEADER: &str = "exec-header";
const EXEC_SUBPROTOCOL: &str = "exec-subprotocol";
const LOGS: &str = "logs";
const PASTED: &str = "pasted-error";

type Show<'a> = &'a dyn Fn(&Check) -> anyhow::Result<()>;

/// Makes every check that can be made, and shows each as it ends.
pub async fn run(
    client: &Client,
    target: Target,
    pasted: Option<Explanation>,
    show: Show<'_>,
) -> anyhow::Result<Report> {
    let mut walk = Walk {
        client,
        target,
        checks: Vec::new(),
        show,
    };
    let ok = walk.hops().await?;
    for name in &[
        CONNECT,
        AUTHENTICATE,
        REST,
        EXEC_HEADER,
        EXEC_SUBPROTOCOL,
        LOGS,
    ][walk.checks.len()..]
    {
        walk.add(Check::new(name, Verdict::NotTried, "an earlier hop failed"))?;
    }
    if let Some(pasted) = pasted {
        walk.add(walk.compare(&pasted))?;
    }
    Ok(Report {
        ok,
        target: walk.target,
        checks: walk.checks,
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    git_version: Option<String>,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
}

struct Walk<'a> {
    client: &'a Client,
    target: Target,
    checks: Vec<Check>,
    show: Show<'a>,
}

impl Walk<'_> {
    /// Goes as far as it can, and says whether exec works.
    async fn hops(&mut self) -> anyhow::Result<bool> {
        if !self
            .check(CONNECT, Action::SignIn, self.connect().await)
            .await?
            || !self
                .check(AUTHENTICATE, Action::SignIn, self.authenticate().await)
                .await?
        {
            return Ok(false);
        }
        let pod = self.read_pod().await;
        self.check(REST, Action::ListPods, pod).await?;
        let by_header = exec::run(self.client.api(), &self.target).await;
        let mut ok = self.check(EXEC_HEADER, Action::Exec, by_header).await?;
        if let Some(mode) = self.client.mode() {
            let why = format!("in the mode {mode}, the token does not reach the cluster");
            self.add(Check::new(EXEC_SUBPROTOCOL, Verdict::NotTried, &why))?;
        } else if self.client.token.as_ref().is_some() {
            let browser = self.client.by(Proof::Subprotocol);
            let by_subprotocol = exec::run(browser.api(), &self.target).await;
            ok &= self
                .check(EXEC_SUBPROTOCOL, Action::Exec, by_subprotocol)
                .await?;
        } else {
            let why = "this user has no token, and a browser needs one";
            self.add(Check::new(EXEC_SUBPROTOCOL, Verdict::NotTried, why))?;
        }
        self.check(LOGS, Action::Logs, self.read_log().await)
            .await?;
        Ok(ok)
    }

    async fn connect(&self) -> Result<String, Failure> {
        // A sign-in mode has hops of its own, which belong to the next check.
        let proof = self
            .client
            .mode()
            .map_or(Proof::Usual, |_| Proof::Anonymous);
        let version = match self.client.by(proof).api().get("/version").await {
            Ok(Version { git_version }) => git_version,
            // Something answered, and the next check asks what that means.
            Err(failure) if matches!(failure.cluster_status(), Some(401 | 403 | 404)) => None,
            Err(failure) => return Err(failure),
        };
        let version = version.map(|version| format!(", Kubernetes {version}"));
        let trust = if self.client.cluster.endpoint.is_verified() {
            ""
        } else {
            ", NOT verified by TLS"
        };
        Ok(format!(
            "{}{}{trust}",
            self.client.cluster.endpoint.server(),
            version.unwrap_or_default()
        ))
    }

    async fn authenticate(&self) -> Result<String, Failure> {
        let identity = self.client.api().identify().await?;
        Ok(identity.map_or(
            "accepted; the server does not say as whom".to_owned(),
            |identity| format!("as {:?}", identity.username),
        ))
    }

    /// Reads the pod and, unless one was named, chooses its container as kubectl does.
    async fn read_pod(&mut self) -> Result<String, Failure> {
        let pod = self.client.api().pod(&self.target).await?;
        let chosen = pod.default_container();
        self.target.container = self.target.container.take().or(chosen.map(str::to_owned));
        Ok(format!(
            "the pod is {} on {}; trying container {}",
            Some(&*pod.status.phase)
                .filter(|it| !it.is_empty())
                .unwrap_or("new"),
            pod.spec.node_name.as_deref().unwrap_or("no node"),
            self.target.container.as_deref().unwrap_or_default(),
        ))
    }

    async fn read_log(&self) -> Result<String, Failure> {
        let mut path = format!("{}/log?tailLines=1&limitBytes=1024", self.target.pod_path());
        if let Some(container) = &self.target.container {
            path += &format!("&container={}", encode(container));
        }
        self.client.api().stream(&path).await?;
        Ok("readable".to_owned())
    }

    /// What another client's error means, now that the same credential was tried.
    fn compare(&self, pasted: &Explanation) -> Check {
        if !self.passed(EXEC_HEADER) {
            return Check::new(
                PASTED,
                Verdict::NotTried,
                "exec fails here too; fix that first",
            );
        }
        let token = self.client.token.as_ref();
        let of_client = token.and_then(|_| pasted.given_working_token(&self.target));
        match (of_client, pasted.diagnoses.first()) {
            (Some(diagnosis), _) => Check::failed(PASTED, diagnosis),
            (None, Some(other)) => {
                let detail = format!(
                    "it shows {}, which does not happen here; `porthole explain` gives its fix",
                    other.code.as_str()
                );
                Check::new(PASTED, Verdict::NotTried, &detail)
            }
            (None, None) => Check::new(PASTED, Verdict::NotTried, "it is not understood"),
        }
    }

    fn passed(&self, name: &str) -> bool {
        self.checks
            .iter()
            .any(|check| check.name == name && check.result == Verdict::Ok)
    }

    /// Records a step, and says whether it passed. Only a failure leads to probes.
    async fn check(
        &mut self,
        name: &'static str,
        action: Action,
        result: Result<String, Failure>,
    ) -> anyhow::Result<bool> {
        self.add(match result {
            Ok(detail) => Check::new(name, Verdict::Ok, &detail),
            Err(failure) => Check::failed(name, self.diagnose(action, failure).await),
        })?;
        Ok(self.passed(name))
    }

    fn add(&mut self, check: Check) -> anyhow::Result<()> {
        (self.show)(&check)?;
        self.checks.push(check);
        Ok(())
    }

    async fn diagnose(&self, action: Action, failure: Failure) -> Diagnosis {
        let token = self.client.token.as_ref();
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let context = Context {
            action,
            target: self.target.clone(),
            token: token.map(Shape::of),
            token_len: token.map_or(0, |token| token.reveal().len()),
            now: now.as_secs().cast_signed(),
            direct: false,
            origin: None,
        };
        let mut inquiry = Inquiry::new(failure, context);
        if self.passed(EXEC_HEADER) {
            inquiry.set_header_works();
        }
        while let Some(probe) = inquiry.next_probe() {
            let (path, body) = match probe.request() {
                Request::Get { path } => (path, None),
                Request::Post { path, body } => (path, Some(body)),
                Request::SocketCheck => continue,
            };
            inquiry.record(probe, fetch(self.client.api(), &path, body).await);
        }
        let in_doubt = [
            Code::TokenCheckIssuer,
            Code::TokenRejected,
            Code::TokenWrongAudience,
        ];
        if in_doubt.contains(&inquiry.conclude().code)
            && let Some(issuer) = self.published_issuer().await
        {
            inquiry.set_cluster_issuer(issuer);
        }
        inquiry.conclude()
    }

    /// The issuer of the cluster's tokens, if it tells anyone who asks.
    async fn published_issuer(&self) -> Option<String> {
        let anyone = self.client.by(Proof::Anonymous);
        let discovery = anyone
            .api()
            .get::<Discovery>("/.well-known/openid-configuration");
        Some(discovery.await.ok()?.issuer)
    }
}

/// The text of the reply to one of the diagnosis's probes.
async fn fetch(api: Api<'_>, path: &str, body: Option<String>) -> Result<String, Failure> {
    let reply = match body {
        Some(body) => api.write(http::Method::POST, path, body).await?,
        None => api.stream(path).await?,
    };
    // Room for a page of 500 large pods.
    Ok(porthole_cluster::start_of(reply, 32 << 20).await)
}
