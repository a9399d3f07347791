//! The configuration file, through `porthole config`.

mod store;

use std::process::Command;

use serde_json::Value;

const FLEET: &str = "\
sessionGrace: 10m
signIns:
  - name: company
    issuer: https://login.example.com
    clientId: 12345
clusters:
  - &prod
    name: prod
    label: no
    server: https://prod.example.com
    certificateAuthority: ca.crt
    signIn: company
  - <<: *prod
    name: eks
    label: Zürich
    mode: pinniped
    pinniped: { authenticator: company }
";

const CHECKED: &str = "\
from the file: --session-grace=10m
cluster prod (\"no\"): passthrough at https://prod.example.com, sign-in company
cluster eks (\"Zürich\"): pinniped at https://prod.example.com, sign-in company
";

fn porthole() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_porthole"));
    command.env_clear();
    command
}

/// What `config check` prints for a file, or else its error without the folder.
fn check_with(
    file: &[u8],
    prepare: impl FnOnce(&mut Command) -> &mut Command,
) -> Result<String, String> {
    run(&["config", "check"], file, prepare)
}

fn run(
    action: &[&str],
    file: &[u8],
    prepare: impl FnOnce(&mut Command) -> &mut Command,
) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let ca = include_bytes!("ca.crt");
    let files: [(&str, &[u8]); 5] = [
        ("f.yaml", file),
        ("ca.crt", ca),
        ("concierge-ca.crt", ca),
        ("client-secret", b"made-up"),
        ("gateway-token", b"made-up"),
    ];
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut command = porthole();
    command
        .args(action)
        .arg("--config")
        .arg(folder.path().join("f.yaml"));
    // So that no test depends on which authorities this machine trusts.
    command
        .env("SSL_CERT_FILE", folder.path().join("ca.crt"))
        .env("HOME", folder.path());
    let output = prepare(&mut command).output().unwrap();
    let text = |bytes| {
        String::from_utf8(bytes)
            .unwrap()
            .replace(&format!("{}/", folder.path().display()), "")
    };
    match output.status.code() {
        Some(0) => Ok(text(output.stdout)),
        Some(1) => Err(text(output.stderr).trim().replace("porthole: ", "")),
        other => panic!("ended with {other:?}: {}", text(output.stderr)),
    }
}

fn check(file: impl AsRef<[u8]>) -> Result<String, String> {
    check_with(file.as_ref(), |command| command)
}

fn printed(arguments: &[&str]) -> String {
    String::from_utf8(porthole().args(arguments).output().unwrap().stdout).unwrap()
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let json = r#"{"$schema": "config.schema.json", "sessionGrace": "10m",
	"signIns": [{"name": "company", "issuer": "https:\/\/login.example.com", "clientId": 12345}],
	"clusters": [
		{"name": "prod", "label": "no", "server": "https://prod.example.com", "signIn": "company", "mode": null},
		{"name": "eks", "label": "Z\u00fcrich", "server": "https://prod.example.com", "signIn": "company",
		 "mode": "pinniped", "pinniped": {"authenticator": "company"}}]}"#;
    let utf16 = format!("\u{feff}{FLEET}");
    for file in [
        FLEET.into(),
        FLEET.replace('\n', "\r\n").into(),
        format!("\u{feff}# A comment\n---\n{FLEET}---\n").into(),
        utf16
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
        json.into(),
        FLEET
            .replace(
                "Grace: ",
                &format!("Grace:\n{}  ", "# A comment\n".repeat(90)),
            )
            .into(),
        FLEET
            .replace("label: no", "label: no\n    disable:\n    inCluster: ~")
            .into(),
        FLEET
            .replace("12345", "12345\n    parameters: {state: null}")
            .into(),
    ] {
        assert_eq!(check(file).as_deref(), Ok(CHECKED));
    }
}

