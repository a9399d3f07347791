//! Each RBAC fix lifts a real denial, and no verb of it can be spared.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, doctor, eventually, explain, mentions, shared, text};

type Attempt<'a> = &'a dyn Fn() -> Result<String, String>;

/// The parts of some RBAC objects that say what they are and what they grant.
fn objects(sandbox: &Sandbox, script: &str, yaml: &str) -> Vec<Value> {
    let output = sandbox.pipe(script, yaml);
    let documents = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
    let flat =
        documents
            .map(Result::unwrap)
            .flat_map(|document| match document["items"].as_array() {
                Some(items) => items.clone(),
                None => vec![document],
            });
    flat.map(|mut object| {
        let metadata = &object["metadata"];
        object["metadata"] = json!({"name": metadata["name"], "namespace": metadata["namespace"]});
        object
    })
    .collect()
}

/// Shows that the commands and the YAML make the same objects, that `attempt`
/// works with them, and that it is denied without any one verb. Gives the rules.
fn prove(sandbox: &Sandbox, grant: &Value, attempt: Attempt) -> Vec<Value> {
    let yaml = text(&grant["yaml"]);
    assert!(attempt().unwrap_err().contains("cannot "));
    sandbox.run(text(&grant["commands"]));
    let by_commands = objects(sandbox, "kubectl get -o json -f -", yaml);
    sandbox.pipe("kubectl delete --wait=false -f -", yaml);
    let by_yaml = objects(sandbox, "kubectl apply -o json -f -", yaml);
    assert_eq!(by_commands, by_yaml);

    let replace =
        |role: &Value| sandbox.pipe("kubectl replace --validate=false -f -", &role.to_string());
    let mut all = Vec::new();
    for role in &by_yaml {
        for (index, rule) in role["rules"].as_array().into_iter().flatten().enumerate() {
            let verbs = rule["verbs"].as_array().unwrap();
            for verb in verbs {
                eventually(attempt);
                let mut less = role.clone();
                let others: Vec<_> = verbs.iter().filter(|other| *other != verb).collect();
                if others.is_empty() {
                    less["rules"].as_array_mut().unwrap().remove(index);
                } else {
                    less["rules"][index]["verbs"] = json!(others);
                }
                replace(&less);
                let error = eventually(|| attempt().err().ok_or(format!("{verb} is not needed")));
                assert!(
                    error.contains(&format!("cannot {} ", text(verb))),
                    "{error}"
                );
                replace(role);
            }
            all.push(rule.clone());
        }
    }
    eventually(attempt);
    all
}

/// Explains what kubectl says to `script`, and proves the fix.
fn prove_script(sandbox: &Sandbox, user: &str, script: &str) -> (Value, Vec<Value>) {
    let attempt = || sandbox.shell(user, script, "");
    let explanation = explain(&["--json"], attempt().unwrap_err()).json();
    let rules = prove(sandbox, &explanation["grant"], &attempt);
    (explanation, rules)
}

fn rule(group: &str, resource: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
}

/// An account that may read pods, as kubectl exec needs, and has `verbs` on pods/exec.
fn exec_account(sandbox: &Sandbox, name: &str, verbs: &[&str]) -> String {
    let user = sandbox.account(name);
    for (verb, resource) in verbs
        .iter()
        .map(|verb| (*verb, "pods/exec"))
        .chain([("get", "pods")])
    {
        let role = format!("{name}-{verb}-{}", resource.len());
        sandbox.run(&format!(
            "kubectl create role {role} --verb={verb} --resource={resource}
             kubectl create rolebinding {role} --role={role} --serviceaccount=test-ns:{name}"
        ));
    }
    eventually(|| doctor(&user, &["test-pod"]).outcome("rest"));
    user
}

const SPDY_EXEC: &str = "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl exec test-pod -- true";

fn exec_both_ways(sandbox: &Sandbox, user: &str) -> Result<String, String> {
    doctor(user, &["test-pod"]).outcome("exec-header")?;
    sandbox.shell(user, SPDY_EXEC, "")
}

