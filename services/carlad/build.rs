//! Lets the tests on real recordings and maps show as ignored where there are none.

fn main() {
    for (variable, name) in
        [("CARLAD_REAL_RECORDINGS", "real_recordings"), ("CARLAD_REAL_MAPS", "real_maps")]
    {
        println!("cargo::rerun-if-env-changed={variable}");
        println!("cargo::rustc-check-cfg=cfg({name})");
        if std::env::var_os(variable).is_some_and(|folder| !folder.is_empty()) {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
