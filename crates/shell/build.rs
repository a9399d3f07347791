//! Strips the scripts of comment lines and indentation. They travel in URLs,
//! which proxies limit, and their words show in command lines, which are searched.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=scripts");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for script in fs::read_dir("scripts")? {
        let script = script?;
        if script.path().extension().is_some_and(|it| it == "sh") {
            let text = fs::read_to_string(script.path())?;
            let lines = text.lines().map(str::trim_start);
            let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
            let code = code.collect::<Vec<_>>().join("\n");
            fs::write(out.join(script.file_name()), code)?;
        }
    }
    Ok(())
}
