use std::os::unix::fs::symlink;
use std::time::SystemTime;

use carlad_launch::*;

use crate::support::*;

fn at(path: &str) -> Search {
    Search { path: Some(path.into()), ..Search::default() }
}

#[test]
fn finds_each_shape() {
    for (file, shape, engine) in [
        ("CarlaUE4.sh", Shape::Package, Engine::Ue4),
        ("LinuxNoEditor/CarlaUE4.sh", Shape::Package, Engine::Ue4),
        ("bin/CarlaUE4.sh", Shape::Package, Engine::Ue4),
        ("Dist/CARLA_Shipping_0.9.16/LinuxNoEditor/CarlaUE4.sh", Shape::Dist, Engine::Ue4),
        (UE4_PROJECT, Shape::Editor, Engine::Ue4),
        ("CarlaUnreal.sh", Shape::Package, Engine::Ue5),
        (
            "Build/Package/Carla-0.10.0-Linux-Shipping/Linux/CarlaUnreal.sh",
            Shape::Dist,
            Engine::Ue5,
        ),
        ("Build/Release/Package/Carla-1.0/CarlaUnreal.sh", Shape::Dist, Engine::Ue5),
        ("Unreal/CarlaUnreal/CarlaUnreal.uproject", Shape::Editor, Engine::Ue5),
    ] {
        let tree = Tree::with(&[file]);
        let install = tree.install();
        assert_eq!((install.shape, install.engine), (shape, engine), "{file}");
        assert_eq!(detect(&at(file), &tree.env()).unwrap().program, install.program);
    }
}

#[test]
fn the_mode_chooses_between_the_newest_cook_and_the_editor() {
    let (newer, older) =
        ("Dist/CARLA_1/LinuxNoEditor/CarlaUE4.sh", "Dist/CARLA_2/LinuxNoEditor/CarlaUE4.sh");
    let tree = Tree::with(&[UE4_PROJECT]);
    let in_mode = |mode| detect(&Search { mode, ..Search::default() }, &tree.env());
    assert!(matches!(in_mode(Mode::Package), Err(DetectError::NotFound { .. })));
    assert!(
        detect(&at("."), &Environment::new(&tree.root))
            .unwrap_err()
            .to_string()
            .contains("UE4_ROOT")
    );
    let launcher = tree.write(newer, "");
    std::fs::File::open(tree.write(older, ""))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    assert_eq!(in_mode(Mode::Auto).unwrap().program, launcher);
    assert_eq!(in_mode(Mode::Editor).unwrap().shape, Shape::Editor);
}

#[test]
fn the_first_named_root_decides() {
    let tree = Tree::with(&[
        "CarlaUE4.sh",
        "a/CarlaUE4.sh",
        "b/CarlaUE4.sh",
        "c/CarlaUE4.sh",
        "empty/README",
    ]);
    let mut env = tree.env().with("CARLA_TARGET", "");
    for (variable, folder) in
        [("CARLA_UE4_ROOT", "a"), ("CARLA_PACKAGE_ROOT", "b"), ("CARLA_TARGET", "c")]
    {
        env = env.with(variable, folder);
        assert_eq!(detect(&Search::default(), &env).unwrap().root, tree.root.join(folder));
    }
    let error = detect(&at("empty"), &env).unwrap_err().to_string();
    assert!(error.contains("LinuxNoEditor/CarlaUE4.sh") && error.contains(UE4_PROJECT), "{error}");
    tree.chmod("a/CarlaUE4.sh", 0o644);
    assert!(matches!(detect(&at("a"), &env), Err(DetectError::NotExecutable(_))));
}

#[test]
fn spaces_tildes_and_links_lead_to_the_real_install() {
    let tree = Tree::with(&["my carla/CarlaUE4.sh", "allowed/README"]);
    tree.write("my carla/VERSION", "0.9.16\r\n");
    symlink("../my carla/CarlaUE4.sh", tree.root.join("allowed/CarlaUE4.sh")).unwrap();
    for path in ["~/my carla/", "~/allowed", "~/allowed/CarlaUE4.sh"] {
        let install = detect(&at(path), &Environment::new("/").with("HOME", &tree.root)).unwrap();
        assert_eq!(install.version.as_deref(), Some("0.9.16"));
        assert!(install.is_under(&[tree.root.join("my carla")]));
        assert!(!install.is_under(&[tree.root.join("allowed")]));
    }
}

#[test]
fn reads_the_variables_of_the_launch_scripts() {
    let env =
        Environment::new("/").with("RUN_MODE", "editor").with("ROS2", "1").with("RMW", "zenoh");
    let read = Variables::read(&env).unwrap();
    assert_eq!(
        (read.mode, read.ros2, Variables::rmw(&env).unwrap(), read.window),
        (Some(Mode::Editor), true, Some(Rmw::Zenoh), false)
    );
    assert_eq!(
        Variables::read(&env.clone().with("PACKAGED", "1")).unwrap().mode,
        Some(Mode::Package)
    );
    assert!(
        Variables::ros_domain_id(&env.with("ROS_DOMAIN_ID", "-1"))
            .unwrap_err()
            .to_string()
            .contains("ROS_DOMAIN_ID")
    );
}