#[test]
fn exec_with_neither_verb_gets_both() {
    let sandbox = shared();
    let user = exec_account(&sandbox, "neither", &[]);
    let report = doctor(&user, &["test-pod"]);
    let diagnosis = report.failed("exec-subprotocol", "rbac-denied");
    assert_eq!(
        diagnosis["summary"],
        "\"system:serviceaccount:test-ns:neither\" is denied get and create on pods/exec in \
         namespace \"test-ns\"; between them, clients need both get and create."
    );
    assert_eq!(
        (&diagnosis["hop"], &diagnosis["tokenRejected"]),
        (&json!("authorization"), &json!(false))
    );
    let rules = prove(&sandbox, &diagnosis["grant"], &|| {
        exec_both_ways(&sandbox, &user)
    });
    assert_eq!(rules, [rule("", "pods/exec", &["get", "create"])]);
}

#[test]
fn exec_with_only_create_gets_get() {
    let sandbox = shared();
    let user = exec_account(&sandbox, "spdy-only", &["create"]);
    let report = doctor(&user, &["test-pod"]);
    let grant = &report.failed("exec-header", "exec-needs-get")["grant"];
    let rules = prove(&sandbox, grant, &|| exec_both_ways(&sandbox, &user));
    assert_eq!(rules, [rule("", "pods/exec", &["get"])]);
}

#[test]
fn a_pasted_exec_denial_gets_both_verbs() {
    let sandbox = shared();
    let user = exec_account(&sandbox, "pasted", &[]);
    let error = sandbox.shell(&user, SPDY_EXEC, "").unwrap_err();
    assert!(error.contains("cannot create"), "{error}");
    let grant = &explain(&["--json"], &error).json()["grant"];
    assert_eq!(explain(&[], &error).stdout, text(&grant["yaml"]));
    let rules = prove(&sandbox, grant, &|| exec_both_ways(&sandbox, &user));
    assert_eq!(rules, [rule("", "pods/exec", &["get", "create"])]);
}

#[test]
fn a_fix_for_one_pod_opens_no_other_and_survives_the_next_fix() {
    let sandbox = shared();
    let user = exec_account(&sandbox, "one-pod", &[]);
    let report = doctor(&user, &["test-pod"]);
    let grant = &report.failed("exec-header", "rbac-denied")["grant"]["onlyThisObject"];
    let rules = prove(&sandbox, grant, &|| exec_both_ways(&sandbox, &user));
    assert_eq!(rules[0]["resourceNames"], json!(["test-pod"]));

    let report = doctor(&user, &["bash-pod"]);
    let second = report.failed("exec-header", "rbac-denied");
    assert_eq!(second["suggestions"][0]["target"]["pod"], "test-pod");
    sandbox.apply(text(&second["grant"]["onlyThisObject"]["yaml"]));
    eventually(|| doctor(&user, &["bash-pod"]).outcome("exec-header"));
    exec_both_ways(&sandbox, &user).unwrap();
}

#[test]
fn logs_and_reading_the_pod() {
    let sandbox = shared();
    let user = sandbox.account("reader");
    let report = doctor(&user, &["test-pod"]);
    for (check, resource) in [("rest", "pods"), ("logs", "pods/log")] {
        let grant = &report.failed(check, "rbac-denied")["grant"];
        let rules = prove(&sandbox, grant, &|| {
            doctor(&user, &["test-pod"]).outcome(check)
        });
        assert_eq!(rules, [rule("", resource, &["get"])]);
    }
}

