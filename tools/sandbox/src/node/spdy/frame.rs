//! The SPDY/3.1 frames that a server of remote commands reads and writes.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, Bytes};
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::dictionary::dictionary;

/// The control bit and version 3, in a control frame's first word.
const CONTROL: u32 = 0x8003_0000;
const SYN_STREAM: u32 = CONTROL | 1;
const SYN_REPLY: u32 = CONTROL | 2;
const RST_STREAM: u32 = CONTROL | 3;
const PING: u32 = CONTROL | 6;
const STREAM_ID: u32 = 0x7fff_ffff;
const LENGTH: u32 = 0x00ff_ffff;
const FIN: u32 = 1 << 24;
const MAX_HEADERS: usize = 16 * 1024;

/// A frame from the client.
pub enum Frame {
    /// The client opens a stream. Header names are in lower case.
    Open {
        stream: u32,
        headers: HashMap<String, String>,
    },
    /// Bytes on a stream; `last` if it ends here.
    Data {
        stream: u32,
        data: Bytes,
        last: bool,
    },
    /// To be sent back.
    Ping(u32),
    /// Settings, window updates and the like, which Kubernetes ignores.
    Other,
}

/// Reads frames. All header blocks of a connection form one zlib stream.
pub struct Reader<R> {
    socket: BufReader<R>,
    inflater: Decompress,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    /// Reads from `socket`.
    pub fn new(socket: R) -> Self {
        Self {
            socket: BufReader::new(socket),
            inflater: Decompress::new(true),
        }
    }

    /// The next frame. The end of the connection is an error.
    pub async fn next(&mut self) -> Result<Frame> {
        let (kind, flags_and_length) =
            (self.socket.read_u32().await?, self.socket.read_u32().await?);
        let mut body = vec![0; (flags_and_length & LENGTH) as usize];
        self.socket.read_exact(&mut body).await?;
        let mut body = Bytes::from(body);
        Ok(match kind {
            ..=STREAM_ID => Frame::Data {
                stream: kind,
                data: body,
                last: flags_and_length & FIN != 0,
            },
            SYN_STREAM => {
                // The associated stream, the priority and the slot come between the two.
                let headers = self.headers(body.get(10..).context("a SYN_STREAM is cut short")?)?;
                Frame::Open {
                    stream: body.try_get_u32()? & STREAM_ID,
                    headers,
                }
            }
            RST_STREAM => Frame::Data {
                stream: body.try_get_u32()? & STREAM_ID,
                data: Bytes::new(),
                last: true,
            },
            PING => Frame::Ping(body.try_get_u32()?),
            _ => Frame::Other,
        })
    }

    fn headers(&mut self, compressed: &[u8]) -> Result<HashMap<String, String>> {
        let mut block = Vec::with_capacity(MAX_HEADERS);
        let before = self.inflater.total_in();
        if let Err(error) =
            self.inflater
                .decompress_vec(compressed, &mut block, FlushDecompress::Sync)
        {
            if error.needs_dictionary().is_none() {
                bail!(error);
            }
            self.inflater.set_dictionary(&dictionary())?;
            let rest = &compressed[(self.inflater.total_in() - before) as usize..];
            self.inflater
                .decompress_vec(rest, &mut block, FlushDecompress::Sync)?;
        }
        let mut block = Bytes::from(block);
        let count = block.try_get_u32()?;
        let mut string = || {
            let length = block.try_get_u32()? as usize;
            ensure!(
                length <= block.len(),
                "a header block is cut short or too long"
            );
            Ok(String::from_utf8(block.split_to(length).into())?)
        };
        (0..count)
            .map(|_| Ok((string()?.to_ascii_lowercase(), string()?)))
            .collect()
    }
}

/// Writes frames.
pub struct Writer<W> {
    socket: W,
    deflater: Compress,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    /// Writes to `socket`.
    pub fn new(socket: W) -> Result<Self> {
        let mut deflater = Compress::new(Compression::fast(), true);
        deflater.set_dictionary(&dictionary())?;
        Ok(Self { socket, deflater })
    }

    /// Accepts a stream, with no headers.
    pub async fn accept(&mut self, stream: u32) -> Result<()> {
        let mut body = Vec::with_capacity(64);
        body.extend(stream.to_be_bytes());
        self.deflater
            .compress_vec(&0_u32.to_be_bytes(), &mut body, FlushCompress::Sync)?;
        self.frame(SYN_REPLY, 0, &body).await
    }

    /// Answers a ping.
    pub async fn ping(&mut self, id: u32) -> Result<()> {
        self.frame(PING, 0, &id.to_be_bytes()).await
    }

    /// Sends bytes on a stream.
    pub async fn data(&mut self, stream: u32, data: &[u8]) -> Result<()> {
        for piece in data.chunks(LENGTH as usize) {
            self.frame(stream, 0, piece).await?;
        }
        Ok(())
    }

    /// Ends this side of a stream.
    pub async fn finish(&mut self, stream: u32) -> Result<()> {
        self.frame(stream, FIN, &[]).await
    }

    /// The socket.
    pub fn into_inner(self) -> W {
        self.socket
    }

    async fn frame(&mut self, kind: u32, flags: u32, body: &[u8]) -> Result<()> {
        let flags_and_length = flags | u32::try_from(body.len())?;
        self.socket
            .write_all(&[&kind.to_be_bytes(), &flags_and_length.to_be_bytes(), body].concat())
            .await?;
        Ok(self.socket.flush().await?)
    }
}
