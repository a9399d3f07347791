//! The made-up accounts and workloads that every sandbox starts with.

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::api::{Api, items, selects, text};
use crate::runtime::image::{BASH, BUSYBOX, NO_SHELL};

/// The namespace of the personas and of most pods.
pub const NAMESPACE: &str = "test-ns";
const SECOND_NAMESPACE: &str = "staging";
const PERSONAS: [&str; 4] = ["test-sa", "on-call", "create-only", "nobody"];
const TOKEN_SECONDS: u32 = 30 * 24 * 3600;
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const FOREVER: &str = "2147483647";

const API_LOG: &str = r#"echo 'listening on :8080'
n=0
while :; do
  n=$((n + 1))
  echo "GET /orders/$n 200"
  [ $((n % 5)) != 0 ] || printf '\033[33mWARN\033[0m order %s was slow\n' $n >&2
  sleep 2
done"#;
const CRASH: &str = "echo 'starting worker'; echo 'fatal: QUEUE_URL is not set' >&2; exit 1";
const CHECKOUT: &str = include_str!("fixture/checkout.sh");
/// dd holds its block for as long as nothing reads it.
const OUTGROW: &str = r#"echo '{"level":"info","msg":"building the monthly report"}'
echo '{"level":"warn","msg":"loading all orders into memory","rows":1200000}'
dd if=/dev/zero bs=48M count=1 | sleep 600"#;

/// Creates the fixture, waits for its pods to settle, and returns each persona's token.
pub async fn create(api: &Api) -> Result<Vec<(&'static str, String)>> {
    for namespace in [NAMESPACE, SECOND_NAMESPACE] {
        api.post(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": namespace}}),
        )
        .await?;
    }
    let spec =
        json!({"selector": {"app": "checkout"}, "ports": [{"port": 80, "targetPort": "http"}]});
    api.post(
        &format!("/api/v1/namespaces/{NAMESPACE}/services"),
        &json!({"metadata": {"name": "billing"}, "spec": spec}),
    )
    .await?;
    let pods = try_join_all(pods().into_iter().map(|pod| settle(api, pod)));
    let (tokens, _, ()) = tokio::try_join!(accounts(api), pods, aggregate_roles(api))?;
    Ok(tokens)
}

async fn accounts(api: &Api) -> Result<Vec<(&'static str, String)>> {
    let exec =
        |verbs: &[&str]| json!({"apiGroups": [""], "resources": ["pods/exec"], "verbs": verbs});
    let read = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]});
    bind_role(
        api,
        "test-role",
        "test-sa",
        json!([read, exec(&["get", "create"])]),
    )
    .await?;
    bind_role(
        api,
        "create-only",
        "create-only",
        json!([exec(&["create"])]),
    )
    .await?;
    bind_on_call(api).await?;
    for namespace in [NAMESPACE, SECOND_NAMESPACE, "default"] {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        // The API server makes the namespace `default` a moment after it reports ready.
        while api
            .get(&format!("/api/v1/namespaces/{namespace}"))
            .await
            .is_err()
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        api.post(&path, &json!({"metadata": {"name": "default"}}))
            .await?;
    }
    let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts");
    let mut tokens = Vec::new();
    for name in PERSONAS {
        api.post(&path, &json!({"metadata": {"name": name}}))
            .await?;
        let request = json!({"spec": {"expirationSeconds": TOKEN_SECONDS}});
        let reply = api.post(&format!("{path}/{name}/token"), &request).await?;
        tokens.push((name, text(&reply["status"]["token"]).to_owned()));
    }
    Ok(tokens)
}

async fn bind_role(api: &Api, role: &str, account: &str, rules: Value) -> Result<()> {
    let base = format!("{RBAC}/namespaces/{NAMESPACE}");
    api.post(
        &format!("{base}/roles"),
        &json!({"metadata": {"name": role}, "rules": rules}),
    )
    .await?;
    let binding = json!({
        "metadata": {"name": role},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}],
    });
    api.post(&format!("{base}/rolebindings"), &binding)
        .await
        .map(drop)
}

