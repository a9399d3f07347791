//! Reading the API server's "User … cannot …" sentence, wherever it is quoted.
//!
//! By the time it is pasted, it may have been through JSON and Python's `repr`
//! several times, and wrapped at any character. So fixed words are matched
//! without regard to white space, and the backslashes before the first quote
//! say how many layers of escaping there are.

use std::ops::Range;

/// The longest quoted name that is read, in bytes.
const MAX_NAME: usize = 4096;

/// The verbs that Kubernetes itself asks about.
const VERBS: &str = "get list watch create update patch delete deletecollection proxy use bind \
    escalate impersonate approve sign attest post put head options";

/// One request that an authorizer refused.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Denial {
    pub user: String,
    pub verb: String,
    pub group: String,
    /// `pods`, `pods/exec`, or a URL path such as `/metrics`.
    pub resource: String,
    /// Empty at the cluster scope.
    pub namespace: String,
    /// The object's name, or empty.
    pub name: String,
}

impl Denial {
    pub fn is_path(&self) -> bool {
        self.resource.starts_with('/')
    }

    pub fn is_anonymous(&self) -> bool {
        self.user == "system:anonymous"
    }

    /// Whether a WebSocket client asks with `get` and a SPDY one with `create`.
    pub fn is_stream(&self) -> bool {
        let streams = ["pods/exec", "pods/attach", "pods/portforward"];
        self.group.is_empty()
            && streams.contains(&self.resource.as_str())
            && matches!(self.verb.as_str(), "get" | "create")
    }

    pub fn with_verb(&self, verb: &str) -> Self {
        Self {
            verb: verb.to_owned(),
            ..self.clone()
        }
    }

    /// The resource as kubectl spells it: `deployments.apps/scale`.
    pub fn kubectl_resource(&self) -> String {
        let mut spelled = self.resource.clone();
        if !self.group.is_empty() {
            let at = spelled.find('/').unwrap_or(spelled.len());
            spelled.insert_str(at, &format!(".{}", self.group));
        }
        spelled
    }
}

/// Every denial in `text`, with the bytes that it covers.
pub(crate) fn find(text: &str) -> Vec<(Denial, Range<usize>)> {
    let mut found = Vec::new();
    let mut done = 0;
    for (start, _) in text.match_indices('U') {
        if start < done {
            continue;
        }
        let mut reader = Reader::new(&text[start..]);
        if let Some(mut denial) = reader.denial() {
            let (name, length) = object_name(&text[done..start]).unwrap_or_default();
            denial.name = name;
            done = text.len() - reader.rest.len();
            found.push((denial, start - length..done));
        }
    }
    found
}

