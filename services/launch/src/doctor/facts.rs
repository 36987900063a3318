//! Everything that the checks need to know about the host, gathered in one place.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::elf::{self, Binary};
use super::gpu::{self, Gpus};
use crate::environment::{children, is_executable};
use crate::{Environment, Install, LaunchOptions, Shape, User};

#[derive(Debug)]
pub(super) struct Facts {
    pub is_root: bool,
    /// The run-as user, unless that is who we are.
    pub other_user: Option<User>,
    /// A file of the install that the other user cannot open.
    pub unreadable: Option<(PathBuf, io::Error)>,
    pub program_runs: bool,
    pub has_content: bool,
    /// `None` beside a launcher of the user's own, about which little is certain.
    pub binary: Option<Binary>,
    pub launcher_sets_library_path: bool,
    pub host_arch: &'static str,
    pub display: Option<String>,
    /// Probed only for a server that needs a GPU, as the tools take a moment.
    pub gpus: Option<Gpus>,
}

pub(super) async fn gather(
    install: &Install,
    options: &LaunchOptions,
    run_as: Option<&User>,
    env: &Environment,
) -> Facts {
    let env =
        options.extra_env.iter().fold(env.clone(), |env, (name, value)| env.with(name, value));
    let is_root = nix::unistd::geteuid().is_root();
    let other_user = run_as.filter(|user| !user.is_current());
    let binary = install.binary();
    let unreadable = other_user.filter(|_| is_root).and_then(|user| {
        let files = [&install.program].into_iter().chain(&binary).chain(&install.project);
        files
            .filter(|file| file.exists())
            .find_map(|file| Some((file.clone(), user.try_open(file).err()?)))
    });
    let needs_gpu = install.shape != Shape::Standin && options.renders(install);
    Facts {
        is_root,
        other_user: other_user.cloned(),
        unreadable,
        program_runs: is_executable(&install.program),
        has_content: install
            .content()
            .is_some_and(|content| children(&content).iter().any(|entry| !is_hidden(entry))),
        binary: binary.and_then(|path| elf::inspect(&path, &env)),
        launcher_sets_library_path: matches!(install.shape, Shape::Package | Shape::Dist)
            && fs::read_to_string(&install.program)
                .is_ok_and(|script| script.contains("LD_LIBRARY_PATH")),
        host_arch: std::env::consts::ARCH,
        display: env
            .get("DISPLAY")
            .or(env.get("WAYLAND_DISPLAY"))
            .map(|name| name.to_string_lossy().into_owned()),
        gpus: if needs_gpu { Some(gpu::probe(&env).await) } else { None },
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
}
