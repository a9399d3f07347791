use super::*;
use proptest::prelude::*;

const START: &[u8] = b"\x1b]7717;start;m1\x07";
const END: &[u8] = b"\x1b]7717;end;m1\x07";
const MISSING: &str = r#"OCI runtime exec failed: exec: "sh": executable file not found in $PATH"#;

fn launch(command: Option<&str>, windows: bool) -> Launch {
    let command = command.map(str::to_owned);
    Launch::new(
        &Program {
            command,
            windows,
            ..Program::default()
        },
        Size { cols: 80, rows: 24 },
        "m1",
    )
}

fn missing() -> Option<Outcome> {
    Some(Outcome::Failed(MISSING.into()))
}

#[test]
fn every_shell_is_tried_before_giving_up() {
    let mut launch = launch(None, false);
    let end = (0..9).find_map(|_| launch.finish(missing(), true));
    let tried = ["sh", "/bin/sh", "bash", "powershell.exe", "cmd.exe"]
        .map(String::from)
        .to_vec();
    let message = MISSING.into();
    assert_eq!(
        end,
        Some(End::Failed(Failure::NotStarted { tried, message }))
    );
}

#[test]
fn windows_gets_powershell_then_cmd() {
    let mut launch = launch(None, true);
    assert_eq!(launch.argv(), ["powershell.exe"]);
    let error = "hcs::System::CreateProcess: The system cannot find the file specified.";
    assert_eq!(
        launch.finish(Some(Outcome::Failed(error.into())), true),
        None
    );
    assert_eq!(launch.argv(), ["cmd.exe"]);
    assert_eq!(
        launch.finish(Some(Outcome::Exited(0)), true),
        Some(End::Unconfirmed)
    );
}

#[test]
fn an_exit_code_falls_back_only_before_the_start_mark() {
    let mut launch = launch(None, false);
    launch.observe(MISSING.as_bytes());
    assert_eq!(launch.finish(Some(Outcome::Exited(126)), true), None);
    launch.observe(START);
    launch.observe(MISSING.as_bytes());
    assert_eq!(
        launch.finish(Some(Outcome::Exited(127)), true),
        Some(End::Exited(127))
    );
}

#[test]
fn a_running_command_is_never_run_again() {
    let mut launch = launch(Some("migrate"), false);
    launch.observe(START);
    launch.observe(MISSING.as_bytes());
    assert!(launch.finish(missing(), true).is_some());
}

#[test]
fn success_without_the_end_mark_counts_only_under_v4() {
    let end = |outcome, v5| {
        let mut launch = launch(None, false);
        launch.observe(START);
        launch.finish(outcome, v5)
    };
    let is_lost = |end| matches!(end, Some(End::Failed(Failure::Lost { .. })));
    assert!(is_lost(end(Some(Outcome::Exited(0)), true)));
    assert!(is_lost(end(None, false)));
    assert_eq!(end(Some(Outcome::Exited(0)), false), Some(End::Exited(0)));
}

#[test]
fn a_kubelet_error_is_not_a_missing_shell() {
    let message = "unable to upgrade connection: Unauthorized".to_owned();
    let end = launch(None, false).finish(Some(Outcome::Failed(message.clone())), true);
    assert_eq!(end, Some(End::Failed(Failure::Stream { message })));
}

#[test]
fn a_command_is_an_argument_and_then_words() {
    let line = r#"/app 'a b' "" C:\x"#;
    let mut launch = launch(Some(line), false);
    for _ in 0..3 {
        assert_eq!(launch.argv()[4], line);
        assert_eq!(launch.finish(missing(), true), None);
    }
    assert_eq!(launch.argv(), ["/app", "a b", "", r"C:\x"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x706f_7274),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_marks_are_found_however_output_is_cut(between: Vec<u8>, after: Vec<u8>, step in 1..40usize) {
        let mut launch = launch(None, false);
        for piece in [START, &between, END, &after].concat().chunks(step) {
            launch.observe(piece);
        }
        prop_assert!(launch.started());
        prop_assert_eq!(launch.finish(Some(Outcome::Exited(0)), true), Some(End::Exited(0)));
    }
}
