//! Numbers and phrases, worded the same on every page.

/// What choosing a durable shell does.
pub const DURABLE: &str = "Porthole puts a small program in the container, so that the shell \
                           carries on when the gateway, the API server or the kubelet restarts.";

/// A length of time, in its one or two largest units.
pub fn span(seconds: i64) -> String {
    match seconds.max(0) {
        s @ ..60 => format!("{s} s"),
        s @ ..3600 => format!("{} min", s / 60),
        s @ ..172_800 if s % 3600 >= 60 => format!("{} h {} min", s / 3600, s % 3600 / 60),
        s @ ..172_800 => format!("{} h", s / 3600),
        s => format!("{} days", s / 86_400),
    }
}

/// An amount of data.
pub fn bytes(count: u64) -> String {
    match count {
        ..10_000 => format!("{count} bytes"),
        10_000..10_000_000 => format!("{} kB", count / 1000),
        _ => format!("{} MB", count / 1_000_000),
    }
}

/// What a terminal runs, unless it is a shell in its container.
pub fn program(program: &porthole_protocol::launch::Program) -> Option<String> {
    match &program.node {
        Some(node) => Some(format!("node {node}")),
        None if program.attach.is_some() => Some("attach".into()),
        None => {
            (program.copy.as_ref().map(|pod| format!("copy of {pod}"))).or(program.command.clone())
        }
    }
}

pub fn exited(code: i64) -> String {
    format!("Exited with code {code}")
}

/// A failure's words, which start in lower case, as a sentence.
pub fn sentence(words: &str) -> String {
    let mut sentence = words.trim_end_matches('.').to_owned() + ".";
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    sentence
}

pub fn may_remain(pod: &str, why: &porthole_protocol::failure::Failure) -> String {
    format!("A shell in {pod} may still be running: {}", why.message())
}

/// That the user lacks a right.
pub fn lack(verb: &str, resource: &str, namespace: &str) -> String {
    format!("you lack {verb} on {resource} in {namespace}")
}

/// A pod's name as the part that may be cut short, and the end that tells it from its replicas.
pub fn name_parts(name: &str) -> (&str, &str) {
    const SHORT: usize = 20;
    const LONGEST_END: usize = 12;
    if name.len() <= SHORT {
        return ("", name);
    }
    let earliest = name.floor_char_boundary(name.len() - LONGEST_END);
    name.split_at(name.rfind('-').map_or(earliest, |at| at.max(earliest)))
}

/// A count and its noun.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A user's name, in short if it is a service account's.
pub fn user(name: &str) -> String {
    porthole_protocol::claims::service_account(name).map_or(name.into(), |(namespace, name)| {
        format!("{namespace}/{name}")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_end_of_a_long_name_is_kept() {
        let names = [
            "web-0",
            "checkout-6c9f7b5d84-p4z8d",
            "kube-proxy-ip.eu.compute.internal",
        ];
        let ends = names.map(|name| super::name_parts(name).1);
        assert_eq!(ends, ["web-0", "-p4z8d", "ute.internal"]);
    }

    #[test]
    fn spans() {
        let said = [-5, 59, 60, 3600, 3720, 172_800].map(super::span);
        assert_eq!(said, ["0 s", "59 s", "1 min", "1 h", "1 h 2 min", "2 days"]);
    }
}