#[test]
fn a_mistake_is_named_by_file_line_and_key() {
    for (old, new, error) in [
        (
            "sessionGrace",
            "session-grace",
            "1: session-grace: unknown key; did you mean sessionGrace?",
        ),
        ("10m", "a: b", "1: this is not YAML or JSON"),
        (
            "sessionGrace: 10m",
            "maxSessions: 200.0",
            "1: maxSessions: expected a whole number, with no point",
        ),
        (
            "sessionGrace: 10m",
            "local: s3cret",
            "1: local: expected true or false",
        ),
        (
            "label: no",
            "reasonPattern: INC",
            "9: clusters[0].reasonPattern: this key goes with `requireReason: true`",
        ),
        (
            "label: no",
            "reasonPattern: (INC\n    requireReason: true",
            "9: clusters[0].reasonPattern: found open group",
        ),
        (
            "label: no",
            "inCluster: s3cret",
            "9: clusters[0].inCluster: expected true or false",
        ),
        (
            "label: no",
            "disable: s3cret",
            "9: clusters[0].disable: expected a list",
        ),
        (
            "{ authenticator: company }",
            "s3cret",
            "17: clusters[1].pinniped: expected keys with values",
        ),
        (
            "label: no",
            "lable:",
            "9: clusters[0].lable: unknown key; did you mean label?",
        ),
        (
            "name: prod",
            "name:",
            "8: clusters[0].name: this key is required",
        ),
        (
            "sessionGrace",
            "```yaml\nsessionGrace",
            "1: this line is a Markdown fence",
        ),
        ("10m", "soon", "1: sessionGrace: expected a duration"),
        (
            "sessionGrace: 10m",
            "logFormat: xml",
            "1: logFormat: expected one of json, text",
        ),
        (
            "label: no",
            "disable: [file]",
            "9: clusters[0].disable[0]: expected one of files, sharing, previews, port-forward, debug-containers, run-on-many, pod-copies; did you mean files?",
        ),
        (
            "sessionGrace: 10m",
            "disable: [file]",
            "1: disable: expected one of files, sharing",
        ),
        (
            "label: no",
            "colour: red",
            "9: clusters[0].colour: unknown key; did you mean color?",
        ),
        (
            "label: no",
            "name: again",
            "9: \"name\" is already set on line 8",
        ),
        (
            "label: no",
            "label: [a]",
            "9: clusters[0].label: expected a single value",
        ),
        (
            "label: no",
            "context: a",
            "9: clusters[0].context: set only one of",
        ),
        (
            "    label: no",
            "\tlabel: no",
            "9: this line is indented with a tab",
        ),
        (
            "Grace: ",
            "Grace:\u{a0}",
            "1: this line has a no-break space",
        ),
        (
            "mode: pinniped",
            "mode: piniped",
            "16: clusters[1].mode: expected one of passthrough, pinniped, impersonate, local; did you mean pinniped?",
        ),
        (
            "    mode: pinniped\n",
            "",
            "16: clusters[1].pinniped: this key and `mode: pinniped` go together",
        ),
        (
            "authenticator: company",
            "",
            "17: clusters[1].pinniped.authenticator: this key is required",
        ),
        (
            "name: eks",
            "name: prod",
            "14: clusters[1].name: an earlier entry has this name",
        ),
        (
            "name: eks",
            "name: a/b",
            "14: clusters[1].name: expected letters",
        ),
        (
            "signIn: company",
            "signIn: compnay",
            "12: clusters[0].signIn: signIns has no \"compnay\"; did you mean company?",
        ),
        (
            "ca.crt",
            "none.crt",
            "11: clusters[0].certificateAuthority: cannot read none.crt",
        ),
        (
            "ca.crt",
            "client-secret",
            "11: clusters[0].certificateAuthority: ",
        ),
        (
            "https://login",
            "http://login",
            "4: signIns[0].issuer: expected an https address",
        ),
        (
            "clientId: 12345",
            "label: a",
            "3: signIns[0].clientId: this key is required with issuer",
        ),
        (
            "12345",
            "a\n    clientSecret: s3cret",
            "6: signIns[0].clientSecret: unknown key; did you mean clientSecret",
        ),
        (
            "12345",
            "a\n    clientSecretEnv: s3cret",
            "6: signIns[0].clientSecretEnv: no environment variable",
        ),
        (
            "12345",
            "a\n    trustedProxy: {from: [proxy]}",
            "6: signIns[0].trustedProxy.from: expected addresses",
        ),
        (
            "signIns:",
            "---\nsignIns:",
            "3: a second document starts here",
        ),
        (
            "sessionGrace: 10m",
            "tlsCert: ca.crt",
            " tlsKey: another setting requires this key",
        ),
    ] {
        let said = check(FLEET.replace(old, new)).unwrap_err();
        assert!(said.starts_with(&format!("f.yaml:{error}")), "{said}");
        assert!(!said.contains("s3cret"), "{said}");
    }
}

