//! The shell is the one that kubectl would give, or better.

use serde_json::json;

use crate::setup::{Setup, unique};

/// A pod with bash, dash as `sh`, and these variables.
fn pod_with(setup: &Setup, env: &[(&str, &str)]) -> String {
    let name = format!("environment-{}", unique());
    let env = Vec::from_iter(env.iter().map(|it| json!({"name": it.0, "value": it.1})));
    let (image, command) = ("localhost/bash:1", ["/bin/sleep", "600"]);
    let container = json!({"name": "app", "image": image, "command": command, "env": env});
    let spec = json!({"apiVersion": "v1", "spec": {"containers": [container]}});
    setup.kubectl(&format!("run {name} --image={image} --overrides={spec}"));
    setup.kubectl(&format!(
        "wait --for=condition=Ready --timeout=90s pod/{name}"
    ));
    name
}

#[tokio::test]
async fn a_shell_has_odd_variables_and_programs_whatever_its_path() {
    let setup = Setup::new(&[]).await;
    let pod = pod_with(&setup, &[("app.mode", "blue"), ("PATH", "/app")]);
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell_in(&pod).await;
    let found = tab.ask(shell, "$(env | grep ^app.mode)").await;
    assert_eq!(found, "app.mode=blue");
    assert!(!tab.terminal(shell).live.contains("7717;use"));
    tab.client.close(shell);
    assert_eq!(tab.closed(shell).await, None);
    setup.kubectl(&format!("delete pod {pod} --wait=false"));
}

#[tokio::test]
async fn text_that_is_not_ascii_is_typed_and_erased_whole() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    for (pod, first) in [
        ("test-pod", ""),
        ("bash-pod", ""),
        ("bash-pod", "exec sh\r"),
    ] {
        let shell = tab.shell_in(pod).await;
        tab.type_in(shell, first).await;
        tab.ask(shell, "ready").await;
        let bytes = "$(printf %s Mül€\x7fé | od -An -tx1 | tr -d ' ')";
        assert_eq!(tab.ask(shell, bytes).await, "4dc3bc6cc3a9", "{pod} {first}");
    }
}
