//! `porthole explain`: the fix for the errors in another program's output.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use porthole_basics::text::read_input;
use porthole_diagnosis::{Explanation, MAX_EXPLAIN_LEN, explain, printable};

use crate::text::print;

/// The arguments of `porthole explain`.
#[derive(clap::Args)]
pub struct Args {
    /// A file with an error, a traceback or a whole log [default: standard input].
    file: Option<PathBuf>,
    /// Limit each rule to the objects that the errors name, where RBAC can.
    #[arg(long)]
    only_named: bool,
    /// Print everything as JSON on standard output.
    #[arg(long)]
    json: bool,
}

/// Prints the YAML on stdout, ready for `kubectl apply -f -`, and the rest on
/// stderr. Fails if no error was recognised.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let explanation = read(args.file.as_deref().unwrap_or(Path::new("-")))?;
    if args.json {
        print(&(serde_json::to_string_pretty(&explanation)? + "\n"))?;
    } else {
        let words = words(&explanation, args.only_named);
        std::io::stderr().write_all(printable(&words).as_bytes())?;
        if let Some(grant) = &explanation.grant {
            print(&grant.yaml(args.only_named))?;
        }
    }
    Ok(exit_code(!explanation.diagnoses.is_empty()))
}

/// Explains the text in `path`, where `-` is standard input.
pub fn read(path: &Path) -> anyhow::Result<Explanation> {
    Ok(explain(&read_input(path, MAX_EXPLAIN_LEN)?)?)
}

/// Success or failure.
pub fn exit_code(success: bool) -> ExitCode {
    if success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// All but the YAML.
fn words(explanation: &Explanation, only_named: bool) -> String {
    let mut parts: Vec<String> = explanation.diagnoses.iter().map(|d| d.report()).collect();
    if !explanation.unknown.is_empty() {
        let mut part = format!("Not understood:\n{}\n", explanation.unknown.join("\n"));
        if explanation.unknown_left_out > 0 {
            part += &format!("and {} more lines\n", explanation.unknown_left_out);
        }
        parts.push(part);
    }
    if let Some(grant) = &explanation.grant {
        // The first fix is the YAML itself.
        parts.extend(
            grant
                .fixes(only_named)
                .iter()
                .skip(1)
                .map(|fix| fix.report()),
        );
        let warnings = explanation
            .warnings
            .iter()
            .map(|warning| format!("Warning: {warning}\n"));
        parts.push(
            warnings.collect::<String>()
                + "The YAML is on standard output. Read it before you apply it.\n",
        );
    }
    parts.join("\n")
}
