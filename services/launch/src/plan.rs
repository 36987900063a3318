//! From an install and options to the exact command.

use std::ffi::OsString;
use std::path::Path;

use crate::{
    Command, Engine, Environment, Install, LaunchOptions, PlanError, Ports, Ros2, Shape, vulkan,
};

/// Turns distance fields off. Uncooked meshes have none, and the UE4 editor crashes on rendering
/// them.
const NO_DISTANCE_FIELDS: &str =
    "-ini:Engine:[/Script/Engine.RendererSettings]:r.GenerateMeshDistanceFields=False";
/// The editor's default map: a small town, as the project's own takes minutes to load.
const UE4_EDITOR_MAP: &str = "Town02";

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    pub command: Command,
    /// False under `-nullrhi`, where a camera crashes the server.
    pub renders: bool,
}

pub fn plan(
    install: &Install,
    options: &LaunchOptions,
    ports: Ports,
    env: &Environment,
) -> Result<Plan, PlanError> {
    options.validate(install)?;
    let mut args: Vec<OsString> = install.leading_args.iter().map(Into::into).collect();
    args.extend(install.project.iter().map(Into::into));
    let flags = [
        editor_flags(install, options),
        render_flags(install, options),
        vec![
            "-nosound".to_owned(),
            format!("-carla-rpc-port={}", ports.rpc),
            format!("-carla-streaming-port={}", ports.streaming()),
            format!("-carla-secondary-port={}", ports.secondary()),
        ],
        options.extra_args.clone(),
        options.ros2.map(|ros2| ros2_flags(install.engine, ros2)).unwrap_or_default(),
    ];
    args.extend(flags.concat().into_iter().map(Into::into));

    let mut command = Command::new(&install.program, args, env);
    command.cwd = match install.shape {
        // The stand-in may run as a user who cannot enter the caller's directory.
        Shape::Standin => Path::new("/"),
        _ => install.project.as_ref().unwrap_or(&install.program).parent().unwrap_or(&install.root),
    }
    .to_owned();
    if options.window.is_none()
        || env.get("SDL_VIDEODRIVER").is_some_and(|driver| driver == "offscreen")
    {
        // Recipes from the OpenGL years set this, and it now stops the start.
        command = command.without_var("SDL_VIDEODRIVER");
    }
    // systemd's socket is for the daemon alone.
    command = command.without_var("NOTIFY_SOCKET");
    let own_env =
        options.extra_env.iter().fold(env.clone(), |env, (name, value)| env.with(name, value));
    if let Some((name, value)) = vulkan::fallback(&own_env) {
        command = command.with_var(name, value);
    }
    for (name, value) in &options.extra_env {
        command = command.with_var(name, value);
    }
    if let Some(ros2) = options.ros2 {
        command = command.with_var("ROS_DOMAIN_ID", ros2.domain_id.to_string());
    }
    Ok(Plan { command, renders: options.renders(install) })
}

fn editor_flags(install: &Install, options: &LaunchOptions) -> Vec<String> {
    let Some(content) = install.content() else { return Vec::new() };
    let (default_map, flags): (_, &[&str]) = match install.engine {
        Engine::Ue4 => (Some(UE4_EDITOR_MAP), &["-game"]),
        Engine::Ue5 => (None, &["-game", "-vulkan"]),
    };
    let map = options.map.as_deref().or(default_map).map(|map| map_package(map, &content));
    map.into_iter().chain(flags.iter().map(ToString::to_string)).collect()
}

/// The editor wants a map's package path. A large map has a folder of its own.
fn map_package(map: &str, content: &Path) -> String {
    if map.starts_with('/') {
        map.to_owned()
    } else if map.contains('/') {
        format!("/Game/{map}")
    } else if content.join(format!("Maps/{map}/{map}.umap")).is_file() {
        format!("/Game/Carla/Maps/{map}/{map}")
    } else {
        format!("/Game/Carla/Maps/{map}")
    }
}

fn render_flags(install: &Install, options: &LaunchOptions) -> Vec<String> {
    let renders = options.renders(install);
    let mut flags = Vec::new();
    match options.window {
        Some(size) => {
            flags.extend([
                "-windowed".to_owned(),
                format!("-ResX={}", size.width),
                format!("-ResY={}", size.height),
            ]);
            match (install.engine, install.shape) {
                (Engine::Ue4, Shape::Editor) => flags.push(NO_DISTANCE_FIELDS.to_owned()),
                (Engine::Ue4, _) => {}
                (Engine::Ue5, _) => flags.push("-notrace".to_owned()),
            }
        }
        None => flags.push(if renders { "-RenderOffScreen" } else { "-nullrhi" }.to_owned()),
    }
    flags.extend(options.gpu.filter(|_| renders).map(|gpu| format!("-graphicsadapter={gpu}")));
    flags.extend(options.quality.map(|quality| format!("-quality-level={quality}")));
    flags
}

fn ros2_flags(engine: Engine, Ros2 { rmw, domain_id }: Ros2) -> Vec<String> {
    match engine {
        Engine::Ue4 => {
            vec!["--ros2".into(), format!("--rmw={rmw}"), format!("--ros-domain-id={domain_id}")]
        }
        // 0.10.0 wants two dashes and UE 5.8 one. They look alike on disk, and ignore unknown flags.
        Engine::Ue5 => vec![
            "--ros2".into(),
            "-ros2".into(),
            format!("-rmw={rmw}"),
            format!("-ros-domain-id={domain_id}"),
        ],
    }
}