#[test]
fn a_scalar_means_what_was_written() {
    for label in [
        "007",
        "1.10",
        "0x1F",
        "1e3",
        "+1_000",
        "Off",
        ".NaN",
        "99999999999999999999",
    ] {
        let file = format!(
            "# é\nclusters:\n- &a {{name: a, server: 'https://a', label: &label {label}}}\n\
             - {{<<: *a, name: b}}\n- {{'<<': *a, name: c}}\n- {{name: d, server: 'https://a', label: *label}}"
        );
        let said = check(file).unwrap();
        assert_eq!(said.matches(&format!("({label:?})")).count(), 4, "{said}");
    }
}

#[test]
fn a_setting_is_taken_in_each_of_its_forms() {
    for (line, argument) in [
        ("disable: files", Some("--disable=files")),
        ("disable: [' files ']", Some("--disable=files")),
        ("disable: files,sharing", Some("--disable=files,sharing")),
        ("recordingInput: 'Yes'", Some("--recording-input")),
        ("recording: off", Some("--recording=off")),
        ("auditLog: audit.log", Some("--audit-log=audit.log")),
        ("recordingInput: off", None),
        ("debugImage: []", None),
        ("maxSessions: ~", None),
    ] {
        let said = check(FLEET.replace("sessionGrace: 10m", line)).unwrap();
        let first = said.lines().next().unwrap();
        assert_eq!(first.strip_prefix("from the file: "), argument, "{line}");
    }
}

#[test]
fn a_file_with_no_clusters_is_named_as_the_cause() {
    for (file, cause) in [
        ("", "f.yaml is empty"),
        ("# Nothing yet\n---\n", "f.yaml is empty"),
        ("maxSessions: 1", "f.yaml lists no clusters"),
    ] {
        let said = check(file).unwrap_err();
        assert!(said.starts_with(cause), "{said}");
    }
}