/// Lets `on-call` use the console's tools in every namespace.
async fn bind_on_call(api: &Api) -> Result<()> {
    let rule = |resources: &[&str], verbs: &[&str]| json!({"apiGroups": [""], "resources": resources, "verbs": verbs});
    let rules = [
        rule(&["pods"], &["get", "list", "watch"]),
        rule(&["namespaces", "events"], &["list"]),
        rule(&["services"], &["get", "list"]),
        rule(&["pods/log"], &["get"]),
        rule(
            &["pods/exec", "pods/attach", "pods/portforward"],
            &["get", "create"],
        ),
        rule(&["pods/ephemeralcontainers"], &["patch"]),
    ];
    let metadata = json!({"name": "on-call"});
    let role = json!({"metadata": metadata, "rules": rules});
    api.post(&format!("{RBAC}/clusterroles"), &role).await?;
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "on-call"},
        "subjects": [{"kind": "ServiceAccount", "name": "on-call", "namespace": NAMESPACE}],
    });
    let path = format!("{RBAC}/clusterrolebindings");
    api.post(&path, &binding).await.map(drop)
}

/// Fills in the built-in roles, which is otherwise the controller manager's job.
async fn aggregate_roles(api: &Api) -> Result<()> {
    let list = api.get(&format!("{RBAC}/clusterroles")).await?;
    // Each of these includes the one before it.
    let mut rules = Vec::new();
    for name in ["view", "edit", "admin"] {
        let selector = json!({format!("rbac.authorization.k8s.io/aggregate-to-{name}"): "true"});
        let parts = items(&list["items"])
            .iter()
            .filter(|role| selects(&selector, &role["metadata"]["labels"]));
        rules.extend(parts.flat_map(|role| items(&role["rules"])));
        api.patch(
            &format!("{RBAC}/clusterroles/{name}"),
            &json!({"rules": rules}),
        )
        .await?;
    }
    Ok(())
}

