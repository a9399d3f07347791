//! The node's ends of a process's standard streams: pipes, or one terminal.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use bytes::Bytes;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use serde::Deserialize;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::process::non_blocking;

/// The most that one read gives, as in containerd.
const CHUNK: usize = 32 * 1024;

/// Which streams a process has.
#[derive(Clone, Copy)]
pub struct WantedStreams {
    /// Standard input.
    pub stdin: bool,
    /// Standard output.
    pub stdout: bool,
    /// Standard error; never with a terminal.
    pub stderr: bool,
    /// Whether the streams are a terminal.
    pub tty: bool,
}

/// The size of a terminal, as clients send it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Size {
    /// Columns.
    #[serde(rename = "Width", alias = "width")]
    pub width: u16,
    /// Rows.
    #[serde(rename = "Height", alias = "height")]
    pub height: u16,
}

/// A piece of a process's output.
#[derive(Clone)]
pub enum Output {
    /// From standard output or the terminal.
    Stdout(Bytes),
    /// From standard error.
    Stderr(Bytes),
}

/// One end of a pipe, or the master side of a terminal.
#[derive(Clone)]
pub struct End(Arc<AsyncFd<OwnedFd>>);

/// The node's side of all of a process's streams.
#[derive(Default)]
pub struct Ends {
    /// Takes the process's input; with a terminal, also its size.
    pub stdin: Option<End>,
    /// Gives the process's output.
    pub stdout: Option<End>,
    /// Gives the process's errors.
    pub stderr: Option<End>,
}

impl Ends {
    /// Gives `command` its streams. A terminal is taken from the multiplexer `ptmx`.
    pub fn connect(command: &mut Command, wanted: WantedStreams, ptmx: &Path) -> io::Result<Self> {
        if wanted.tty {
            let master = rustix::fs::open(
                ptmx,
                OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            unlockpt(&master)?;
            let slave = ioctl_tiocgptpeer(
                &master,
                OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC,
            )?;
            command
                .stdin(slave.try_clone()?)
                .stdout(slave.try_clone()?)
                .stderr(slave);
            let master = End::new(master)?;
            return Ok(Self {
                stdin: Some(master.clone()),
                stdout: Some(master),
                stderr: None,
            });
        }
        let mut ends = Self::default();
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if wanted.stdin {
            let (reader, writer) = io::pipe()?;
            command.stdin(reader);
            ends.stdin = Some(End::new(writer.into())?);
        }
        if wanted.stdout {
            let (reader, writer) = io::pipe()?;
            command.stdout(writer);
            ends.stdout = Some(End::new(reader.into())?);
        }
        if wanted.stderr {
            let (reader, writer) = io::pipe()?;
            command.stderr(writer);
            ends.stderr = Some(End::new(reader.into())?);
        }
        Ok(ends)
    }
}

impl End {
    fn new(fd: OwnedFd) -> io::Result<Self> {
        Ok(Self(Arc::new(non_blocking(fd)?)))
    }

    /// Waits for output. `None` means that every writer has gone.
    pub async fn read(&self) -> Option<Bytes> {
        let chunk = self
            .0
            .async_io(Interest::READABLE, |_| self.read_now())
            .await;
        chunk.ok().filter(|chunk| !chunk.is_empty())
    }

    /// The output that is there now. A terminal gives 4 KiB a read, so reads are joined.
    pub fn read_now(&self) -> io::Result<Bytes> {
        let mut chunk = [0; CHUNK];
        let mut length = 0;
        while length < CHUNK {
            match rustix::io::read(&self.0, &mut chunk[length..]) {
                Ok(0) => break,
                Ok(more) => length += more,
                Err(Errno::INTR) => {}
                Err(error) if length == 0 => return Err(error.into()),
                Err(_) => break,
            }
        }
        Ok(Bytes::copy_from_slice(&chunk[..length]))
    }

    /// Writes all of `data`, waiting for the process to take it.
    pub async fn write(&self, mut data: &[u8]) -> io::Result<()> {
        while !data.is_empty() {
            let mut ready = self.0.writable().await?;
            let closed = ready.ready().is_write_closed();
            match ready.try_io(|fd| Ok(rustix::io::write(fd, data)?)) {
                Ok(written) => data = &data[written?..],
                // A full terminal that nobody has open stays both "ready" and full.
                Err(_) if closed => return Err(io::ErrorKind::BrokenPipe.into()),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Sets a terminal's size. Like containerd, it ignores an empty one.
    pub fn resize(&self, Size { width, height }: Size) {
        if width > 0 && height > 0 {
            let _ = tcsetwinsize(
                &self.0,
                Winsize {
                    ws_col: width,
                    ws_row: height,
                    ws_xpixel: 0,
                    ws_ypixel: 0,
                },
            );
        }
    }
}