#[test]
fn check_refuses_what_serve_would() {
    for (lines, words) in [
        ("local: on\nauditLog: '-'", "give --audit-log a file"),
        ("auditLog: none/audit.log", "cannot open the audit log"),
        ("auditLog: ca.crt/audit.log", "cannot open the audit log"),
        ("auditLog: .", "cannot open the audit log"),
        (
            "recording: on\nrecordingStore: ca.crt/a",
            "cannot keep recordings",
        ),
        ("tlsCert: ca.crt\ntlsKey: ca.crt", "private key"),
        (
            "peers: a:1",
            "peerListen: another setting requires this key",
        ),
    ] {
        let file = FLEET.replace("sessionGrace: 10m", lines);
        for action in [&["config", "check"][..], &["serve", "--listen=127.0.0.1:0"]] {
            let said = run(action, file.as_bytes(), |command| command).unwrap_err();
            assert!(said.contains(words), "{action:?}: {said}");
        }
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    // Local mode's refusal quotes the address that won.
    let winner = |variable: Option<&str>, flag: Option<&str>| {
        let said = check_with(b"local: true\nlisten: 0.0.0.0:1", |command| {
            command
                .envs(variable.map(|value| ("PORTHOLE_LISTEN", value)))
                .args(flag)
        });
        said.unwrap_err().pop()
    };
    assert_eq!(winner(None, None), Some('1'));
    assert_eq!(winner(Some("0.0.0.0:2"), None), Some('2'));
    assert_eq!(
        winner(Some("0.0.0.0:2"), Some("--listen=0.0.0.0:3")),
        Some('3')
    );
}

#[test]
fn a_file_past_a_limit_is_refused() {
    assert!(
        check("#".repeat(3 << 20))
            .unwrap_err()
            .contains("limit of 1 MiB")
    );
    assert!(
        check(format!("a: {}{}", "[".repeat(50), "]".repeat(50)))
            .unwrap_err()
            .contains("too deeply")
    );
    let many = format!(
        "signIns: [&a {{name: a, scopes: [{}]}}{}]",
        "s,".repeat(300),
        ", *a".repeat(300)
    );
    assert!(check(many).unwrap_err().contains("more than 50000 values"));
}

#[test]
fn the_published_schema_is_current() {
    let published = include_str!("../../../../docs/config.schema.json");
    assert!(
        printed(&["config", "schema"]) == published,
        "run `porthole config schema > docs/config.schema.json`"
    );
}

#[test]
fn the_help_begins_with_a_dozen_flags_and_groups_the_rest() {
    let flags = |help: &str| help.matches("\n      --").count();
    let (short, long) = (printed(&["serve", "-h"]), printed(&["serve", "--help"]));
    assert_eq!(flags(&short), 12, "{short}");
    let (_, options) = long.split_once("Options:").unwrap();
    let (common, grouped) = options.split_once("\nThe process:").unwrap();
    assert_eq!(flags(common), 12, "{common}");
    assert!(grouped.contains("--peer-listen"));
}

#[test]
fn bash_completes_a_flag_and_its_value() {
    let complete = |words: &str| {
        let script = printed(&["completions", "bash"]);
        let ask = r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _porthole porthole "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        let script = format!("{script}\nCOMP_WORDS=(porthole {words})\n{ask}");
        let output = Command::new("bash").args(["-c", &script]).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(complete("serve --tls-"), "--tls-cert --tls-key\n");
    assert_eq!(complete("serve --recording r"), "required\n");
}

#[test]
fn the_manual_has_every_flag_and_key() {
    fn keys(schema: &Value, prefix: &str) -> Vec<String> {
        let all = schema["properties"].as_object().into_iter().flatten();
        all.flat_map(|(key, inner)| {
            let own = inner["items"]["properties"]
                .is_null()
                .then(|| format!("`{prefix}{key}`"));
            let below = [keys(inner, &format!("{key}.")), keys(&inner["items"], "")];
            own.into_iter().chain(below.concat())
        })
        .collect()
    }
    let manual = include_str!("../../../../docs/reference/configuration.md");
    let help = printed(&["serve", "--help"]);
    let flags = help
        .lines()
        .filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let mut names = keys(
        &serde_json::from_str(&printed(&["config", "schema"])).unwrap(),
        "",
    );
    names.extend(flags.map(|flag| format!("`--{flag}")));
    assert!(
        names.iter().any(|name| name == "`pinniped.authenticator`")
            && names.iter().any(|name| name == "`--listen")
    );
    names.retain(|name| !manual.contains(&format!("| {name}")));
    assert_eq!(
        names, [""; 0],
        "docs/reference/configuration.md lacks these"
    );
}

#[test]
fn the_manual_has_each_flags_default() {
    let manual = include_str!("../../../../docs/reference/configuration.md");
    let help = printed(&["serve", "--help"]);
    let defaults = help.split("\n      --").filter_map(|entry| {
        let (_, default) = entry.split_once("  [default: ")?;
        Some((entry.split(' ').next()?, default.split(']').next()?))
    });
    let defaults: Vec<_> = defaults.collect();
    assert!(defaults.contains(&("listen", "127.0.0.1:8080")));
    for (flag, default) in defaults {
        let start = format!("| `--{flag} ");
        let row = manual.lines().find(|row| row.starts_with(&start));
        let cell = row.and_then(|row| row.split(" | ").nth(2));
        assert_eq!(cell.map(|it| it.trim_matches('`')), Some(default), "{flag}");
    }
}

#[test]
fn the_manuals_examples_are_good() {
    let pages = [
        include_str!("../../../../docs/reference/configuration.md"),
        include_str!("../../../../docs/reference/sign-in.md"),
    ];
    let blocks = pages.iter().flat_map(|page| {
        page.split("```")
            .filter_map(|block| block.strip_prefix("yaml\n"))
    });
    let examples: Vec<_> = blocks
        .filter(|block| !block.starts_with("apiVersion"))
        .collect();
    assert!(examples.len() >= 6);
    for example in examples {
        assert!(check(example).unwrap().contains("cluster "), "{example}");
    }
}
