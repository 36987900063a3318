//! Lists the page's files, so that they are compiled in as they are.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=page");
    let mut entries = Vec::new();
    list(Path::new("page"), &mut entries)?;
    entries.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("files.rs"), format!("&[{}]", entries.concat()))
}

fn list(folder: &Path, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let media_type = match path.extension().and_then(|it| it.to_str()) {
            _ if path.is_dir() => {
                list(&path, entries)?;
                continue;
            }
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        let name = path.strip_prefix("page").unwrap_or(&path);
        let content =
            format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?}))"#);
        entries.push(format!("({name:?}, {media_type:?}, {content}),"));
    }
    Ok(())
}
