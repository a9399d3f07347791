//! Where a recording's objects are: `CLUSTER/DAY/TIME-RANDOM_NAMESPACE_OWNER/`.
//!
//! The folder's name is the recording's id. It holds all that decides who may
//! read it, so that a list needs to open only what it shows.

use jiff::Timestamp;
use object_store::path::Path;
use porthole_protocol::api::recordings::About;
use porthole_protocol::target::is_name;

use porthole_basics::ids::{hex, random};

/// The object that a recording gets when it ends.
pub const END: &str = "end.json";

/// The name of one recording.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    /// Its id. Ids sort by time.
    pub id: String,
    /// Its namespace, which a node shell does not have.
    pub namespace: String,
    /// The key of its owner.
    pub owner: String,
    /// The folder of its objects.
    pub folder: Path,
}

/// `time` as ids begin, such as `20260102T030405.678Z`.
pub fn stamp(time: Timestamp) -> String {
    time.strftime("%Y%m%dT%H%M%S%.3fZ").to_string()
}

/// The day of an id or a stamp, which is also the name of that day's folder.
pub fn day(id: &str) -> Option<&str> {
    id.get(..8)
        .filter(|day| day.bytes().all(|byte| byte.is_ascii_digit()))
}

impl Name {
    /// A new name.
    pub fn new(about: &About, owner: &str, now: Timestamp) -> Self {
        let namespace = about.node.as_ref().map_or(&*about.namespace, |_| "");
        // No namespace is longer, and a folder's name must fit in 255 bytes.
        let namespace = &namespace[..namespace.floor_char_boundary(63)];

        let (stamp, random) = (stamp(now), hex(&random::<6>()));
        let id = format!("{stamp}-{random}_{namespace}_{owner}");
        Self::of(&about.cluster, &id, namespace, owner)
    }

    /// Reads an id. Nothing else that shares the store has such a name.
    pub fn parse(cluster: &str, id: &str) -> Option<Self> {
        let [start, namespace, owner] = id.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        // `9` stands for a digit, and `f` for a hexadecimal one.
        let fits = |text: &str, form: &str| {
            text.len() == form.len()
                && text.bytes().zip(form.bytes()).all(|pair| match pair {
                    (byte, b'9') => byte.is_ascii_digit(),
                    (byte, b'f') => byte.is_ascii_hexdigit(),
                    (byte, wanted) => byte == wanted,
                })
        };
        let is_id = fits(start, "99999999T999999.999Z-ffffffffffff")
            && (namespace.is_empty() || is_name(namespace))
            && fits(owner, &"f".repeat(32));
        is_id.then(|| Self::of(cluster, id, namespace, owner))
    }

    fn of(cluster: &str, id: &str, namespace: &str, owner: &str) -> Self {
        Self {
            id: id.to_owned(),
            namespace: namespace.to_owned(),
            owner: owner.to_owned(),
            folder: Path::from_iter([cluster, day(id).unwrap_or_default(), id]),
        }
    }

    /// One piece of the asciicast. The first is its header.
    pub fn segment(&self, number: u64) -> Path {
        self.folder.clone().join(format!("{number:09}.cast"))
    }

    /// The object that says how it ended.
    pub fn end(&self) -> Path {
        self.folder.clone().join(END)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_id_leads_into_the_store() {
        let id = format!("20260102T030405.678Z-0123456789ab_web_{}", "c".repeat(32));
        let name = Name::parse("prod", &id).unwrap();
        assert_eq!(name.namespace, "web");
        assert_eq!(
            name.segment(12).as_ref(),
            format!("prod/20260102/{id}/000000012.cast")
        );
        for wrong in ["../x", "a_b", "A", "é"] {
            assert_eq!(
                Name::parse("prod", &id.replace("web", wrong)),
                None,
                "{wrong}"
            );
        }
        assert_eq!(Name::parse("prod", &id[1..]), None);
    }
}
