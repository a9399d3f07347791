//! What a child process needs between `fork` and `exec`, and its descriptors. All of the crate's
//! unsafe code is here.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal, setsid};
use tokio::io::unix::AsyncFd;

/// The running executable, even if its file has since been replaced.
pub fn this_program() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("porthole-sandbox").env_clear();
    command
}

/// The exit code as a shell reports it: 128 plus the number of a fatal signal.
pub fn exit_code(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// Takes the descriptor that the parent passed with [`Prepare::inherit`], and
/// keeps it from this process's own children.
pub fn take_inherited(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` checks that the descriptor is open. It was inherited, so
    // nothing else in this process owns it.
    unsafe {
        check(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// Keeps from containers any descriptor that this process's own parent left open.
/// Kernels before 5.11 cannot do that.
pub fn withhold_inherited() {
    // SAFETY: with this flag the call closes nothing; it only sets close-on-exec.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            libc::c_uint::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
}

/// Makes `fd` non-blocking, and lets tasks wait on it.
pub fn non_blocking(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&fd, true)?;
    // SAFETY: an `OwnedFd` stays open, under one number, for as long as it is owned.
    Ok(unsafe { AsyncFd::register(fd) }?)
}

/// Steps that run in the child, in the order of the calls.
pub trait Prepare {
    /// The kernel kills the child when the *thread* that spawns it ends, so
    /// spawn from the main thread.
    fn die_with_parent(&mut self) -> &mut Self;
    /// A session of its own, with every signal at its default. A program started
    /// in a script's background would otherwise pass on an ignored SIGINT.
    fn new_session(&mut self) -> &mut Self;
    /// Makes standard input the controlling terminal of the new session.
    fn take_terminal(&mut self) -> &mut Self;
    /// Keeps `fd` open in the child, under the same number.
    fn inherit(&mut self, fd: RawFd) -> &mut Self;
}

// SAFETY, for each `pre_exec` below: the closure only makes system calls. It
// neither allocates nor takes a lock.
impl Prepare for Command {
    fn die_with_parent(&mut self) -> &mut Self {
        let parent = getpid();
        unsafe {
            self.pre_exec(move || {
                set_parent_process_death_signal(Some(Signal::KILL))?;
                // The parent may have died before the request was made.
                if getppid() == Some(parent) {
                    Ok(())
                } else {
                    Err(io::ErrorKind::Interrupted.into())
                }
            })
        }
    }

    fn new_session(&mut self) -> &mut Self {
        let last_signal = libc::SIGRTMAX();
        unsafe {
            self.pre_exec(move || {
                setsid()?;
                // The C library refuses to touch the signals that it keeps for itself, yet its
                // posix_spawn leaves them ignored. To the kernel, all zeros is the default action.
                let default = [0_u64; 4];
                for signal in 1..=last_signal {
                    libc::syscall(
                        libc::SYS_rt_sigaction,
                        signal,
                        &default,
                        0_usize,
                        size_of::<u64>(),
                    );
                }
                let mut none = std::mem::zeroed();
                libc::sigemptyset(&mut none);
                check(libc::sigprocmask(
                    libc::SIG_SETMASK,
                    &none,
                    std::ptr::null_mut(),
                ))
            })
        }
    }

    fn take_terminal(&mut self) -> &mut Self {
        unsafe { self.pre_exec(|| check(libc::ioctl(0, libc::TIOCSCTTY, 0))) }
    }

    fn inherit(&mut self, fd: RawFd) -> &mut Self {
        unsafe { self.pre_exec(move || check(libc::fcntl(fd, libc::F_SETFD, 0))) }
    }
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
