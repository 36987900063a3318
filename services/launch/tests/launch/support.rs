use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use carlad_launch::*;

pub const TIMEOUT: Duration = Duration::from_secs(120);
pub const UE4_PROJECT: &str = "Unreal/CarlaUE4/CarlaUE4.uproject";

/// A scratch folder that anyone may enter.
pub struct Tree {
    pub root: PathBuf,
    _dir: tempfile::TempDir,
}

impl Tree {
    pub fn with(files: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let tree = Self { root: dir.path().canonicalize().unwrap(), _dir: dir };
        for file in files {
            tree.write(file, "#!/bin/sh\n");
        }
        tree
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.chmod(name, 0o755);
        path
    }

    pub fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.root.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn env(&self) -> Environment {
        Environment::new(&self.root)
            .with("UE4_ROOT", &self.root)
            .with("CARLA_UNREAL_ENGINE_PATH", &self.root)
    }

    pub fn install(&self) -> Install {
        detect(&Search::default(), &self.env()).unwrap()
    }

    pub fn options(&self) -> SpawnOptions {
        SpawnOptions { output: self.root.join("log"), run_as: None, die_with_parent: true }
    }

    pub fn shell(&self, script: &str) -> Command {
        Command::new("/bin/sh", ["-c", script], &self.env().with("PATH", "/usr/bin:/bin"))
    }

    pub fn spawn(&self, command: &Command) -> ProcessGroup {
        ProcessGroup::spawn(command, &self.options(), unrecorded).unwrap()
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.root.join("log")).unwrap()
    }

    pub async fn printed(&self, text: &str) {
        until(|| self.output().contains(text)).await;
    }
}

pub fn unrecorded(_: &Identity) -> std::io::Result<()> {
    Ok(())
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "the condition never came true");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
