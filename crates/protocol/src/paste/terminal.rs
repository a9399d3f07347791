//! What comes with a token that was copied from a terminal.

/// The lengths of the signatures in use, in base64: HMAC, curves, then RSA.
const SIGNATURES: [usize; 8] = [43, 86, 128, 176, 256, 342, 512, 683];
/// The most letters of a prompt that could be taken for a token's.
const LONGEST_NAME: usize = 40;
/// What prompts are known by.
const PROMPT_SIGNS: [char; 7] = ['$', '#', '%', '>', '@', '❯', '➜'];

/// The value of the variable, the `--token` or the header in a command line.
pub fn argument(text: &str) -> Option<&str> {
    let lower = text.to_ascii_lowercase();
    let after = |lead: &str| Some(&text[lower.find(lead)? + lead.len()..]);
    for lead in ["\"authorization:", "'authorization:"] {
        if let Some(rest) = after(lead) {
            return rest.split(['"', '\'']).next();
        }
    }
    let is_word = |lead: &&str| lower.starts_with(lead) || lower.contains(&format!(" {lead}"));
    let flag = ["--token=", "--token "].into_iter().find(is_word);
    let value = flag
        .and_then(after)
        .or_else(|| assigned(text))?
        .trim_start();
    match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(['"', '\'']).next(),
        None => value.split([' ', ';']).next(),
    }
}

/// What follows `NAME=`. A token may end in `=` too, but then nothing follows.
fn assigned(text: &str) -> Option<&str> {
    let (left, value) = text.split_once('=')?;
    let name = left.trim_end().rsplit([' ', ':', '$']).next()?;
    let is_name = name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_meant = name.to_ascii_lowercase().contains("token")
        || left.contains("export ")
        || value.trim_start_matches(['"', '\'']).starts_with("eyJ");
    (is_name && is_meant && !value.trim_matches(['=', '"', '\'']).is_empty()).then_some(value)
}

/// What a `kubectl` command on the first line of `text` printed, if that is a JWT.
pub fn printed(text: &str) -> Option<&str> {
    let (command, rest) = text.split_once('\n')?;
    (command.contains("kubectl ") && rest.starts_with("eyJ")).then_some(rest)
}

/// `text` without white space, and without the prompt that came after it.
pub fn without_prompt(text: &str) -> String {
    let mut joined: String = text.split_whitespace().collect();
    if let Some(length) = length_before_prompt(&joined) {
        joined.truncate(length);
    } else if let Some((token, last)) = text.rsplit_once('\n')
        && last.ends_with(PROMPT_SIGNS)
        && !token.contains(PROMPT_SIGNS)
    {
        joined = token.split_whitespace().collect();
    }
    joined
}

/// A prompt may start with letters, and only a token's known length says where.
fn length_before_prompt(text: &str) -> Option<usize> {
    let start = match text {
        _ if text.starts_with("sha256~") => "sha256~".len(),
        _ if text.starts_with("eyJ") => text.match_indices('.').nth(1)?.0 + 1,
        _ => return None,
    };
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let run = text[start..].find(|c| !is_base64(c))?;
    let known = (SIGNATURES.into_iter()).rfind(|it| (*it..=it + LONGEST_NAME).contains(&run));
    (text[start + run..].contains(PROMPT_SIGNS)).then_some(start + known.unwrap_or(run))
}
