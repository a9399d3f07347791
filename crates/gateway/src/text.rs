//! Reading text as people save it, and printing it safely.

use std::io::{IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use porthole_diagnosis::printable;

/// Reads a text file as editors save it: UTF-8 or UTF-16, with or without a
/// byte-order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(decode_text(&bytes))
}

/// The text of [`read_text`], from bytes.
pub fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(unit)
                .collect::<Vec<_>>(),
        )
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// The text in `path`, where `-` is standard input. It stops reading once the
/// text is sure to be longer than `limit` bytes.
pub fn read_input(path: &Path, limit: usize) -> anyhow::Result<String> {
    // UTF-16 takes twice the room, and has a byte-order mark.
    let most = 2 * limit + 2;
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(most as u64 + 1).read_to_end(&mut bytes);
    let result = if path == Path::new("-") {
        if std::io::stdin().is_terminal() {
            eprintln!("Paste the text, then press Ctrl-D on an empty line.");
        }
        read(&mut std::io::stdin())
    } else {
        std::fs::File::open(path).and_then(|mut file| read(&mut file))
    };
    result.with_context(|| format!("cannot read {path:?}"))?;
    ensure!(
        bytes.len() <= most,
        "{path:?} is longer than the limit of {} MiB",
        limit >> 20
    );
    Ok(decode_text(&bytes))
}

/// Writes `text` to stdout, with nothing in it that a terminal would obey.
pub fn print(text: &str) -> anyhow::Result<()> {
    let written = std::io::stdout().write_all(printable(text).as_bytes());
    written.context("cannot write to standard output")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_however_it_was_saved() {
        for bytes in [
            &b"a\xc3\xa9"[..],
            b"\xef\xbb\xbfa\xc3\xa9",
            b"\xff\xfea\0\xe9\0",
            b"\xfe\xff\0a\0\xe9",
        ] {
            assert_eq!(decode_text(bytes), "aé");
        }
    }
}
