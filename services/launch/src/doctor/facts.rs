//! Everything that the checks need to know about the host, gathered in one place.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::libraries::{self, Binary};
use crate::environment::{children, is_executable};
use crate::gpu::devices::{self, Gpus};
use crate::process::may_execute;
use crate::{Environment, Install, LaunchOptions, Shape, User};

#[derive(Debug)]
pub(super) struct Facts {
    pub is_root: bool,
    /// The run-as user, unless that is who we are.
    pub other_user: Option<User>,
    /// A file of the install that the other user cannot open.
    pub unreadable: Option<(PathBuf, io::Error)>,
    /// The folder above the install that the other user may not enter.
    pub closed_folder: Option<PathBuf>,
    pub program_runs: bool,
    /// A package's launcher as text.
    pub launcher: Option<String>,
    pub has_content: bool,
    /// `None` beside a launcher of the user's own, about which little is certain.
    pub binary: Option<Binary>,
    /// The binary, if the simulator's user may not execute it.
    pub not_executable: Option<PathBuf>,
    /// A folder that every package has beside its binary, and this one has not.
    pub missing_folder: Option<PathBuf>,
    /// The launcher is CARLA's own, and has no binary to start.
    pub launcher_lacks_binary: bool,
    pub launcher_can_chmod: bool,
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
        let content = binary.as_ref().and_then(|it| Some(it.ancestors().nth(3)?.join("Content")));
        let files =
            [&install.program].into_iter().chain(&binary).chain(&content).chain(&install.project);
        files
            .filter(|file| file.exists())
            .find_map(|file| Some((file.clone(), user.try_open(file).err()?)))
    });
    // Only root can take another user's rights, and nobody else can start a program with them.
    let user = other_user.filter(|_| is_root);
    let runs = |path: &Path| user.map_or_else(|| may_execute(path), |it| it.may_execute(path));
    let uid = user.map_or(nix::unistd::geteuid().as_raw(), |user| user.uid);
    let file = binary.as_ref().and_then(|binary| binary.metadata().ok());
    let is_cooked = matches!(install.shape, Shape::Package | Shape::Dist);
    let launcher = is_cooked.then(|| fs::read_to_string(&install.program).ok()).flatten();
    let launcher_has = |text| launcher.as_ref().is_some_and(|script| script.contains(text));
    let is_stock = launcher_has("_PROJECT_ROOT/Carla");
    let (is_readable, above) = (unreadable.is_none(), install.root.ancestors().skip(1));
    let needs_gpu = install.shape != Shape::Standin && options.renders(install);
    Facts {
        is_root,
        other_user: other_user.cloned(),
        // What keeps the user from reading it is for the check of the user to report.
        program_runs: is_executable(&install.program) && (runs(&install.program) || !is_readable),
        unreadable,
        has_content: install
            .content()
            .is_some_and(|content| children(&content).iter().any(|entry| !is_hidden(entry))),
        binary: binary.as_ref().and_then(|path| libraries::inspect(path, &env)),
        missing_folder: binary.as_deref().filter(|_| is_stock).and_then(missing_folder),
        not_executable: binary.filter(|path| is_cooked && is_readable && !runs(path)),
        launcher_lacks_binary: is_stock && file.as_ref().is_none_or(|file| file.len() == 0),
        launcher_can_chmod: launcher_has("chmod") && file.is_some_and(|file| file.uid() == uid),
        launcher_sets_library_path: launcher_has("LD_LIBRARY_PATH"),
        closed_folder: above.filter(|folder| !runs(folder)).last().map(Into::into),
        launcher,
        host_arch: std::env::consts::ARCH,
        display: env
            .get("DISPLAY")
            .or(env.get("WAYLAND_DISPLAY"))
            .map(|name| name.to_string_lossy().into_owned()),
        gpus: if needs_gpu { Some(devices::probe(&env).await) } else { None },
    }
}

/// `binary` is `TOP/PROJECT/Binaries/Linux/NAME`.
fn missing_folder(binary: &Path) -> Option<PathBuf> {
    let project = binary.ancestors().nth(3)?;
    let folders = [project.join("Content"), project.with_file_name("Engine")];
    folders.into_iter().find(|folder| children(folder).is_empty())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
}
