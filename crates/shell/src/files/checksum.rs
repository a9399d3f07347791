//! The gateway's side of a container's checksum tool.

use crc32fast::Hasher;
use data_encoding::HEXLOWER;
use porthole_protocol::operation::Stop;
use sha2::{Digest, Sha256};

/// A checksum that is being taken.
pub enum Checksum {
    /// The container has no tool.
    None,
    /// POSIX's CRC, and the length so far. It is zip's with every bit order reversed.
    Posix(Hasher, u64),
    /// Zip's CRC.
    Crc32(Hasher),
    /// SHA-256.
    Sha256(Sha256),
}

impl Checksum {
    /// The one that `tool` takes.
    pub fn of_tool(tool: &str) -> Self {
        match tool {
            "cksum" => Self::Posix(Hasher::new_with_initial(u32::MAX), 0),
            "crc32" => Self::Crc32(Hasher::new()),
            "sha256sum" => Self::Sha256(Sha256::new()),
            _ => Self::None,
        }
    }

    /// Takes the next bytes.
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
            Self::Sha256(sum) => ("SHA-256", HEXLOWER.encode(&sum.clone().finalize())),
        };
        if printed.split_whitespace().next() == Some(&ours) {
            return Ok(format!("Checked: {name} {ours}"));
        }
        Err(Stop::Problem(
            "The checksums differ: the file changed meanwhile, or was damaged on the way.".into(),
        ))
    }
}

fn reversed(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| byte.reverse_bits()).collect()
}

#[cfg(all(test, unix))]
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
