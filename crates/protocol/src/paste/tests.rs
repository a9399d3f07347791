use super::*;
use crate::claims::tests::jwt;
use proptest::prelude::*;

fn found(text: &str) -> Result<String, PasteError> {
    read(text, None).map(|token| token.reveal().to_owned())
}

fn wrap(text: &str, width: usize, newline: &str) -> String {
    let lines: Vec<_> = text
        .as_bytes()
        .chunks(width)
        .map(String::from_utf8_lossy)
        .collect();
    lines.join(newline)
}

fn kubeconfig(user: &str) -> String {
    format!(
        "apiVersion: v1\ncurrent-context: prod\ncontexts:\n\
         - name: dev\n  context: {{user: a}}\n- name: prod\n  context:\n    user: b\n\
         users:\n- name: a\n  user:\n    token: dev-token\n- name: b\n  user:\n    {user}\n"
    )
}

#[test]
fn documents_give_their_token() {
    let token = jwt(r#"{"sub":"ann"}"#);
    let encoded = STANDARD.encode(&token);
    let credential = format!(r#"{{"kind":"ExecCredential","status":{{"token":"{token}"}}}}"#);
    for text in [
        encoded.clone(),
        wrap(&encoded, 76, "\n"),
        format!("  token: {encoded}\n"),
        format!("\"token\": \"{token}\","),
        format!("apiVersion: v1\ndata:\n  ca.crt: LS0t\n  token: {encoded}\nkind: Secret\n"),
        format!(
            "Name:  ci\nType:  x\n\nData\n====\ntoken:      {}\nca.crt:     1 bytes\n",
            wrap(&token, 80, "\n")
        ),
        wrap(&credential, 80, "\r\n"),
        format!("kind: TokenRequest\nstatus:\n  token: {token}\n"),
        kubeconfig(&format!("token: \"{token}\"")),
        format!(
            "\u{feff}{}",
            kubeconfig(&format!("token: {token} # mine")).replace('\n', "\r\n")
        ),
        kubeconfig(&format!("auth-provider: {{config: {{id-token: {token}}}}}")),
        format!(r#"{{"users":[{{"name":"a","user":{{"token":"{token}"}}}}]}}"#),
        BearerToken::new(&token).unwrap().subprotocol(),
    ] {
        assert_eq!(found(&text).as_ref(), Ok(&token), "{text}");
    }
}

#[test]
fn a_command_line_gives_its_token() {
    for token in [&jwt(r#"{"sub":"ann"}"#), "kubeconfig-u-1:x9", "YWJjZA=="] {
        for form in [
            "TOKEN=@",
            "export TOKEN=\"@\"",
            "$ export K8S='@'; echo done",
            "$env:KUBE_TOKEN = \"@\"",
            "--token=@",
            "kubectl --token @ get pods",
            "-H \"Authorization: Bearer @\"",
            "curl -k -H 'authorization: Bearer @' https://k8s.example/api?limit=1",
        ] {
            for token_as_shown in [token.to_owned(), wrap(token, 7, "\n")] {
                let text = form.replace('@', &token_as_shown);
                assert_eq!(found(&text).as_deref(), Ok(token), "{text}");
            }
        }
    }
    for text in [
        "TOKEN=$(kubectl create token ci)",
        "kubectl --token=\"$TOKEN\" get pods",
        "-H \"Authorization: Bearer $TOKEN\"",
    ] {
        assert_eq!(found(text), Err(PasteError::Command), "{text}");
    }
}

#[test]
fn a_prompt_is_taken_off() {
    let signed = |length| format!("eyJhbGci.eyJzdWIi.{}", "s".repeat(length));
    for token in [
        signed(342),
        signed(86),
        format!("sha256~{}", "a".repeat(43)),
    ] {
        for prompt in [
            "ann@host:~/src$ ",
            "[ann@host ~]$ ",
            "bash-5.2# ",
            "%\nann@mac ~ % ",
            "\n(venv) ann@host:~$",
            "➜  ~ ",
        ] {
            for shown in [token.clone(), wrap(&token, 80, "\n")] {
                assert_eq!(found(&format!("{shown}{prompt}")).as_ref(), Ok(&token));
            }
        }
    }
    let screen = format!("$ kubectl create token ci\n{}\n$ ", signed(342));
    assert_eq!(found(&screen), Ok(signed(342)));
    assert_eq!(found("opaque\nann@host:~$ ").as_deref(), Ok("opaque"));
    assert_eq!(found(&signed(350)), Ok(signed(350)));
}

#[test]
fn only_a_document_needs_its_reader() {
    assert_eq!(read_plain("Bearer abc").unwrap().unwrap().reveal(), "abc");
    assert_eq!(read_plain("kubectl get"), Some(Err(PasteError::Command)));
    assert_eq!(read_plain(&kubeconfig("token: abc")), None);
    assert_eq!(read_plain(r#" {"token": "abc"}"#), None);
}

#[test]
fn a_key_that_means_something_else_hides_no_token() {
    let reply = r#"{"status": 200, "data": "x", "users": 3, "token": {}, "id_token": "abc"}"#;
    assert_eq!(found(reply).as_deref(), Ok("abc"));
}

#[test]
fn the_clusters_own_context_comes_before_the_current_one() {
    let config = kubeconfig("token: prod-token");
    assert_eq!(read(&config, Some("dev")).unwrap().reveal(), "dev-token");
    let by_second_name = read_among(&config, &["Development", "dev"]);
    assert_eq!(by_second_name.unwrap().reveal(), "dev-token");
    assert_eq!(read(&config, Some("other")).unwrap().reveal(), "prod-token");
    assert_eq!(
        found(&config.replace("current-context: prod", "")),
        Err(PasteError::Ambiguous)
    );
}

#[test]
fn another_clusters_token_is_never_taken() {
    let config = kubeconfig("token: prod-token").replace("{user: a}", "{user: a, cluster: dev}");
    assert_eq!(read(&config, Some("staging")), Err(PasteError::Ambiguous));
    assert_eq!(read(&config, Some("prod")).unwrap().reveal(), "prod-token");
}

#[test]
fn a_user_without_a_token_never_gets_another_users() {
    let error = |user| found(&kubeconfig(user)).unwrap_err();
    assert_eq!(
        error("client-certificate-data: LS0t"),
        PasteError::Certificate
    );
    assert_eq!(error("token: REDACTED"), PasteError::Redacted);
    assert_eq!(error("username: ann"), PasteError::NoToken);
    let plugin = "exec: {command: aws, args: [eks, get-token, '$(x) y'], env: [{name: AWS_PROFILE, value: p}]}";
    assert_eq!(
        error(plugin).command(),
        Some("env AWS_PROFILE=p aws eks get-token '$(x) y'")
    );
}

#[test]
fn tokens_that_are_no_jwt_stay_as_they_are() {
    for token in [
        "k8s-aws-v1.aHR0cHM6Ly9z",
        "kubeconfig-u-1:x9",
        "token-ab:cd",
        "YWJjZA==",
        "sha256~a_b",
    ] {
        assert_eq!(found(token).as_deref(), Ok(token));
    }
}

#[test]
fn what_is_no_token_says_why() {
    assert_eq!(found(" \n"), Err(TokenError::Empty.into()));
    assert_eq!(found("abc…"), Err(TokenError::BadCharacter(4).into()));
    assert_eq!(found("$ kubectl create token ci"), Err(PasteError::Command));
    assert_eq!(
        found(&"a".repeat(MAX_PASTE_LEN + 1)),
        Err(PasteError::TooLong)
    );
    assert_eq!(
        found(&format!("kind: {}", "[".repeat(100_000))),
        Err(PasteError::NoToken)
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_token_is_found_however_it_was_pasted(
        token in "[a-z0-9]{4}\\.[A-Za-z0-9+/_.-]{1,200}",
        prefix in "(|Bearer |bearer |Authorization: Bearer |token: )",
        quote in "(|\"|')",
        quote_all: bool,
        outside in "[ \t\r\n\u{a0}]{0,3}",
        newline in "(\n|\r\n| \n  | )",
        width in 10..250usize,
    ) {
        let wrapped = wrap(&token, width, &newline);
        let text = if quote_all {
            format!("{outside}{quote}{prefix}{wrapped}{quote}{outside}")
        } else {
            format!("{outside}{prefix}{quote}{wrapped}{quote}{outside}")
        };
        prop_assert_eq!(found(&text), Ok(token));
    }

    #[test]
    fn any_text_gives_a_header_safe_token_or_an_error(text in "(kind: |\\{|token: )?(\\PC|[\n:\\[\\]{}&*-]){0,80}") {
        if let Ok(token) = found(&text) {
            prop_assert!(token.bytes().all(|byte| byte.is_ascii_graphic()));
        }
    }
}
