//! What `tar` says of a folder that it could not pack whole.

use porthole_protocol::operation::Stop;

/// How many paths are named, and how much of a line is read.
const MAX_NAMED: usize = 10;
const MAX_LINE: usize = 8192;
const DENIED: &str = ": Permission denied";
/// How GNU's and busybox's lines end when they tell of no damage.
const HARMLESS: [&str; 5] = [
    "previous errors",
    "socket ignored",
    "file changed as we read it",
    "File removed before we read it",
    "from member names",
];

/// The error output of a folder's download.
#[derive(Default)]
pub struct Complaints {
    line: Vec<u8>,
    named: Vec<String>,
    denied: usize,
    /// The first complaint of another kind.
    other: Option<String>,
}

impl Complaints {
    /// Takes error output.
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if byte == b'\n' {
                self.end_line();
            } else if self.line.len() < MAX_LINE {
                self.line.push(byte);
            }
        }
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes).replace(char::is_control, "\u{fffd}");
        if let Some(what) = line.strip_suffix(DENIED) {
            let what = what.trim_start_matches("tar: ");
            let path = match what.strip_prefix("can't open '") {
                Some(quoted) => quoted.trim_end_matches('\''),
                None => what.rsplit_once(": Cannot ").map_or(what, |it| it.0),
            };
            self.denied += 1;
            if self.named.len() < MAX_NAMED {
                self.named.push(path.trim_start_matches("./").into());
            }
        } else if !line.is_empty() && !HARMLESS.iter().any(|end| line.ends_with(end)) {
            self.other.get_or_insert(line);
        }
    }

    /// What the archive lacks, if its only fault is what the container's user may not read.
    pub fn left_out(mut self) -> Result<String, Stop> {
        self.end_line();
        let more = match self.denied - self.named.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        match self.other {
            Some(words) => Err(Stop::Problem(words)),
            None if self.denied == 0 => Err(Stop::Problem("The container’s tar failed.".into())),
            None => Ok(format!(
                "Left out, as unreadable: {}{more}. ",
                self.named.join(", ")
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(printed: &str) -> Result<String, Stop> {
        let mut complaints = Complaints::default();
        (printed.as_bytes().chunks(7)).for_each(|piece| complaints.feed(piece));
        complaints.left_out()
    }

    #[test]
    fn only_a_lack_of_rights_leaves_an_archive_worth_having() {
        let gnu = "tar: ./d/lost+found: Cannot open: Permission denied\ntar: Exiting with failure status due to previous errors\n";
        let busybox = "tar: can't open './d/lost+found': Permission denied\ntar: error exit delayed from previous errors\n";
        for printed in [gnu, busybox] {
            assert_eq!(
                judged(printed).unwrap(),
                "Left out, as unreadable: d/lost+found. "
            );
        }
        assert!(judged(&gnu.repeat(12)).unwrap().ends_with(" and 2 more. "));
        let damage = "tar: ./d/a: Read error at byte 0: Input/output error";
        assert_eq!(
            judged(&format!("{gnu}{damage}")),
            Err(Stop::Problem(damage.into()))
        );
        assert!(judged("").is_err());
    }
}
