//! Numbers and phrases, worded the same on every page.

use porthole_diagnosis::workload_in;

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

/// A name in the parts that are cut differently: the start and the end of its workload's
/// name, a ReplicaSet's hash, which tells nothing, and what tells it from its replicas.
pub fn name_parts(name: &str) -> [&str; 4] {
    const SHORT: usize = 20;
    const LONGEST_END: usize = 12;
    if name.len() <= SHORT {
        return ["", "", "", name];
    }
    let (workload, added) = name.split_at(workload_in(name).unwrap_or(name).len());
    let (hash, own) = added.split_at(added.rfind('-').unwrap_or_default());
    let kept = LONGEST_END.min(workload.len() / 2);
    let (start, end) = workload.split_at(workload.floor_char_boundary(workload.len() - kept));
    [start, end, hash, own]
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
    fn a_long_name_is_parted_at_what_tells_it_from_others() {
        for parts in [
            "|||web-0",
            "chec|kout|-6c9f7b5d84|-p4z8d",
            "payments-settlement-wo|rker-eu-west|-7d4b9c6f58|-abcde",
            "payments-settlement-wo|rker-eu-west||",
            "node-exporte|r-eu-west-1a||-x4s8d",
            "kube-proxy-ip.eu.comp|ute.internal||",
            "ééééé|éééééé||",
        ] {
            assert_eq!(super::name_parts(&parts.replace('|', "")).join("|"), parts);
        }
    }

    #[test]
    fn spans() {
        let said = [-5, 59, 60, 3600, 3720, 172_800].map(super::span);
        assert_eq!(said, ["0 s", "59 s", "1 min", "1 h", "1 h 2 min", "2 days"]);
    }
}
