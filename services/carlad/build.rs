//! Lets the tests on real recordings show as ignored where there are none.

fn main() {
    println!("cargo::rerun-if-env-changed=CARLAD_REAL_RECORDINGS");
    println!("cargo::rustc-check-cfg=cfg(real_recordings)");
    if std::env::var_os("CARLAD_REAL_RECORDINGS").is_some_and(|folder| !folder.is_empty()) {
        println!("cargo::rustc-cfg=real_recordings");
    }
}
