//! What an item gets: its values, its folder and its simulator.

use std::collections::HashSet;

use super::Project;
use crate::support::{Daemon, install::script, is_gone, ran};

#[tokio::test]
async fn values_reach_the_command_as_text_and_name_no_other_folder() {
    let values =
        ["../../up", "{port} {out}", "$(touch x); `y` 'z\"", "-rf", "", "a\nb", "/é/\u{1b}[2J"];
    let list = toml::Value::from(values.to_vec()).to_string();
    let project =
        Project::new(r#"printf %s "$1" > "$CARLAD_OUT/value"; echo "$CARLAD_ITEM""#, "", &list);
    let results = project.run("--parallel 2 --json").await.json();
    assert_eq!(results.len(), values.len());
    for result in results {
        let name = result["name"].as_str().unwrap();
        assert!(name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)), "{name}");
        assert_eq!(result["values"]["v"], project.read(&format!("out/items/{name}/out/value")));
        assert!(project.read(&format!("out/items/{name}/attempts/1/output.log")).contains(name));
    }
    assert_eq!(project.temporary_files(), 0);
}

#[tokio::test]
async fn placeholders_are_filled_in_and_the_command_runs_beside_its_file() {
    let project = Project::with_file(
        r#"command = ["sh", "-c", 'echo "$@" "${CARLA_PORT}" $PWD > notes', "-", "{host}", "{{port}}", '{"a":{"b":1}}', "{out}", "{port}"]"#,
    );
    let (file, out) = (project.path("batch.toml"), project.path("out"));
    let mut command = project.host.command(&["batch", "run", "--standin", "--out"]);
    ran(command.arg(out).arg(file)).await.ok();
    let (notes, out) = (project.read("notes"), project.path(&project.item("item-")).join("out"));
    let words = Vec::from_iter(notes.split_whitespace());
    assert_eq!(words[..4], ["127.0.0.1", "{port}", r#"{"a":{"b":1}}"#, out.to_str().unwrap()]);
    assert_eq!((words[4], words[6]), (words[5], project.folder.path().to_str().unwrap()));
}

#[tokio::test]
async fn a_simulator_stays_warm_with_each_items_map_until_it_is_recycled() {
    let script = r#"note "$(simulator)"
        "$CARLAD" --json server get "$CARLAD_SERVER" | grep -q "\"map\":\"$1\"""#;
    let project = Project::new(script, "map = '{v}'", "['Town01', 'Town02', 'Town03']");
    project.run("--recycle-after-uses 2").await.ok();
    let notes = project.notes();
    assert!(notes[0] == notes[1] && notes[1] != notes[2], "{notes:?}");
    assert!(notes.iter().all(|note| is_gone(note)), "{notes:?}");
}

#[tokio::test]
async fn a_daemons_pool_runs_as_many_items_at_once_as_it_has_servers() {
    let daemon = Daemon::with_config("[[pools]]\nname = 'warm'\nstandin = true\nsize = 2").await;
    let script =
        r#"note "$CARLAD_SERVER"; until [ "$(wc -l < notes)" -ge 2 ]; do sleep 0.02; done"#;
    let project = Project::new(script, "", "{ from = 1, to = 4 }");
    let run = async |options| {
        ran(project.runner(options).env("CARLAD_ADDR", &daemon.options.address)).await
    };
    run("--pool cold").await.fails(2, "no pool \"cold\"");
    run("").await.ok();
    assert_eq!(
        HashSet::<String>::from_iter(project.notes()),
        ["servers/warm-0", "servers/warm-1"].map(String::from).into()
    );
    assert!(
        project
            .read(&format!("{}/attempts/1/simulator.log", project.item("v-4")))
            .contains("stand-in")
    );
}

#[tokio::test]
async fn simulators_and_commands_are_spread_over_the_gpus_that_cuda_may_use() {
    let script_text = r#"gpu=$(tr '\0' '\n' < "/proc/$(simulator)/cmdline" | grep adapter)
        note "$gpu $CUDA_VISIBLE_DEVICES"; until [ "$(wc -l < notes)" -ge 2 ]; do sleep 0.02; done"#;
    let project = Project::new(script_text, "", "[1, 2]");
    // Vulkan has them the other way round, after a software renderer.
    script(&project.path("bin/nvidia-smi"), "printf 'GPU-a, A\\nGPU-b, B\\nGPU-c, C\\n'");
    let devices = "GPU0:\\ndeviceType = PHYSICAL_DEVICE_TYPE_CPU\\nGPU1:\\ndeviceUUID = c\\n\
                   GPU2:\\ndeviceUUID = b\\nGPU3:\\ndeviceUUID = a\\n";
    script(&project.path("bin/vulkaninfo"), &format!("printf '{devices}'"));
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let run = async |visible| {
        ran(project.runner("--standin").env("PATH", &path).env("CUDA_VISIBLE_DEVICES", visible))
            .await
    };
    run("7").await.fails(1, "names the GPU \"7\", which nvidia-smi does not list");
    run("0,GPU-c").await.ok();
    let mut notes = project.notes();
    notes.sort();
    assert_eq!(notes, ["-graphicsadapter=1 GPU-c", "-graphicsadapter=3 GPU-a"]);
}

#[tokio::test]
async fn a_harness_that_starts_its_own_simulator_gets_the_warm_one() {
    let script = r#""$CARLA_ROOT/CarlaUE4.sh" -RenderOffScreen "-carla-rpc-port=$2" & launcher=$!
        until grep -q launcher "$CARLAD_OUT/../attempts/1/output.log"; do sleep 0.02; done
        note "$(simulator)"; kill -KILL $launcher"#;
    let project = Project::new(script, "", "[1, 2]");
    project
        .write("batch.toml", &project.read("batch.toml").replace("'{v}'", "'{v}', '{spare_port}'"));
    project.run("").await.ok();
    assert_eq!(project.notes()[0], project.notes()[1]);
}