/// A pod, and the JSON pointer and value that show that it has reached its lasting state.
struct Workload {
    pod: Value,
    settled: (&'static str, Value),
}

async fn settle(api: &Api, Workload { pod, settled }: Workload) -> Result<()> {
    let path = format!(
        "/api/v1/namespaces/{}/pods",
        text(&pod["metadata"]["namespace"])
    );
    let name = text(&pod["metadata"]["name"]);
    let mut current = api.post(&path, &pod).await?;
    while current.pointer(settled.0) != Some(&settled.1) {
        for container in items(&current["status"]["containerStatuses"]) {
            let end = &container["lastState"]["terminated"];
            if end["reason"] == "StartError" {
                bail!("the pod {name} cannot start: {}", text(&end["message"]));
            }
            // This machine lacks the image's programs; the runtime has said so.
            if text(&container["state"]["waiting"]["reason"]).contains("ImagePull") {
                return Ok(());
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        current = api.get(&format!("{path}/{name}")).await?;
    }
    Ok(())
}

fn pods() -> Vec<Workload> {
    let idle = |name, image| container(name, image, &["sleep", FOREVER]);
    let script = |name, script| container(name, BUSYBOX, &["sh", "-c", script]);
    let web = |name| {
        Workload::new(name, [idle("proxy", BUSYBOX), idle("app", BASH)])
            .owned_by("ReplicaSet")
            .with(
                &["metadata", "annotations"],
                json!({"kubectl.kubernetes.io/default-container": "app"}),
            )
            .with(
                &["spec", "initContainers"],
                json!([script("prepare", "echo 'assets are ready'")]),
            )
    };
    let service = |name, text, memory: &str| {
        let mut container = script(name, text);
        container["resources"] = json!({
            "requests": {"cpu": "100m", "memory": "16Mi"},
            "limits": {"cpu": "500m", "memory": memory},
        });
        container["env"] = json!([
            {"name": "PAYMENTS_URL", "value": "http://payments.example.test"},
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password", "optional": true}}},
        ]);
        container
    };
    let mut checkout = service("checkout", CHECKOUT, "128Mi");
    checkout["ports"] = json!([{"name": "http", "containerPort": 8080}]);
    checkout["workingDir"] = json!("/root");
    vec![
        Workload::new("checkout-6c9f7b5d84-p4z8d", [checkout]).owned_by("ReplicaSet"),
        // Nothing waits for the kill, so that a machine that cannot measure memory still starts.
        Workload::new(
            "reports-7f5d9c8b66-r2m5x",
            [service("reports", OUTGROW, "32Mi")],
        )
        .owned_by("ReplicaSet"),
        Workload::new("test-pod", [idle("test-container", BUSYBOX)]),
        Workload::new("bash-pod", [idle("test-container", BASH)]),
        Workload::new(
            "no-shell-pod",
            [container("test-container", NO_SHELL, &["/sleep", FOREVER])],
        ),
        web("web-7d4b9c6f58-k2x9p"),
        web("web-7d4b9c6f58-qw5zn"),
        Workload::new("api-5f6c8d7b94-m8r4t", [script("api", API_LOG)]).owned_by("ReplicaSet"),
        Workload::new("worker-6b8f7c9d45-v7j2c", [script("worker", CRASH)])
            .owned_by("ReplicaSet")
            .until(
                "/status/containerStatuses/0/state/waiting/reason",
                "CrashLoopBackOff",
            ),
        Workload::new("trainer-84c5d6f7b9-h6n3w", [idle("trainer", BUSYBOX)])
            .owned_by("ReplicaSet")
            .with(&["spec", "nodeSelector"], json!({"accelerator": "gpu"}))
            .until("/status/conditions/0/reason", "Unschedulable"),
        Workload::new(
            "migrate-x4s8d",
            [script("migrate", "echo 'applied 3 migrations'")],
        )
        .owned_by("Job")
        .with(&["spec", "restartPolicy"], json!("Never"))
        .until("/status/phase", "Succeeded"),
        Workload::new("web-59d8b7c4f6-t5b7l", [idle("app", BASH)])
            .owned_by("ReplicaSet")
            .with(&["metadata", "namespace"], json!(SECOND_NAMESPACE)),
        Workload::new("cache-0", [idle("cache", BUSYBOX)])
            .owned_by("StatefulSet")
            .with(&["metadata", "namespace"], json!(SECOND_NAMESPACE)),
    ]
}

fn container(name: &str, image: &str, command: &[&str]) -> Value {
    json!({"name": name, "image": image, "command": command})
}

impl Workload {
    fn new<const N: usize>(name: &str, containers: [Value; N]) -> Self {
        let pod = json!({
            "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": {"terminationGracePeriodSeconds": 1, "containers": containers.as_slice()},
        });
        Self {
            pod,
            settled: ("/status/phase", json!("Running")),
        }
    }

    fn with(mut self, path: &[&str], value: Value) -> Self {
        *path
            .iter()
            .fold(&mut self.pod, |field, key| &mut field[key]) = value;
        self
    }

    fn until(self, pointer: &'static str, value: &str) -> Self {
        Self {
            settled: (pointer, json!(value)),
            ..self
        }
    }

    /// Adds the labels and the owner that a controller of this kind would give,
    /// reading the owner's name from the pod's. The owner itself does not exist.
    fn owned_by(self, kind: &str) -> Self {
        let name = text(&self.pod["metadata"]["name"]);
        let owner = name.rsplit_once('-').map_or(name, |(owner, _)| owner);
        let (app, hash) = owner.split_once('-').unwrap_or((owner, ""));
        let (version, key, value) = match kind {
            "Job" => ("batch/v1", "job-name", owner),
            "StatefulSet" => ("apps/v1", "statefulset.kubernetes.io/pod-name", name),
            _ => ("apps/v1", "pod-template-hash", hash),
        };
        let id =
            crate::pki::hex(ring::digest::digest(&ring::digest::SHA256, owner.as_bytes()).as_ref());
        let uid = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..32]].join("-");
        let labels = json!({"app": app, "app.kubernetes.io/name": app, key: value});
        let owners = json!([{"apiVersion": version, "kind": kind, "name": owner, "uid": uid, "controller": true}]);
        self.with(&["metadata", "labels"], labels)
            .with(&["metadata", "ownerReferences"], owners)
    }
}
