//! Following a durable shell from one gateway to the next.

use super::stream::Wish;
use super::{Client, StreamEvent};
use crate::failure::{Failure, Refusal};
use crate::launch::End;
use crate::session::{FromClient, StreamId};

/// How long to wait, in milliseconds, after a gateway has declined to take a shell up.
const PAUSE: u64 = 500;

/// Whether `failure` says only that the gateway which was asked does not hold the shell.
fn is_elsewhere(failure: &Failure) -> bool {
    use Refusal::{Moved, ReplicaLost, ShuttingDown, UnknownSession};
    let codes = [Moved, ReplicaLost, ShuttingDown, UnknownSession];
    codes.into_iter().any(|code| failure.is(code))
}

impl Client {
    /// Takes the `end` of a stream, if that is no end of its shell.
    pub(super) fn begins_to_move(&mut self, stream: StreamId, end: &End) -> bool {
        let Some(found) = self.stream(stream) else {
            return false;
        };
        let is_lost = matches!(end, End::Failed(why) if is_elsewhere(why));
        if !(is_lost && found.durable.is_some() && found.in_control()) {
            return false;
        }
        (found.moving, found.attached) = (true, false);
        self.emit(stream, StreamEvent::Linked(false));
        true
    }

    /// Takes the last frame of such a stream, or of one that was to close such a
    /// shell, and has the shell taken up.
    pub(super) fn moves(&mut self, stream: StreamId, remains: &Option<Failure>, now: u64) -> bool {
        let Some(found) = self.stream(stream) else {
            return false;
        };
        let (frame, mut paused_until) = (
            FromClient::Detach {
                stream,
                keep: false,
            },
            None,
        );
        let frame = match &mut found.wish {
            Wish::Close { session, .. } => {
                let is_lost = remains.as_ref().is_some_and(is_elsewhere);
                let Some(shell) = found.durable.take_if(|_| is_lost) else {
                    return false;
                };
                *session = None;
                FromClient::TakeUp {
                    stream,
                    session: shell,
                    size: found.size,
                    take: true,
                    from: None,
                }
            }
            Wish::Resume { take, .. } if found.moving => {
                found.wish = Wish::TakeUp { take: *take };
                frame
            }
            Wish::TakeUp { .. } if found.moving => {
                paused_until = Some(now + PAUSE);
                frame
            }
            _ => return false,
        };
        found.cut();
        found.paused_until = paused_until;
        self.send(frame);
        true
    }
}
