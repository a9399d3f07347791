//! What a terminal, a CI log or a chat puts beside each line of a wrapped denial.

/// How many lines before and after the word "User" a denial may reach.
const REACH: (usize, usize) = (8, 24);
/// The longest margin, in bytes.
const MAX_MARGIN: usize = 256;

/// `lines` joined by line feeds, with spaces in place of their margins. Every
/// other byte stays where it was.
pub(crate) fn blanked(lines: &[String]) -> String {
    let mut margins = Vec::from_iter(lines.iter().map(|line| decoration(line)));
    for (index, line) in lines.iter().enumerate() {
        let Some(lead) = lead_of_denial(line) else {
            continue;
        };
        for near in index.saturating_sub(REACH.0)..lines.len().min(index + REACH.1) {
            if near != index {
                margins[near] = margins[near].max(shared(lead, &lines[near]));
            }
        }
        // Its own margin stands between the denial and the name of its object.
        if let Some(before) = lines[..index].last() {
            margins[index] = margins[index].max(shared(before, lead));
        }
    }
    let mut text = String::new();
    for (line, left) in lines.iter().zip(margins) {
        let right = before_border(line).max(left);
        text += &" ".repeat(left);
        text += &line[left..right];
        text += &" ".repeat(line.len() - right);
        text.push('\n');
    }
    text.pop();
    text
}

/// What may be the margin of `line`, if a denial's sentence starts in it.
fn lead_of_denial(line: &str) -> Option<&str> {
    let inside = line[..before_border(line)].trim_end();
    let broken = || (["Use", "Us", "U"].iter()).find_map(|start| inside.strip_suffix(start));
    let before = (line.rsplit_once("User").map(|it| it.0)).or_else(broken)?;
    let lead = before.split(['"', '\\']).next()?;
    Some(&lead[..lead.floor_char_boundary(MAX_MARGIN)])
}

/// How many bytes of `line` are a margin that `lead` starts with too. Numbers
/// may differ, since they are times or count the lines.
fn shared(lead: &str, line: &str) -> usize {
    let line = &line[..line.floor_char_boundary(MAX_MARGIN)];
    let (mut lead, mut rest, mut margin) = (lead.trim_start(), line.trim_start(), 0);
    while let Some((ours, theirs)) = lead.chars().next().zip(rest.chars().next()) {
        let runs = [char::is_numeric, char::is_whitespace];
        (lead, rest) = match runs.into_iter().find(|is| is(ours) && is(theirs)) {
            Some(is) => (lead.trim_start_matches(is), rest.trim_start_matches(is)),
            None if ours == theirs => (&lead[ours.len_utf8()..], &rest[ours.len_utf8()..]),
            None => break,
        };
        if ours.is_whitespace() || "]|>".contains(ours) {
            margin = line.len() - rest.len();
        }
    }
    margin
}

/// How many bytes of `line` are a margin whatever its neighbours have: the side
/// of a box, a mark of quoting, a time, or a tag in brackets.
fn decoration(line: &str) -> usize {
    let mut rest = line;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || is_box(c) || c == '>');
        let word = rest.split_once([' ', '\t']).map_or("", |it| it.0);
        let is_made_of = |set: &str| !word.is_empty() && word.chars().all(|c| set.contains(c));
        let is_time = is_made_of("0123456789:.,TZ+-") && word.len() >= 8;
        let is_tag = word.starts_with('[') && word.ends_with(']') && !word.contains('"');
        if !(is_made_of("|#/") || is_time || is_tag) {
            return line.len() - rest.len();
        }
        rest = &rest[word.len()..];
    }
}

/// Where the right side of a box starts in `line`, or else its length.
fn before_border(line: &str) -> usize {
    let trimmed = line.trim_end();
    (trimmed.strip_suffix(is_box).or(trimmed.strip_suffix(" |"))).map_or(line.len(), str::len)
}

fn is_box(c: char) -> bool {
    ('\u{2500}'..='\u{259f}').contains(&c)
}
