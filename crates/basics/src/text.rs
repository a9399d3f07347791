//! Reading text as people save it.

use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, ensure};

/// Reads a text file as editors save it: UTF-8 or UTF-16, with or without a
/// byte-order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(decode_text(&bytes))
}

/// The text of [`read_text`], from bytes.
pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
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