/// The name in a trailing `"name" is forbidden: `, and that text's length.
fn object_name(before: &str) -> Option<(String, usize)> {
    let mut rest = before;
    for c in "isforbidden:".chars().rev() {
        rest = rest.trim_end().strip_suffix(c)?;
    }
    let rest = rest.trim_end();
    let inside = rest.strip_suffix('"')?;
    let name = inside.rmatch_indices('"').take(8).find_map(|(quote, _)| {
        let lead = rest[..quote].trim_end_matches(['\\', '\n', ' ']);
        let mut reader = Reader::new(&rest[lead.len()..]);
        let name = reader.quoted()?;
        reader.rest.is_empty().then_some((name, lead.len()))
    });
    name.map(|(name, start)| (name, before.len() - start))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn new(rest: &'a str) -> Self {
        Self { rest }
    }

    fn denial(&mut self) -> Option<Denial> {
        self.words("User")?;
        let user = self.name()?;
        self.words("cannot")?;
        let start = *self;
        let denial = self.current_wording().or_else(|| {
            *self = start;
            self.old_wording()
        })?;
        Some(Denial { user, ..denial })
    }

    /// `get resource "pods" in API group "" in the namespace "dev"`, or
    /// `get path "/metrics"`.
    fn current_wording(&mut self) -> Option<Denial> {
        let end = self
            .rest
            .bytes()
            .take(MAX_NAME)
            .position(|b| b"\"\\".contains(&b))?;
        let words = Vec::from_iter(self.rest[..end].split_whitespace());
        let (is_whole, words) = (words.len() == 2, words.concat());
        // More pieces than two are a wrapped word, or else a margin that was not seen.
        let is_verb = |verb: &&str| is_whole || VERBS.split(' ').any(|known| known == *verb);
        self.rest = &self.rest[end..];
        let mut denial = Denial {
            resource: self.name()?,
            ..Denial::default()
        };
        if let Some(verb) = words.strip_suffix("path").filter(is_verb) {
            return denial.is_path().then(|| denial.with_verb(verb));
        }
        denial.verb = words.strip_suffix("resource").filter(is_verb)?.to_owned();
        self.words("inAPIgroup")?;
        denial.group = self.name()?;
        denial.namespace = self.scope()?;
        (!denial.is_path()).then_some(denial)
    }

    /// Before Kubernetes 1.12: `list deployments.apps/scale in the namespace "dev"`.
    fn old_wording(&mut self) -> Option<Denial> {
        let verb = self.word()?.to_owned();
        let spelled = self.word().filter(|&word| word != "all");
        let spelled = spelled.or_else(|| self.word())?;
        let (kind, subresource) = spelled.split_at(spelled.find('/').unwrap_or(spelled.len()));
        let (resource, group) = kind.split_once('.').unwrap_or((kind, ""));
        let denial = Denial {
            verb,
            group: group.to_owned(),
            resource: format!("{resource}{subresource}"),
            namespace: self.scope()?,
            ..Denial::default()
        };
        (!denial.is_path()).then_some(denial)
    }

    fn scope(&mut self) -> Option<String> {
        if self.words("attheclusterscope").is_some() || self.words("inthecluster").is_some() {
            return Some(String::new());
        }
        self.words("inthenamespace")
            .or_else(|| self.words("inproject"))?;
        self.name().filter(|name| !name.is_empty())
    }

    /// Passes the characters of `words`, and white space anywhere among them.
    fn words(&mut self, words: &str) -> Option<()> {
        let mut rest = self.rest;
        for c in words.chars() {
            rest = rest.trim_start().strip_prefix(c)?;
        }
        self.rest = rest;
        Some(())
    }

    fn word(&mut self) -> Option<&'a str> {
        let rest = self.rest.trim_start();
        let mut bytes = rest.bytes().take(400);
        let end = bytes.position(|b| b.is_ascii_whitespace())?;
        self.rest = &rest[end..];
        Some(&rest[..end])
    }

    /// A quoted string inside the sentence, where the server escapes HTML too.
    fn name(&mut self) -> Option<String> {
        let name = self.quoted()?.replace("&lt;", "<").replace("&gt;", ">");
        Some(name.replace("&amp;", "&"))
    }

    /// A string as Go's `%q` writes it, under any further layers of escaping.
    fn quoted(&mut self) -> Option<String> {
        let rest = self.rest.trim_start();
        let mut opening = None;
        let mut backslashes = 0_usize;
        let mut wrapped = false;
        let (mut raw, mut last_break) = (String::new(), None);
        for (at, c) in rest.char_indices().take_while(|&(at, _)| at < MAX_NAME) {
            wrapped = c == '\n' || (wrapped && c == ' ');
            if c == '\n' {
                // One space may be the name's own. More are padding.
                if raw.ends_with("  ") {
                    raw.truncate(raw.trim_end().len());
                }
                last_break = Some(raw.len());
            }
            if wrapped {
                continue;
            }
            match (c, opening) {
                ('"', None) if backslashes < 16 => opening = Some(backslashes),
                ('\\', None) => {}
                (_, None) => return None,
                (_, Some(depth)) => {
                    // Each layer doubles the backslashes before a quote.
                    let layers = 1 + (usize::BITS - depth.leading_zeros());
                    if c == '"' && backslashes % (1 << layers) == depth {
                        self.rest = &rest[at + 1..];
                        raw.truncate(raw.len() - depth);
                        let raw = mended(raw, last_break)?;
                        return Some((0..layers).fold(raw, |text, _| unescape(&text)));
                    }
                    raw.push(c);
                }
            }
            backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        }
        None
    }
}

/// A name whose line was broken before the byte `at`, unless it is damaged.
fn mended(mut name: String, at: Option<usize>) -> Option<String> {
    let Some((before, after)) = at.and_then(|at| name.split_at_checked(at)) else {
        return Some(name);
    };
    let is_a_persons = name.starts_with(char::is_uppercase)
        && name
            .chars()
            .all(|c| c.is_alphabetic() || " .-'".contains(c));
    if !is_a_persons {
        // The space is that of a margin which was not seen.
        return (!name.contains(' ')).then_some(name);
    }
    // Wrapping at words drops the space in "Ann Lee".
    if before.ends_with(char::is_lowercase) && after.starts_with(char::is_uppercase) {
        name.insert(before.len(), ' ');
    }
    Some(name)
}

/// Takes off one layer of Go's, JSON's or Python's backslash escapes.
fn unescape(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut chars = text.chars();
    while let Some(mut c) = chars.next() {
        if c == '\\' {
            let escape = chars.next().unwrap_or('\\');
            let digits = match escape {
                'x' => 2,
                'u' => 4,
                'U' => 8,
                _ => 0,
            };
            let hex: String = chars.by_ref().take(digits).collect();
            let number = u32::from_str_radix(&hex, 16).ok();
            if let ('x', Some(byte)) = (escape, number) {
                bytes.push(byte as u8);
                continue;
            }
            c = match "abtnvfr".find(escape) {
                Some(index) => char::from(7 + index as u8),
                None => number.and_then(char::from_u32).unwrap_or(escape),
            };
        }
        bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
