//! The system calls that rustix leaves to a C library, and a few helpers.

use core::ffi::CStr;
use core::ptr::{null, null_mut};

use rustix::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use rustix::fs::{Mode, OFlags, open};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use rustix::process::{Pid, Signal};
use syscalls::{Sysno, syscall};

use crate::Outcome;
use crate::runtime::{Environment, fail};

/// The most words in a command.
const MAX_WORDS: usize = 15;
const CLONE_VFORK: usize = 0x4000;
const SIG_SETMASK: usize = 2;
const CLOCK_MONOTONIC: usize = 1;
const TIOCGPTN: usize = 0x8004_5430;

/// Stdin, stdout or stderr.
pub fn standard(number: i32) -> BorrowedFd<'static> {
    // SAFETY: the runtime opened all three, and they are only ever replaced.
    unsafe { BorrowedFd::borrow_raw(number) }
}

/// Makes these stdin, stdout and stderr.
pub fn set_standard([input, output, errors]: [BorrowedFd; 3]) -> Outcome {
    use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
    (dup2_stdin(input)
        .and(dup2_stdout(output))
        .and(dup2_stderr(errors)))
    .or(Err("it cannot redirect a stream"))
}

pub fn exit(code: usize) -> ! {
    loop {
        // SAFETY: it takes no pointer.
        unsafe { syscall!(Sysno::exit_group, code) }.ok();
    }
}

/// Milliseconds on a clock that is never set.
pub fn now() -> u64 {
    let mut time = [0_u64; 2];
    // SAFETY: a timespec is two such numbers.
    unsafe { syscall!(Sysno::clock_gettime, CLOCK_MONOTONIC, &raw mut time) }.ok();
    time[0] * 1000 + time[1] / 1_000_000
}

/// Zeros that take no memory until they are written to.
pub fn allocate(length: usize) -> Outcome<&'static mut [u8]> {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the mapping is new, and is never removed.
    unsafe {
        let start = mmap_anonymous(null_mut(), length, access, MapFlags::PRIVATE);
        let start = start.or(Err("there is no memory"))?;
        Ok(core::slice::from_raw_parts_mut(start.cast(), length))
    }
}

/// Gives the child's id to the parent, and nothing to the child.
pub fn fork() -> Outcome<Option<Pid>> {
    clone(0)
}

fn clone(flags: usize) -> Outcome<Option<Pid>> {
    let flags = flags | Signal::CHILD.as_raw() as usize;
    // SAFETY: there is one thread, and the child shares no memory.
    let child = unsafe { syscall!(Sysno::clone, flags, 0, 0, 0, 0) };
    Ok(Pid::from_raw(
        child.or(Err("it cannot start a process"))? as i32
    ))
}

/// Runs `words` in a child, after `prepare`, and returns once it has started.
pub fn spawn<'a>(
    words: impl Iterator<Item = &'a CStr>,
    environment: Environment,
    prepare: impl FnOnce() -> Outcome,
) -> Outcome<Pid> {
    if let Some(child) = clone(CLONE_VFORK)? {
        return Ok(child);
    }
    let mut pointers = [null(); MAX_WORDS + 1];
    for (pointer, word) in pointers[..MAX_WORDS].iter_mut().zip(words) {
        *pointer = word.as_ptr();
    }
    block(&[]);
    prepare().unwrap_or_else(|words| fail(words));
    // SAFETY: both lists hold C strings, and end in a null.
    unsafe { syscall!(Sysno::execve, pointers[0], pointers.as_ptr(), environment.0) }.ok();
    fail("it cannot run the container's shell")
}

fn mask(signals: &[Signal]) -> u64 {
    signals.iter().map(|it| 1 << (it.as_raw() - 1)).sum()
}

/// Blocks just these `signals`.
pub fn block(signals: &[Signal]) {
    let mask = mask(signals);
    // SAFETY: the kernel's set is 8 bytes.
    unsafe { syscall!(Sysno::rt_sigprocmask, SIG_SETMASK, &raw const mask, 0, 8) }.ok();
}

/// A file from which blocked `signals` are read.
pub fn signal_file(signals: &[Signal]) -> Outcome<OwnedFd> {
    let (mask, flags) = (mask(signals), (OFlags::CLOEXEC | OFlags::NONBLOCK).bits());
    // SAFETY: the kernel's set is 8 bytes, and the descriptor is new.
    unsafe {
        let file = syscall!(Sysno::signalfd4, usize::MAX, &raw const mask, 8, flags);
        Ok(OwnedFd::from_raw_fd(
            file.or(Err("it cannot watch for signals"))? as i32,
        ))
    }
}

/// A new terminal: the keeper's end, which never blocks, and the shell's.
pub fn open_terminal() -> Option<(OwnedFd, OwnedFd)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let ours = open(c"/dev/ptmx", flags | OFlags::NONBLOCK, Mode::empty()).ok()?;
    rustix::pty::unlockpt(&ours).ok()?;
    let mut number = 0_u32;
    // SAFETY: this request writes one such number.
    unsafe { syscall!(Sysno::ioctl, ours.as_raw_fd(), TIOCGPTN, &raw mut number) }.ok()?;
    let folder = open(c"/dev/pts", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let name = rustix::path::DecInt::new(number);
    let theirs = rustix::fs::openat(folder, name.as_c_str(), flags, Mode::empty()).ok()?;
    Some((ours, theirs))
}

/// Writes as much of `bytes` as `file` takes.
pub fn write_all(file: impl AsFd, mut bytes: &[u8]) {
    while let Ok(count @ 1..) = rustix::io::write(&file, bytes) {
        bytes = &bytes[count..];
    }
}
