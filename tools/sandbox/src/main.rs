//! The `porthole-sandbox` program.

fn main() -> std::process::ExitCode {
    porthole_sandbox::run()
}
