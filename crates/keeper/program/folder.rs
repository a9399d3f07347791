//! A keeper's folder, which holds its program and its socket.

use core::ffi::CStr;

use porthole_keeper::NAME;
use porthole_keeper::wire::Queue;
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags, open, rmdir, unlink};
use rustix::io::{Errno, read};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, socket_with};
use rustix::process::chdir;

use crate::Outcome;

pub struct Folder {
    path: &'static [u8],
    /// It holds the kernel's boot id. On a volume that nodes share, a socket of
    /// another node's would otherwise pass for a dead one.
    socket: Queue<41>,
}

impl Folder {
    /// The one that holds the keeper at the path `program`.
    pub fn of(program: &'static CStr) -> Outcome<Self> {
        let path = program.to_bytes().strip_suffix(NAME.as_bytes());
        let path = path.filter(|it| it.starts_with(b"/") && it.ends_with(b"/"));
        let mut socket = Queue::default();
        socket.push(b"link-");
        let boot = open(
            c"/proc/sys/kernel/random/boot_id",
            OFlags::CLOEXEC,
            Mode::empty(),
        );
        boot.and_then(|file| socket.fill(|free| read(file, free)))
            .ok();
        Ok(Self {
            path: path.ok_or("it must be run by its whole path")?,
            socket,
        })
    }

    /// Goes there, since a socket's path must be short, and makes a socket and its address.
    fn enter(&self, flags: SocketFlags) -> Result<(OwnedFd, SocketAddrUnix), Errno> {
        chdir(self.path)?;
        let flags = flags | SocketFlags::CLOEXEC;
        let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        Ok((socket, SocketAddrUnix::new(&self.socket[..])?))
    }

    pub fn listen(&self) -> Outcome<OwnedFd> {
        let listening = self
            .enter(SocketFlags::NONBLOCK)
            .and_then(|(socket, address)| {
                rustix::net::bind(&socket, &address)?;
                rustix::net::listen(&socket, 8).map(|()| socket)
            });
        listening.or(Err("it cannot make a socket in its folder"))
    }

    /// A connection to its keeper. If that was killed, as with its container, its files are removed.
    pub fn connect(&self) -> Outcome<Option<OwnedFd>> {
        let entered = self.enter(SocketFlags::empty());
        match entered.and_then(|(it, address)| rustix::net::connect(&it, &address).map(|()| it)) {
            Ok(socket) => Ok(Some(socket)),
            Err(Errno::NOENT) => Ok(None),
            Err(Errno::CONNREFUSED) => {
                self.remove();
                Ok(None)
            }
            Err(_) => Err("it cannot reach its socket"),
        }
    }

    /// Removes it, once it has been entered.
    pub fn remove(&self) {
        unlink(NAME).ok();
        unlink(&self.socket[..]).ok();
        rmdir(self.path).ok();
    }
}
