//! Starting the shell, and holding its terminal until it has ended.

use core::ffi::CStr;

use porthole_keeper::wire::{self, MAX_DATA, MAX_FRAME, Order, Refusal, Size, ToKeeper};
use porthole_keeper::{Action, Keeper};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::{Errno, fcntl_dupfd_cloexec, read, write};
use rustix::net::{SocketFlags, accept_with};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::Outcome;
use crate::folder::Folder;
use crate::link::{Link, MAX_HELLO, read_frame};
use crate::runtime::Environment;
use crate::system::{self, now, set_standard, standard};

/// How much output is held.
const HISTORY: usize = 1 << 20;
/// The longest first frame. Linux takes no longer word in a command than half of it.
const MAX_START: usize = 256 << 10;
/// How much is read after the shell has exited. A terminal holds less, so the rest is a job's that it left.
const LAST_OUTPUT: usize = 128 << 10;

/// The keeper, and all that it has open.
struct Holder {
    keeper: Keeper<'static>,
    terminal: OwnedFd,
    listener: OwnedFd,
    signals: OwnedFd,
    nothing: OwnedFd,
    link: Option<Link>,
    /// A connection that has yet to hand over its link.
    caller: Option<OwnedFd>,
    shell: Pid,
    /// The shell's exit code and how much more is read, until its output is in.
    ending: Option<(u64, usize)>,
    /// The process that carries out an order, and its output.
    order: Option<(Pid, OwnedFd)>,
    /// The words of both commands, and how many are the shell's.
    commands: (&'static [u8], usize),
    environment: Environment,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = &CStr> {
    let words = bytes.split_inclusive(|it| *it == 0);
    words.filter_map(|it| CStr::from_bytes_with_nul(it).ok())
}

/// The exec that starts a shell. Its stdin and stdout are the first link.
pub fn run(folder: Folder, environment: Environment) -> Outcome {
    // No other process of this user's can then read the key.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
    let (start, mut hello) = (read_frame(system::allocate(MAX_START)?)?, [0; MAX_HELLO]);
    let (Some(ToKeeper::Start(size, count, commands)), Some(ToKeeper::Hello(hello))) = (
        ToKeeper::parse(start),
        ToKeeper::parse(read_frame(&mut hello)?),
    ) else {
        return Err("it was not told what to start");
    };
    let (terminal, shells_end) = system::open_terminal().ok_or("it cannot open a terminal")?;
    resize(&terminal, size);
    let nothing = open(c"/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
        .or(Err("it cannot open /dev/null"))?;
    let own = |number| fcntl_dupfd_cloexec(standard(number), 3).ok();
    let link = own(0)
        .zip(own(1))
        .and_then(|(input, output)| Link::new(input, output, None));
    let working_folder = open(c".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    let (ring, listener) = (system::allocate(HISTORY)?, folder.listen()?);

    // The runtime may kill the exec's own process, so the keeper is its child. That
    // one stays to collect it, which many a container's first process would not.
    if let Some(keeper) = system::fork().inspect_err(|_| folder.remove())? {
        drop((link, terminal, shells_end, listener));
        // Stderr stays open, since containerd closes an exec's stdin when either output ends.
        set_standard([nothing.as_fd(), nothing.as_fd(), standard(2)])?;
        process::waitpid(Some(keeper), WaitOptions::empty()).ok();
        folder.remove();
        return Ok(());
    }
    process::setsid().ok();
    process::set_child_subreaper(Some(process::getpid())).ok();
    system::block(&[Signal::CHILD, Signal::TERM, Signal::PIPE, Signal::HUP]);
    let signals = system::signal_file(&[Signal::CHILD, Signal::TERM])?;
    let shell = system::spawn(words(commands).take(count as usize), environment, || {
        working_folder.as_ref().map(process::fchdir).ok();
        set_standard([shells_end.as_fd(); 3])?;
        (process::setsid().and_then(|_| process::ioctl_tiocsctty(&shells_end)))
            .or(Err("it cannot give the shell its terminal"))
    })?;
    set_standard([nothing.as_fd(); 3])?;
    let mut keeper = Keeper::new(ring, hello.key, size, now());
    let link = link.filter(|_| keeper.join(&hello, now()).is_ok());
    let mut holder = Holder {
        keeper,
        terminal,
        listener,
        signals,
        nothing,
        link,
        caller: None,
        shell,
        ending: None,
        order: None,
        commands: (commands, count as usize),
        environment,
    };
    while holder.turn().is_some() {}
    folder.remove();
    // The shell's end has stayed open until now, since ours cannot be waited on without it.
    drop(shells_end);
    Ok(())
}

fn resize(terminal: &OwnedFd, (ws_col, ws_row): Size) {
    let size = Winsize {
        ws_row,
        ws_col,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(terminal, size).ok();
}

impl Holder {
    /// Does all that can be done, and waits for more. It gives nothing when it is time to leave.
    fn turn(&mut self) -> Option<()> {
        if self.send().is_none() {
            self.unlink();
        }
        let time = now();
        while let Some(action) = self.keeper.next_action(time) {
            match action {
                Action::Resize(size) => resize(&self.terminal, size),
                Action::Run(order) => self.carry_out(order),
                Action::Unlink => self.link = None,
                Action::Leave => return None,
            }
        }
        let [terminal, input, listener, caller, signals, _] = self.wait(time);
        if input && self.receive().is_none() {
            self.unlink();
        }
        if !self.keeper.input().is_empty()
            && let Ok(count) = write(&self.terminal, self.keeper.input())
        {
            self.keeper.took(count, now());
        }
        if signals {
            self.collect()?;
        }
        if terminal || self.ending.is_some() {
            self.read_output();
        }
        if caller {
            self.admit();
        }
        if listener {
            self.caller = accept_with(&self.listener, SocketFlags::CLOEXEC).ok();
        }
        Some(())
    }

    /// Waits until something is ready or due, and says which files are ready.
    fn wait(&self, time: u64) -> [bool; 6] {
        let (link, has_room) = (self.link.as_ref(), self.keeper.room(time) > 0);
        let mut terminal = PollFlags::empty();
        terminal.set(PollFlags::IN, has_room);
        terminal.set(PollFlags::OUT, !self.keeper.input().is_empty());
        let wanted = [
            Some((&self.terminal, terminal)),
            link.map(|it| (&it.input, PollFlags::IN)),
            Some((&self.listener, PollFlags::IN)),
            self.caller.as_ref().map(|it| (it, PollFlags::IN)),
            Some((&self.signals, PollFlags::IN)),
            link.filter(|it| !it.outbox.is_empty())
                .map(|it| (&it.output, PollFlags::OUT)),
        ];
        let mut files = wanted.map(|it| {
            let (file, flags) = it.unwrap_or((&self.nothing, PollFlags::empty()));
            PollFd::new(file, flags)
        });
        let left = match self.ending {
            Some(_) if has_room => Some(0),
            _ => self.keeper.deadline(time).map(|at| at - time),
        };
        let timeout = left.map(|milliseconds| Timespec {
            tv_sec: (milliseconds / 1000) as _,
            tv_nsec: (milliseconds % 1000 * 1_000_000) as _,
        });
        poll(&mut files, timeout.as_ref()).ok();
        files.map(|it| !it.revents().is_empty())
    }

    fn unlink(&mut self) {
        self.link = None;
        self.keeper.unlink(now());
    }

    /// Writes frames until there are none or the link is full. It gives nothing if the link broke.
    fn send(&mut self) -> Option<()> {
        let Some(Link { output, outbox, .. }) = &mut self.link else {
            return Some(());
        };
        while !outbox.is_empty() || self.keeper.next_frame(&mut |it| _ = outbox.push(it), now()) {
            match write(&*output, outbox) {
                Err(Errno::AGAIN) => break,
                written => outbox.pop(written.ok()?),
            }
        }
        Some(())
    }

    /// Reads frames. It gives nothing if the link broke.
    fn receive(&mut self) -> Option<()> {
        let Link { input, inbox, .. } = self.link.as_mut()?;
        if !matches!(
            inbox.fill(|free| read(&*input, free)),
            Ok(1..) | Err(Errno::AGAIN)
        ) {
            return None;
        }
        while let Some(length) = wire::length(inbox) {
            let Some(frame) = inbox.get(..length) else {
                return (length <= MAX_FRAME).then_some(());
            };
            if let Some(frame) = ToKeeper::parse(frame) {
                self.keeper.receive(frame, now());
            }
            inbox.pop(length);
        }
        Some(())
    }

    fn admit(&mut self) {
        if let Some((link, hello)) = self.caller.take().and_then(Link::receive) {
            match self.keeper.join(&hello, now()) {
                Ok(()) => {
                    _ = self
                        .link
                        .replace(link)
                        .map(|old| old.refuse(Refusal::Replaced))
                }
                Err(why) => link.refuse(why),
            }
        }
    }

    fn read_output(&mut self) {
        let (mut buffer, time) = ([core::mem::MaybeUninit::uninit(); MAX_DATA], now());
        let room = self.keeper.room(time).min(MAX_DATA);
        if room == 0 {
            return;
        }
        let bytes = read(&self.terminal, &mut buffer[..room]).map_or(&[][..], |(bytes, _)| bytes);
        if !bytes.is_empty() {
            self.keeper.printed(bytes, time);
        }
        match self.ending.take() {
            Some((code, left)) if (1..left).contains(&bytes.len()) => {
                self.ending = Some((code, left - bytes.len()));
            }
            Some((code, _)) => self.keeper.exited(code, time),
            None => {}
        }
    }

    fn carry_out(&mut self, order: Order) {
        let word = match order {
            Order::Check => c"check",
            Order::EndIfIdle => c"end_idle",
            Order::End => c"end",
        };
        let command = words(self.commands.0).skip(self.commands.1).chain([word]);
        let pipe = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok();
        self.order = pipe.and_then(|(ours, theirs)| {
            let files = [self.nothing.as_fd(), theirs.as_fd(), self.nothing.as_fd()];
            let process = system::spawn(command, self.environment, || set_standard(files));
            Some((process.ok()?, ours))
        });
        if self.order.is_none() {
            self.keeper.answered(&[], now());
        }
    }

    /// Collects the children that have ended. It gives nothing if the keeper was told to stop.
    fn collect(&mut self) -> Option<()> {
        let mut signal = [0_u8; 128];
        while read(&self.signals, &mut signal).is_ok() {
            if i32::from(signal[0]) == Signal::TERM.as_raw() {
                return None;
            }
        }
        while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
            if child == self.shell {
                let killed = status.terminating_signal().map(|signal| 128 + signal);
                let code = status.exit_status().or(killed).unwrap_or_default();
                self.ending = Some((code as u64, LAST_OUTPUT));
            } else if let Some((_, output)) = self.order.take_if(|it| it.0 == child) {
                let mut answer = [0_u8; 512];
                let count = read(output, &mut answer).unwrap_or_default();
                self.keeper.answered(&answer[..count], now());
            }
        }
        Some(())
    }
}
