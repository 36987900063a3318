use carlad_launch::*;

use crate::support::*;

#[test]
fn command_lines() {
    let variants = [
        LaunchOptions::default(),
        LaunchOptions {
            window: Some(WindowSize::default()),
            gpu: Some(2),
            quality: Some(Quality::Low),
            ..Default::default()
        },
        LaunchOptions {
            nullrhi: true,
            map: Some("Town03".into()),
            ros2: Some(Ros2 { rmw: Rmw::CycloneDds, domain_id: 232 }),
            extra_args: vec!["-note=it's mine".into()],
            ..Default::default()
        },
    ];
    for (name, file) in [
        ("ue4_package", "CarlaUE4.sh"),
        ("ue4_editor", UE4_PROJECT),
        ("ue5_package", "CarlaUnreal.sh"),
        ("ue5_editor", "Unreal/CarlaUnreal/CarlaUnreal.uproject"),
        ("standin", "carlad"),
    ] {
        let tree = Tree::with(&[file]);
        let install = if name == "standin" {
            Install::standin(tree.root.join(file), ["standin"])
        } else {
            tree.install()
        };
        let lines = variants.each_ref().map(|options| {
            let plan = plan(&install, options, Ports::default(), &tree.env()).unwrap();
            format!(
                "# in {}, renders: {}\n{}",
                plan.command.cwd.display(),
                plan.renders,
                plan.command
            )
        });
        insta::assert_snapshot!(
            name,
            lines.join("\n").replace(tree.root.to_str().unwrap(), "/carla")
        );
    }
}

#[test]
fn bad_values_are_refused() {
    let install = Tree::with(&["CarlaUE4.sh"]).install();
    let refusal = |options: LaunchOptions| options.validate(&install).unwrap_err();
    for map in ["", "-nullrhi", "/nullrhi", "Town01 -nullrhi", "Town01?listen", "../Town01"] {
        assert_eq!(
            refusal(LaunchOptions { map: Some(map.into()), ..Default::default() }),
            PlanError::Map(map.into())
        );
    }
    for arg in ["-world-port=1", "--carla-port=1", "-Carla-RPC-Port=1", "-x -carla-world-port=1"] {
        assert_eq!(
            refusal(LaunchOptions { extra_args: vec![arg.into()], ..Default::default() }),
            PlanError::PortArgument(arg.into())
        );
    }
    let ros2 = Some(Ros2 { domain_id: 233, ..Default::default() });
    assert_eq!(refusal(LaunchOptions { ros2, ..Default::default() }), PlanError::RosDomain(233));
    assert_eq!(
        refusal(LaunchOptions { quality: Some(Quality::High), ..Default::default() }),
        PlanError::Quality(Quality::High)
    );
    let window = Some(WindowSize::default());
    assert_eq!(
        refusal(LaunchOptions { window, nullrhi: true, ..Default::default() }),
        PlanError::WindowWithoutRendering
    );
}

#[test]
fn a_stale_video_driver_is_removed() {
    let env = Environment::new("/").with("SDL_VIDEODRIVER", "offscreen").with("KEPT", "1");
    let plan = plan(
        &Tree::with(&["CarlaUE4.sh"]).install(),
        &LaunchOptions::default(),
        Ports::default(),
        &env,
    )
    .unwrap();
    assert_eq!(plan.command.vars().into_keys().collect::<Vec<_>>(), ["KEPT"]);
}

#[test]
fn a_simulator_does_not_inherit_the_socket_of_systemd() {
    let env = Environment::new("/").with("NOTIFY_SOCKET", "notify");
    let install = Tree::with(&["CarlaUE4.sh"]).install();
    let plan = plan(&install, &LaunchOptions::default(), Ports::default(), &env).unwrap();
    assert!(plan.command.vars().is_empty());
}