#[test]
fn a_default_account_gets_a_cluster_role_or_an_account_of_its_own() {
    let sandbox = shared();
    let token = |name: &str| {
        let token = sandbox.run(&format!("kubectl create token {name} -n default"));
        sandbox.kubeconfig(json!({"token": token.trim()}))
    };
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "hats.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"plural": "hats", "kind": "Hat"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    });
    let file = sandbox.file(definition.to_string());
    let script = format!("kubectl create --dry-run=server --validate=false -f {file}");
    let default = token("default");

    let words = explain(&[], sandbox.shell(&default, &script, "").unwrap_err()).stderr;
    let blocks: Vec<_> = words
        .split("```yaml\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    sandbox.apply(blocks[0]);
    let dedicated = token(
        blocks[1]
            .split_once("serviceAccountName: ")
            .unwrap()
            .1
            .trim(),
    );
    eventually(|| sandbox.shell(&dedicated, &script, ""));

    let (explanation, rules) = prove_script(&sandbox, &default, &script);
    assert_eq!(
        rules,
        [rule(
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            &["create"]
        )]
    );
    mentions(
        &explanation,
        &["kind: ClusterRoleBinding", "Every pod in namespace"],
    );
}

#[test]
fn a_whole_log_gets_one_merged_fix() {
    let sandbox = shared();
    let user = sandbox.account("operator");
    let script = "failed=0
        for path in /api/v1/namespaces/test-ns/secrets /apis/apps/v1/namespaces/test-ns/deployments \
            /api/v1/namespaces/staging/pods/cache-0 /api/v1/nodes /livez/ping; do
          kubectl get --raw $path || failed=1
        done
        exit $failed";
    let (explanation, rules) = prove_script(&sandbox, &user, script);
    let expected = [
        rule("", "secrets", &["list"]),
        rule("apps", "deployments", &["list"]),
        rule("", "pods", &["get"]),
        rule("", "nodes", &["list"]),
        json!({"nonResourceURLs": ["/livez/ping"], "verbs": ["get"]}),
    ];
    assert_eq!(rules, expected);
    mentions(&explanation["warnings"], &["Dangerous: secrets"]);
}

#[test]
fn odd_names_stay_text_in_yaml_and_shell() {
    let sandbox = shared();
    let admin = sandbox.read("tokens/admin");
    for name in [
        "o'x \"y\" $(false) `false` a,b & <i> é: #\\",
        "-n",
        "no",
        "123",
        "a\u{202e}b\u{9b}",
    ] {
        let user = sandbox.kubeconfig(json!({"token": admin, "as": name}));
        let (_, rules) = prove_script(
            &sandbox,
            &user,
            "kubectl get --raw /api/v1/namespaces/test-ns/services",
        );
        assert_eq!(rules, [rule("", "services", &["list"])]);
    }
}

#[test]
fn impersonation_is_granted_for_one_name_only() {
    let sandbox = shared();
    let user = sandbox.account("actor");
    let (explanation, rules) = prove_script(
        &sandbox,
        &user,
        "kubectl get --raw /version --as 'ann \"a\" & b'",
    );
    assert_eq!(rules[0]["resourceNames"], json!(["ann \"a\" & b"]));
    mentions(&explanation["warnings"], &["Dangerous: impersonate"]);
}

#[test]
fn an_admission_denial_gets_no_rbac_fix() {
    let sandbox = shared();
    let user = exec_account(&sandbox, "barred", &["get", "create"]);
    // The policy's own words look like RBAC's.
    let message =
        r#"User "barred" cannot get resource "secrets" in API group "" at the cluster scope"#;
    for reason in ["Forbidden", "Invalid"] {
        let object = |kind: &str, spec: Value| {
            let version = "admissionregistration.k8s.io/v1";
            sandbox.apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": "no-exec"}, "spec": spec}).to_string());
        };
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CONNECT"], "resources": ["pods/exec"]});
        let expression = "!request.userInfo.username.endsWith(':barred')";
        let validation = json!({"expression": expression, "reason": reason, "message": format!("{reason}: {message}")});
        object(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}),
        );
        object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "no-exec", "validationActions": ["Deny"]}),
        );
        let diagnosis = eventually(|| {
            let diagnosis =
                doctor(&user, &["test-pod"]).fails("exec-header", "admission-denied")?;
            let current = text(&diagnosis["serverSaid"]).contains(&format!("{reason}: User"));
            current
                .then_some(diagnosis)
                .ok_or("the earlier policy is in force".to_owned())
        });
        assert_eq!(
            (&diagnosis["hop"], &diagnosis["grant"]),
            (&json!("admission"), &Value::Null)
        );
        mentions(&diagnosis["summary"], &["no-exec"]);
        let pasted = explain(&[], sandbox.shell(&user, SPDY_EXEC, "").unwrap_err());
        assert_eq!(pasted.stdout, "");
        assert!(
            pasted.stderr.contains("Code: admission-denied"),
            "{pasted:?}"
        );
    }
}
