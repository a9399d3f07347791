//! A link to a gateway: the stdin and stdout of an exec.
//!
//! The exec's process hands both to the keeper, and then only waits for the keeper
//! to let it go. So no byte passes through it, and nothing can block it.

use core::mem::MaybeUninit;

use porthole_keeper::wire::{self, FromKeeper, Hello, MAX_FRAME, Queue, Refusal, ToKeeper};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, OwnedFd};
use rustix::io::{IoSlice, IoSliceMut, ioctl_fionbio, read};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use crate::Outcome;
use crate::folder::Folder;
use crate::system::{standard, write_all};

/// How long a gateway may take over its first frames.
const PATIENCE: Timespec = Timespec {
    tv_sec: 60,
    tv_nsec: 0,
};
/// Room for a [`Hello`], and for what a later gateway may add to it.
pub const MAX_HELLO: usize = 512;

/// The keeper's end.
pub struct Link {
    pub input: OwnedFd,
    pub output: OwnedFd,
    pub inbox: Queue<MAX_FRAME>,
    pub outbox: Queue<MAX_FRAME>,
    /// The exec's process exits when this is closed.
    _process: Option<OwnedFd>,
}

impl Link {
    pub fn new(input: OwnedFd, output: OwnedFd, process: Option<OwnedFd>) -> Option<Self> {
        ioctl_fionbio(&input, true)
            .and(ioctl_fionbio(&output, true))
            .ok()?;
        Some(Self {
            input,
            output,
            inbox: Queue::default(),
            outbox: Queue::default(),
            _process: process,
        })
    }

    /// What a `process` has handed over.
    pub fn receive(process: OwnedFd) -> Option<(Self, Hello)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let (mut frame, mut extra) = ([0; MAX_HELLO], RecvAncillaryBuffer::new(&mut space));
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        let got = recvmsg(
            &process,
            &mut [IoSliceMut::new(&mut frame)],
            &mut extra,
            flags,
        )
        .ok()?;
        let RecvAncillaryMessage::ScmRights(mut files) = extra.drain().next()? else {
            return None;
        };
        let link = Self::new(files.next()?, files.next()?, Some(process));
        match ToKeeper::parse(&frame[..got.bytes])? {
            ToKeeper::Hello(hello) => Some((link?, hello)),
            _ => None,
        }
    }

    /// Closes it, and says why if no frame is half sent.
    pub fn refuse(self, why: Refusal) {
        if self.outbox.is_empty() {
            say(&self.output, why);
        }
    }
}

fn say(output: impl AsFd, why: Refusal) {
    let mut frame = Queue::<32>::default();
    FromKeeper::Refused(why).write(&mut |it| _ = frame.push(it));
    write_all(output, &frame);
}

/// Reads just one frame from stdin.
pub fn read_frame(buffer: &mut [u8]) -> Outcome<&[u8]> {
    let (input, mut filled) = (standard(0), 0);
    loop {
        let length = wire::length(&buffer[..filled]).unwrap_or(wire::HEADER);
        if filled == length {
            return Ok(&buffer[..length]);
        }
        let missing = buffer
            .get_mut(filled..length)
            .ok_or("a frame is too long")?;
        let is_ready = poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&PATIENCE)) == Ok(1);
        match is_ready.then(|| read(input, missing)) {
            Some(Ok(count @ 1..)) => filled += count,
            _ => return Err("its gateway has gone"),
        }
    }
}

/// The exec's process.
pub fn run(folder: Folder) -> Outcome {
    let mut buffer = [0; MAX_HELLO];
    let hello = read_frame(&mut buffer)?;
    let Some(keeper) = folder.connect()? else {
        say(standard(1), Refusal::Gone);
        return Ok(());
    };
    let files = [standard(0), standard(1)];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut extra = SendAncillaryBuffer::new(&mut space);
    extra.push(SendAncillaryMessage::ScmRights(&files));
    sendmsg(
        &keeper,
        &[IoSlice::new(hello)],
        &mut extra,
        SendFlags::NOSIGNAL,
    )
    .or(Err("it cannot hand the link over"))?;
    read(&keeper, &mut [0_u8]).ok();
    Ok(())
}
