//! The gateway's side of a container's checksum tool.

use crc32fast::Hasher;
use porthole_protocol::operation::Stop;
use ring::digest::{Context, SHA256};

use crate::ids::hex;
use crate::operations::problem;

/// Sets `$sum` to a tool that gives the right sum of nothing, or to nothing. The
/// sums find damage, not forgery, so the cheapest come first.
pub const FIND_TOOL: &str = r#"
for sum in cksum crc32 sha256sum ''; do
  [ -z "$sum" ] || case $(guard; $sum </dev/null 2>/dev/null) in 4294967295*|00000000*|e3b0c442*) break;; esac
done
"#;

/// A checksum that is being taken.
pub enum Checksum {
    None,
    /// POSIX's CRC, and the length so far. It is zip's with every bit order reversed.
    Posix(Hasher, u64),
    /// Zip's CRC.
    Crc32(Hasher),
    Sha256(Box<Context>),
}

impl Checksum {
    /// The one that `tool` takes.
    pub fn of_tool(tool: &str) -> Self {
        match tool {
            "cksum" => Self::Posix(Hasher::new_with_initial(u32::MAX), 0),
            "crc32" => Self::Crc32(Hasher::new()),
            "sha256sum" => Self::Sha256(Box::new(Context::new(&SHA256))),
            _ => Self::None,
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::None => {}
            Self::Posix(sum, length) => {
                sum.update(&reversed(bytes));
                *length += bytes.len() as u64;
            }
            Self::Crc32(sum) => sum.update(bytes),
            Self::Sha256(sum) => sum.update(bytes),
        }
    }

    /// Compares it with what the tool printed, and says what that shows.
    pub fn confirm(&self, printed: &str) -> Result<String, Stop> {
        let (name, ours) = match self {
            Self::None => return Ok("Complete; no checksum could be taken.".into()),
            Self::Posix(sum, length) => {
                // The length follows the data, in as few bytes as it needs.
                let (mut sum, needed) = (sum.clone(), 8 - length.leading_zeros() as usize / 8);
                sum.update(&reversed(&length.to_le_bytes()[..needed]));
                ("cksum", sum.finalize().reverse_bits().to_string())
            }
            Self::Crc32(sum) => ("CRC-32", format!("{:08x}", sum.clone().finalize())),
            Self::Sha256(sum) => ("SHA-256", hex(sum.clone().finish().as_ref())),
        };
        if printed.split_whitespace().next() == Some(&ours) {
            return Ok(format!("Checked: {name} {ours}"));
        }
        Err(problem(
            "The checksums differ: the file changed meanwhile, or was damaged on the way.",
        ))
    }
}

fn reversed(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| byte.reverse_bits()).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_sums_are_those_of_this_machines_tools() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for length in [0, 1, 255, 256, 70_000] {
            let bytes: Vec<_> = (0..length).map(|at| (at % 251) as u8).collect();
            std::fs::write(&file, &bytes).unwrap();
            for tool in ["cksum", "sha256sum"] {
                let printed = Command::new(tool).arg(file.path()).output().unwrap().stdout;
                let printed = String::from_utf8(printed).unwrap();
                let mut sum = Checksum::of_tool(tool);
                bytes.chunks(999).for_each(|piece| sum.update(piece));
                assert!(sum.confirm(&printed).unwrap().starts_with("Checked"));
                sum.update(b"\0");
                assert!(sum.confirm(&printed).is_err());
            }
        }
    }
}
