use std::process::Command;

use carlad_batch::Folder;
use carlad_batch::submit::{Draft, Engine};
use serde_json::{Value, json};

use crate::{open, project};

const FILE: &str = "command = ['run', \"a\\nb\"]\n[matrix]\nv = { from = 1, to = 9 }\n";

#[test]
fn a_script_passes_paths_and_options_as_they_are() {
    let folder = project(&[]);
    let table = "[slurm]\ncarlad = ['printf', '%s|']\nparallel = 2\nitems_per_task = 2\nmax_array_size = 3\n\
                 time = 90\noptions = ['--comment=my #1']";
    let file = open(&folder, &format!("{FILE}{table}")).unwrap();
    let (out, options) =
        (Folder::at(&folder.path().join("out")).unwrap(), ["--map=$HOME; 'x'".into()]);
    let engine = Engine::Slurm { settings: &file.slurm, options: &options, needs_gpu: true };
    let draft = Draft::new(&file.plan, &Vec::from_iter(0..9), &out, engine).unwrap();
    let [first, second] = draft.texts() else { panic!("{draft:?}") };
    assert!(
        first.contains("#SBATCH --array=0-1%1\n") && second.contains("#SBATCH --array=0-2%1\n")
    );
    assert!(
        ["--gres=gpu:1\n", "--time=90\n", "--comment=\"my #1\"\n"]
            .iter()
            .all(|it| first.contains(it))
    );

    let ran =
        Command::new("sh").args(["-c", second]).env("SLURM_ARRAY_TASK_ID", "1").output().unwrap();
    let wanted =
        format!("batch|task|{}/submissions/1|--map=$HOME; 'x'|--index|3|", out.path().display());
    assert_eq!((String::from_utf8(ran.stdout).unwrap(), ran.stderr), (wanted, vec![]));
    assert!(!out.path().exists());
}

#[test]
fn a_job_takes_the_users_fields_and_needs_the_shared_folder() {
    let folder = project(&[]);
    let table = format!(
        "[kubernetes]\nimage = 'agent'\nclaim = 'work'\nmount_path = {:?}\nitems_per_task = 4\n\
         pod.securityContext.fsGroup = 7\ncontainer.env = [{{ name = 'A', value = 'b' }}]",
        folder.path()
    );
    let file = open(&folder, &format!("{FILE}{table}")).unwrap();
    let draft = |out| {
        let engine = Engine::Kubernetes(file.kubernetes.as_ref().unwrap());
        Draft::new(
            &file.plan,
            &Vec::from_iter(0..9),
            &Folder::at(&folder.path().join(out)).unwrap(),
            engine,
        )
    };
    let job: Value = serde_json::from_str(&draft("out").unwrap().texts()[0]).unwrap();
    let pod = &job["spec"]["template"]["spec"];
    assert_eq!([&job["spec"]["completions"], &pod["securityContext"]["fsGroup"]], [3, 7]);
    assert_eq!(pod["securityContext"]["seccompProfile"]["type"], "RuntimeDefault");
    assert_eq!(pod["containers"][0]["env"][3], json!({ "name": "A", "value": "b" }));
    assert!(pod["containers"][0]["command"][3].as_str().unwrap().contains("$$(d)"));
    for outside in ["/elsewhere", "../elsewhere"] {
        assert!(
            draft(outside)
                .unwrap_err()
                .to_string()
                .starts_with("kubernetes.mount_path: the pods would not see")
        );
    }
}
