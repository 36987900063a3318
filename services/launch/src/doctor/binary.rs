//! The checks of the simulator's own executable.

use super::facts::Facts;
use super::libraries::Binary;
use super::{Check, Status, pass};
use crate::Cause;
use crate::command::quote;

pub(super) fn checks(facts: &Facts) -> Vec<Check> {
    let Some(binary) = &facts.binary else {
        return [absent(facts)].into_iter().chain(executable(facts)).collect();
    };
    if binary.arch != facts.host_arch {
        let detail = format!(
            "the simulator is built for {}, and this host is {}",
            binary.arch, facts.host_arch
        );
        return vec![Status::Fail.of("architecture", detail, "use a host that it was built for")];
    }
    if let Some(file) = &binary.cut_short {
        let detail = format!("{} is cut short", file.display());
        return vec![Status::Fail.of("binary", detail, Cause::IncompleteInstall.remedy())];
    }
    let mut checks = Vec::from_iter(executable(facts));
    checks.extend([pass("architecture", binary.arch), libraries(binary, facts)]);
    checks.extend(system(binary, facts));
    checks
}

fn absent(facts: &Facts) -> Check {
    if facts.launcher_lacks_binary {
        let detail = "the binary that the launcher starts is missing or empty";
        return Status::Fail.of("binary", detail, Cause::IncompleteInstall.remedy());
    }
    Status::Warn.of(
        "binary",
        "the simulator's binary is not in its usual place, so its processor and libraries were not checked",
        "unless the launcher is your own, extract or build CARLA again",
    )
}

/// CARLA's launcher runs `chmod +x` on the binary, which works only for its owner.
fn executable(facts: &Facts) -> Option<Check> {
    let path = facts.not_executable.as_ref()?;
    let detail = format!("the simulator's user may not execute {}", path.display());
    let remedy = format!("run chmod a+x {} (a noexec mount forbids it too)", quote(path.as_ref()));
    Some(Status::failing_if(!facts.launcher_can_chmod).of("binary", detail, remedy))
}

fn libraries(binary: &Binary, facts: &Facts) -> Check {
    if binary.missing_libraries.is_empty() {
        return pass("libraries", "all that the binary names are present");
    }
    let detail = format!("not found: {}", binary.missing_libraries.join(", "));
    let remedy = "install them, or add their folder to LD_LIBRARY_PATH; libomp.so.5 is in the package libomp5";
    Status::failing_if(!facts.launcher_sets_library_path).of("libraries", detail, remedy)
}

fn system(binary: &Binary, facts: &Facts) -> Option<Check> {
    let missing = Vec::from_iter(binary.missing_versions.iter().map(String::as_str));
    let detail =
        format!("this system is too old for the build, as it lacks {}", missing.join(", "));
    let status = Status::failing_if(!facts.launcher_sets_library_path);
    (!missing.is_empty()).then(|| status.of("system", detail, Cause::SystemTooOld.remedy()))
}
