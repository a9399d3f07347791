//! Floods and pastes.

use crate::setup::{Setup, count_to, eventually, unique};
use crate::tab::SIZE;

#[tokio::test]
async fn a_terminal_that_stops_parsing_holds_up_nothing_and_then_skips() {
    let setup = Setup::new(&["--session-buffer=32KiB"]).await;
    let mut tab = setup.tab("test-sa").await;
    let (flooded, other) = (tab.shell().await, tab.shell().await);
    let seconds = unique();
    tab.terminal(flooded).stalled = true;
    tab.type_in(flooded, &format!("{}; sleep {seconds}\r", count_to(60000)))
        .await;
    eventually("the flood is over", || {
        setup.is_sleeping("test-pod", &seconds)
    })
    .await;
    assert_eq!(tab.ask(other, "free").await, "free");
    assert!(tab.terminal(flooded).unparsed <= 64 * 1024);

    tab.terminal(flooded).stalled = false;
    // First comes the screen, and then the scrollback.
    tab.sees(flooded, "60000\r\n").await;
    tab.sees(flooded, "59000\r\n").await;
    let terminal = tab.terminal(flooded);
    assert!(terminal.skipped > 200_000, "{}", terminal.skipped);
    let picture = terminal.picture();
    let numbers = picture
        .split("\r\n")
        .filter_map(|line| line.parse::<u32>().ok());
    let numbers: Vec<_> = numbers.collect();
    assert!(numbers.len() > 5000);
    assert!(numbers.iter().copied().eq(numbers[0]..=60000));
}

#[tokio::test]
async fn ctrl_c_ends_a_flood_while_its_output_is_unread() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    let seconds = unique();
    let flood = format!("sh -c 'trap \"exec sleep {seconds}\" INT; yes'\r");
    tab.type_in(shell, &flood).await;
    tab.sees(shell, "y\r\ny\r\n").await;
    tab.terminal(shell).stalled = true;
    tab.type_in(shell, "\x03").await;
    eventually("it is interrupted", || {
        setup.is_sleeping("test-pod", &seconds)
    })
    .await;
}

#[tokio::test]
async fn a_reconnection_inside_the_buffer_replays_more_than_a_scrollback() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let file = format!("/tmp/go-{}", unique());
    let command = tab.command(&format!(
        "until [ -e {file} ]; do sleep 0.1; done; {}",
        count_to(30000)
    ));
    tab.id(command).await;
    tab.cut();
    setup.kubectl(&format!("exec test-pod -- touch {file}"));
    eventually("it ends", || setup.gateway.log().contains("exit 0")).await;
    tab.connect().await.unwrap();
    tab.ended(command).await;
    let numbers: String = (1..=30000).map(|number| format!("{number}\r\n")).collect();
    assert!(tab.terminal(command).text.contains(&numbers));
    assert_eq!(tab.terminal(command).snapshots, 0);
}

#[tokio::test]
async fn a_megabyte_paste_arrives_whole_and_blocks_no_other_terminal() {
    let setup = Setup::new(&["--session-max-frame=8KiB"]).await;
    let mut tab = setup.tab("test-sa").await;
    let other = tab.shell().await;
    let file = format!("/tmp/go-{}", unique());
    let reader = tab.command(&format!(
        "stty raw -echo; echo raw; until [ -e {file} ]; do sleep 0.1; done; \
         head -c 1048576 | sha256sum"
    ));
    tab.sees(reader, "raw").await;
    let paste: Vec<u8> = (0..1u32 << 20).map(|i| (i % 251) as u8).collect();
    assert!(tab.client.input(reader, &paste));
    assert_eq!(tab.ask(other, "free").await, "free");
    tab.cut();
    tab.connect().await.unwrap();
    tab.ask(other, &format!("$(touch {file})")).await;

    let sum = ring::digest::digest(&ring::digest::SHA256, &paste);
    let sum: String = sum
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    tab.sees(reader, &sum).await;
}

#[tokio::test]
async fn a_snapshot_longer_than_the_window_arrives_whole() {
    let setup = Setup::new(&[]).await;
    let mut old = setup.tab("test-sa").await;
    let wide = r#"printf '%070d\n' $(seq 3000) | cat; echo last; read _"#;
    let command = old.command(wide);
    old.sees(command, "last\r\n").await;
    let mut new = old.twin(&setup.gateway, &old.token).await;
    let resumed = new.client.resume(&old.id(command).await, SIZE);
    new.sees(resumed, "last").await;
    assert!(new.terminal(resumed).text.len() > 3 * 64 * 1024);
    assert_eq!(
        new.terminal(resumed).picture(),
        old.terminal(command).picture()
    );
}
