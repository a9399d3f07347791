//! The fields of a certificate that Go's rules look at. webpki keeps its own
//! reading private, and reads no certificate of version 1.

use jiff::civil::DateTime;
use jiff::tz::Offset;

const BOOLEAN: u8 = 0x01;
const INTEGER: u8 = 0x02;
const BITS: u8 = 0x03;
const OCTETS: u8 = 0x04;
const OID: u8 = 0x06;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const SEQUENCE: u8 = 0x30;
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;
/// The tag of a host name among the alternative names.
pub const DNS_NAME: u8 = 0x82;
/// And of an address.
pub const IP_ADDRESS: u8 = 0x87;

const SERVER_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];
const ANY_USAGE: &[u8] = &[0x55, 0x1d, 37, 0];

/// A certificate. Nothing in it has been checked.
#[derive(Default)]
pub struct Certificate<'a> {
    pub der: &'a [u8],
    /// The bytes that its issuer signed.
    pub signed: &'a [u8],
    pub signature_algorithm: &'a [u8],
    pub signature: &'a [u8],
    pub issuer: &'a [u8],
    pub subject: &'a [u8],
    /// Its first and last second, since the Unix epoch.
    pub validity: [i64; 2],
    /// The whole SubjectPublicKeyInfo, and its two parts.
    pub key_info: &'a [u8],
    pub key_algorithm: &'a [u8],
    pub key: &'a [u8],
    pub has_version: bool,
    /// Its alternative names, each with its tag.
    pub names: Vec<(u8, &'a [u8])>,
    pub is_authority: bool,
    /// How many authorities may stand between it and a server.
    pub path_length: Option<u8>,
    /// Whether its key usage leaves out signing certificates.
    pub signs_no_certificates: bool,
    /// Whether its extended key usage leaves out servers.
    pub is_not_for_servers: bool,
    /// Whether it has a constraint or a critical extension that is not read here.
    pub has_unread_rules: bool,
}

impl<'a> Certificate<'a> {
    /// `None` if `der` is no certificate.
    pub fn read(der: &'a [u8]) -> Option<Self> {
        let mut outer = Der(Der(der).take(SEQUENCE)?);
        let (signed, mut fields) = outer.whole(SEQUENCE)?;
        let has_version = fields.take(VERSION).is_some();
        fields.take(INTEGER)?;
        let (signature_algorithm, issuer) = (fields.take(SEQUENCE)?, fields.take(SEQUENCE)?);
        let (mut times, subject) = (Der(fields.take(SEQUENCE)?), fields.take(SEQUENCE)?);
        let (key_info, mut key) = fields.whole(SEQUENCE)?;
        (outer.take(SEQUENCE)? == signature_algorithm).then_some(())?;
        let mut certificate = Self {
            der,
            signed,
            signature_algorithm,
            signature: outer.take(BITS)?.strip_prefix(&[0])?,
            issuer,
            subject,
            validity: [times.time()?, times.time()?],
            key_info,
            key_algorithm: key.take(SEQUENCE)?,
            key: key.take(BITS)?.strip_prefix(&[0])?,
            has_version,
            ..Self::default()
        };
        for (_, list) in fields.all()?.into_iter().filter(|it| it.0 == EXTENSIONS) {
            let mut seen = Vec::new();
            for (_, extension) in Der(Der(list).take(SEQUENCE)?).all()? {
                let mut extension = Der(extension);
                let id = extension.take(OID).filter(|id| !seen.contains(id))?;
                seen.push(id);
                let is_critical = extension.is_true();
                certificate.extend(id, is_critical, Der(extension.take(OCTETS)?))?;
            }
        }
        Some(certificate)
    }

    fn extend(&mut self, id: &[u8], is_critical: bool, mut value: Der<'a>) -> Option<()> {
        match id {
            [0x55, 0x1d, 15] => self.signs_no_certificates = value.take(BITS)?.get(1)? & 4 == 0,
            [0x55, 0x1d, 17] => self.names = Der(value.take(SEQUENCE)?).all()?,
            [0x55, 0x1d, 19] => {
                let mut constraints = Der(value.take(SEQUENCE)?);
                self.is_authority = constraints.is_true();
                self.path_length = constraints.take(INTEGER).and_then(|it| it.last().copied());
            }
            [0x55, 0x1d, 37] => {
                let usages = Der(value.take(SEQUENCE)?).all()?;
                let serves = |it: &(u8, &[u8])| [SERVER_AUTH, ANY_USAGE].contains(&it.1);
                self.is_not_for_servers = !usages.iter().any(serves);
            }
            // Distribution points and policies ask nothing of a client that wants no policy.
            [0x55, 0x1d, 31 | 32] => {}
            // Constraints on names and on policies.
            [0x55, 0x1d, 30 | 36] => self.has_unread_rules = true,
            _ => self.has_unread_rules |= is_critical,
        }
        Some(())
    }
}

/// The DER values that are still to be read.
#[derive(Clone, Copy)]
struct Der<'a>(&'a [u8]);

impl<'a> Der<'a> {
    /// The next value's tag and content.
    fn next(&mut self) -> Option<(u8, &'a [u8])> {
        let (tag, length, rest) = match *self.0 {
            [tag, length @ 0..=0x7f, ref rest @ ..] | [tag, 0x81, length, ref rest @ ..] => {
                (tag, length.into(), rest)
            }
            [tag, 0x82, high, low, ref rest @ ..] => (tag, u16::from_be_bytes([high, low]), rest),
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length.into())?;
        self.0 = rest;
        Some((tag, content))
    }

    /// The next value's content, if it has this tag. Else it stays unread.
    fn take(&mut self, tag: u8) -> Option<&'a [u8]> {
        (self.0.first() == Some(&tag)).then(|| Some(self.next()?.1))?
    }

    /// The same, after all of its bytes.
    fn whole(&mut self, tag: u8) -> Option<(&'a [u8], Self)> {
        let (before, content) = (self.0, self.take(tag)?);
        Some((&before[..before.len() - self.0.len()], Self(content)))
    }

    fn all(mut self) -> Option<Vec<(u8, &'a [u8])>> {
        let mut values = Vec::new();
        while !self.0.is_empty() {
            values.push(self.next()?);
        }
        Some(values)
    }

    /// A boolean that is left out when it is false.
    fn is_true(&mut self) -> bool {
        self.take(BOOLEAN).is_some_and(|it| it != [0])
    }

    fn time(&mut self) -> Option<i64> {
        let (tag, text) = self.next()?;
        let century = match (tag, text.first()?) {
            (UTC_TIME, b'5'..) => "19",
            (UTC_TIME, _) => "20",
            (GENERALIZED_TIME, _) => "",
            _ => return None,
        };
        let text = [century.as_bytes(), text].concat();
        let time = DateTime::strptime("%Y%m%d%H%M%SZ", text).ok()?;
        // The usual date for "never" is past the last that a timestamp can hold.
        Some((Offset::UTC.to_timestamp(time)).map_or(i64::MAX, |it| it.as_second()))
    }
}
