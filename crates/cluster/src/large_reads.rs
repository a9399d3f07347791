//! Reading a busy connection in large pieces. rustls asks for 4 KiB at a time,
//! and a system call for each would be much of the cost of a download.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

const PIECE: usize = 64 * 1024;

/// A stream that is read in large pieces while it is busy. A quiet one holds no buffer.
pub struct LargeReads<S> {
    stream: S,
    buffer: Vec<u8>,
    taken: usize,
}

impl<S> LargeReads<S> {
    /// Wraps `stream`.
    pub fn new(stream: S) -> Self {
        Self {
            stream,
            buffer: Vec::new(),
            taken: 0,
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for LargeReads<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.buffer.capacity() == 0 {
            ready!(Pin::new(&mut this.stream).poll_read(task, out))?;
            if out.remaining() == 0 {
                this.buffer.reserve_exact(PIECE);
            }
            return Poll::Ready(Ok(()));
        }
        if this.taken == this.buffer.len() {
            // Unless there is more, the buffer is dropped.
            let mut buffer = std::mem::take(&mut this.buffer);
            this.taken = 0;
            buffer.clear();
            ready!(pin!(this.stream.read_buf(&mut buffer)).poll(task))?;
            this.buffer = buffer;
        }
        let rest = &this.buffer[this.taken..];
        let count = rest.len().min(out.remaining());
        out.put_slice(&rest[..count]);
        this.taken += count;
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for LargeReads<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(task, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}

impl<S: Connection> Connection for LargeReads<S> {
    fn connected(&self) -> Connected {
        self.stream.connected()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn all_arrives_in_order_and_a_quiet_stream_holds_no_buffer() {
        let (near, mut far) = duplex(4 * PIECE);
        let (mut near, mut piece) = (LargeReads::new(near), [0; 4096]);
        for length in [1, 4096, 4097, 3 * PIECE + 5, 10] {
            let sent: Vec<_> = (0..length).map(|at| (at % 251) as u8).collect();
            far.write_all(&sent).await.unwrap();
            let mut received = Vec::<u8>::new();
            while received.len() < length {
                let count = near.read(&mut piece).await.unwrap();
                received.extend(&piece[..count]);
            }
            assert_eq!(received, sent);
            assert_eq!(near.buffer.capacity() > 0, length >= piece.len());
            assert!(near.read(&mut piece).now_or_never().is_none());
            assert_eq!(near.buffer.capacity(), 0);
        }
        far.write_all(&piece).await.unwrap();
        drop(far);
        assert_eq!(near.read(&mut piece).await.unwrap(), piece.len());
        assert_eq!(near.read(&mut piece).await.unwrap(), 0);
    }
}
