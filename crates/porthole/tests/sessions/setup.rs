//! Users, gateways and ways to look into a pod.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::target::Target;
use tempfile::NamedTempFile;
use tokio::sync::{RwLock, RwLockReadGuard};

use crate::support::{self, Cluster, Gateway};
use crate::tab::Tab;

/// How long anything may take. Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// A fault of the node reaches every test, so its test takes this to write.
pub static NODE: RwLock<()> = RwLock::const_new(());

/// A number that no other test, in this run or another, is given.
pub fn unique() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(100);
    format!(
        "{}{}",
        std::process::id(),
        NEXT.fetch_add(1, Ordering::Relaxed)
    )
}

/// A command that prints the lines 1 to `last` in large writes. A terminal that
/// adds the carriage returns passes a line at a time, which a slow node feels.
pub fn count_to(last: u32) -> String {
    format!(r"stty -opost; seq {last} | sed 's/$/\r/' | cat; stty opost")
}

/// A pod of the test namespace.
pub fn pod(name: &str) -> Target {
    Target {
        cluster: "test".into(),
        namespace: "test-ns".into(),
        pod: name.into(),
        container: None,
    }
}

/// The gateway's code in an end, if it has one.
pub fn code(end: &End) -> Option<Refusal> {
    match end {
        End::Failed(Failure::Gateway { code, .. }) => Some(*code),
        _ => None,
    }
}

/// Waits for something outside the gateway's sockets.
pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// A gateway whose cluster `test` is this entry of a kubeconfig.
pub fn gateway_for(cluster: &serde_json::Value, flags: &[&str]) -> Gateway {
    let context = |name| serde_json::json!({"name": name, "context": {"cluster": "c"}});
    let config = serde_json::json!({
        "clusters": [{"name": "c", "cluster": cluster}],
        "contexts": [context("test"), context("other")],
    });
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    Gateway::start(file.path(), flags)
}

/// The kubeconfig entry of `cluster`.
pub fn entry_of(cluster: &Cluster) -> serde_json::Value {
    let view = cluster.kubectl(&["config", "view", "--flatten", "--minify", "-ojson"]);
    serde_json::from_str::<serde_json::Value>(&view).unwrap()["clusters"][0]["cluster"].take()
}

/// A cluster, and a gateway of one test's own.
pub struct Setup {
    pub cluster: &'static Cluster,
    pub gateway: Gateway,
    _node: Option<RwLockReadGuard<'static, ()>>,
}

impl Setup {
    pub async fn new(flags: &[&str]) -> Self {
        Self::through(&entry_of(support::cluster()), flags).await
    }

    /// The same, with the gateway given `entry` for the cluster.
    pub async fn through(entry: &serde_json::Value, flags: &[&str]) -> Self {
        Self {
            _node: Some(NODE.read().await),
            cluster: support::cluster(),
            gateway: gateway_for(entry, flags),
        }
    }

    /// On the sandbox, for a test that holds [`NODE`] itself.
    pub fn for_faults() -> Self {
        let cluster = support::sandbox();
        Self {
            cluster,
            gateway: gateway_for(&entry_of(cluster), &[]),
            _node: None,
        }
    }

    /// Runs kubectl in the test namespace. The arguments are split at spaces.
    pub fn kubectl(&self, line: &str) -> String {
        let args: Vec<_> = ["-n", "test-ns"]
            .into_iter()
            .chain(line.split(' '))
            .collect();
        self.cluster.kubectl(&args)
    }

    /// A new service account, with a Role and a RoleBinding of the same name
    /// that give it `verbs` on `pods/exec`.
    pub fn account(&self, verbs: &str) -> String {
        let name = format!("sessions-{}", unique());
        self.kubectl(&format!("create serviceaccount {name}"));
        self.kubectl(&format!(
            "create role {name} --verb={verbs} --resource=pods/exec"
        ));
        self.kubectl(&format!(
            "create rolebinding {name} --role={name} --serviceaccount=test-ns:{name}"
        ));
        name
    }

    /// A new token of a service account.
    pub fn token(&self, account: &str) -> String {
        self.kubectl(&format!("create token {account} --duration=10m"))
    }

    /// A tab with a sign-in of its own.
    pub async fn tab(&self, account: &str) -> Tab {
        Tab::sign_in(&self.gateway, &self.token(account)).await
    }

    /// Whether `sleep <seconds>` is running in a pod.
    pub fn is_sleeping(&self, pod: &str, seconds: &str) -> bool {
        let list = r#"for p in /proc/[0-9]*; do l=; read -r l <$p/cmdline; echo "$l"; done 2>&-"#;
        let args = ["-n", "test-ns", "exec", pod, "--", "sh", "-c", list];
        let sleep = format!("sleep{seconds}");
        self.cluster
            .kubectl(&args)
            .lines()
            .any(|line| line == sleep)
    }

    /// Whether a pod has the process `pid`, other than as a zombie.
    pub fn is_running(&self, pod: &str, pid: &str) -> bool {
        let read = format!("cat /proc/{pid}/stat 2>&-; :");
        let stat = self
            .cluster
            .kubectl(&["-n", "test-ns", "exec", pod, "--", "sh", "-c", &read]);
        !stat.is_empty() && !stat.contains(") Z ")
    }

    /// Has a shell in `test-pod` run a long sleep, and gives its seconds.
    pub async fn sleep_in(&self, tab: &mut Tab, shell: u32) -> String {
        let seconds = unique();
        tab.type_in(shell, &format!("sleep {seconds}\r")).await;
        eventually("it sleeps", || self.is_sleeping("test-pod", &seconds)).await;
        seconds
    }
}
