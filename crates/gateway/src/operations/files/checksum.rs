//! The gateway's side of a container's checksum tool.

use md5::{Digest, Md5};
use porthole_protocol::operation::Stop;
use ring::digest::{Context, SHA256};

use crate::ids::hex;
use crate::operations::problem;

/// Sets `$sum` to a tool that works, or to nothing. The sums find damage, not
/// forgery, so the one that is fastest in containers comes first.
pub const FIND_TOOL: &str = r#"
for sum in md5sum sha256sum ''; do [ -z "$sum" ] || $sum </dev/null >/dev/null 2>&1 && break; done
"#;

/// A checksum that is being taken.
pub enum Checksum {
    None,
    Md5(Md5),
    Sha256(Box<Context>),
}

impl Checksum {
    /// The one that `tool` takes.
    pub fn of_tool(tool: &str) -> Self {
        match tool {
            "md5sum" => Self::Md5(Md5::new()),
            "sha256sum" => Self::Sha256(Box::new(Context::new(&SHA256))),
            _ => Self::None,
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::None => {}
            Self::Md5(sum) => sum.update(bytes),
            Self::Sha256(sum) => sum.update(bytes),
        }
    }

    /// Compares it with what the tool printed, and says what that shows.
    pub fn confirm(&self, printed: &str) -> Result<String, Stop> {
        let (name, ours) = match self {
            Self::None => return Ok("Complete; no checksum could be taken.".into()),
            Self::Md5(sum) => ("MD5", hex(&sum.clone().finalize())),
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
