use super::*;
use crate::tools::testing::{offline, target};

pub const FIRST: Job = Job(FIRST_JOB);

pub fn file(id: u32, size: u64) -> LocalFile {
    LocalFile {
        id: FileId(id),
        name: format!("f{id}"),
        size,
    }
}

fn uploading(size: u64) -> Transfers {
    let mut transfers = Transfers::default();
    transfers.upload(&target(), "/tmp/", vec![file(0, size)]);
    transfers
}

/// Sends every piece that `effects` lead to, and counts their bytes.
fn send_all(transfers: &mut Transfers, mut effects: Vec<ToolEffect>) -> usize {
    let mut sent = 0;
    while let [ToolEffect::SendPiece(job, _, length)] = effects[..] {
        sent += length;
        effects = transfers.piece_sent(job, true);
    }
    sent
}

#[test]
fn three_run_at_a_time_and_the_next_starts_before_a_socket_is_let_go() {
    let mut transfers = Transfers::default();
    let files = (0..5).map(|id| file(id, 1)).collect();
    assert_eq!(transfers.upload(&target(), "/", files).len(), AT_ONCE);
    let effects = transfers.report(FIRST, Event::End(Ok(String::new())));
    assert!(matches!(
        effects[..],
        [
            ToolEffect::Start(_, Work::Upload(_, _, FileId(3))),
            ToolEffect::Cancel(FIRST)
        ]
    ));
}

#[test]
fn an_upload_stays_within_the_window_and_reads_one_piece_at_a_time() {
    let size = (WINDOW * PIECE + 5) as u64;
    let mut transfers = uploading(size);
    let first = transfers.report(FIRST, Event::Progress(0, Some(size)));
    assert_eq!(transfers.report(FIRST, Event::Progress(0, Some(size))), []);
    assert_eq!(send_all(&mut transfers, first), WINDOW * PIECE);
    let more = transfers.report(FIRST, Event::Progress(PIECE as u64, Some(size)));
    assert_eq!(send_all(&mut transfers, more), 5);
    assert!(transfers.list[0].can_cancel());
    transfers.report(FIRST, Event::Progress(size, Some(size)));
    assert!(!transfers.list[0].can_cancel());
}

#[test]
fn a_loss_after_the_last_byte_leaves_the_result_open() {
    for (readable, words) in [
        (true, "The file may have been written"),
        (false, "Not transferred"),
    ] {
        let mut transfers = uploading(5);
        transfers.report(FIRST, Event::Progress(0, Some(5)));
        transfers.piece_sent(FIRST, readable);
        transfers.report(FIRST, Event::End(Err(offline().into())));
        assert_eq!(transfers.list[0].aftermath(), words);
    }
}

#[test]
fn only_replace_overwrites() {
    let overwrites = |input| {
        let mut transfers = uploading(5);
        transfers.report(FIRST, Event::End(Err(Stop::Exists)));
        assert_eq!(transfers.input(input).len(), 1);
        assert_eq!(transfers.input(input), [], "a second click");
        matches!(transfers.list[0].operation, Operation::Upload { overwrite, .. } if overwrite)
    };
    assert!(overwrites(Input::Replace(FIRST)));
    assert!(!overwrites(Input::Retry(FIRST)));
}

#[test]
fn a_file_is_held_until_its_transfer_is_dismissed() {
    let mut transfers = uploading(5);
    assert_eq!(transfers.input(Input::Dismiss(FIRST)), []);
    assert_eq!(transfers.input(Input::Cancel(FIRST)), [FIRST.cancel()]);
    let released = transfers.input(Input::Dismiss(FIRST));
    assert_eq!(released, [ToolEffect::Release(FileId(0))]);
    assert!(transfers.list.is_empty());
}

#[test]
fn a_cut_upload_goes_on_from_what_the_gateway_has_until_that_gives_up() {
    let (size, had) = (20 * PIECE as u64, 3 * PIECE as u64);
    let mut transfers = uploading(size);
    transfers.report(FIRST, Event::Key("key".into()));
    let first = transfers.report(FIRST, Event::Progress(0, Some(size)));
    send_all(&mut transfers, first);
    let cut =
        |transfers: &mut Transfers| transfers.report(FIRST, Event::End(Err(offline().into())));
    assert_eq!(cut(&mut transfers), [FIRST.wait(0)]);
    assert!(transfers.list[0].hindrance().is_some());
    let resume = Work::Upload(target(), Operation::Resume("key".into()), FileId(0));
    assert_eq!(transfers.elapsed(FIRST), [ToolEffect::Start(FIRST, resume)]);
    transfers.report(FIRST, Event::Resumed(had));
    let next = transfers.report(FIRST, Event::Progress(had, Some(size)));
    assert_eq!(next, [ToolEffect::SendPiece(FIRST, had, PIECE)]);
    assert_eq!(transfers.list[0].hindrance(), None);

    let tries = (0..1000)
        .take_while(|_| cut(&mut transfers) != [FIRST.cancel()])
        .count();
    assert_eq!(tries as u32 * RETRY_SECONDS, RESUME_SECONDS);
    assert_eq!(transfers.list[0].aftermath(), "Not transferred");
}

#[test]
fn a_cancel_during_a_cut_reaches_the_gateway_afterwards() {
    let mut transfers = uploading(5);
    transfers.report(FIRST, Event::Key("key".into()));
    transfers.report(FIRST, Event::End(Err(offline().into())));
    assert_eq!(transfers.input(Input::Cancel(FIRST)), []);
    assert_eq!(transfers.elapsed(FIRST).len(), 1);
    assert_eq!(transfers.report(FIRST, Event::Resumed(0)), [FIRST.cancel()]);
}
