//! Which GPU a simulator is on, and what else is there.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use carlad_api::v1::{self, install::Shape};
use carlad_launch::{Device, Environment, GpuUsage, ProcessGroup, gpu_usage, vulkan_device};
use tokio::{
    sync::Mutex,
    task::spawn_blocking,
    time::{Instant, sleep},
};

use super::{Context, Status, supervisor::Supervisor};

const INTERVAL: Duration = Duration::from_secs(10);
/// How old a reading may be, so that many servers share one run of `nvidia-smi`.
const SHARED_FOR: Duration = Duration::from_secs(5);

/// The driver's latest report.
#[derive(Debug, Default)]
pub(super) struct GpuReadings(Mutex<Option<(Instant, Arc<[GpuUsage]>)>>);

impl GpuReadings {
    async fn since(&self, time: Instant, env: &Environment) -> Arc<[GpuUsage]> {
        let mut latest = self.0.lock().await;
        match latest.as_ref().filter(|(taken, _)| *taken >= time) {
            Some((_, gpus)) => gpus.clone(),
            None => latest.insert((Instant::now(), gpu_usage(env).await.into())).1.clone(),
        }
    }
}

/// Keeps the status's GPU up to date, for a simulator whose world has answered.
pub(super) async fn follow(
    supervisor: &Supervisor,
    group: Option<&Arc<ProcessGroup>>,
) -> Infallible {
    let status = supervisor.status.borrow().clone();
    let Some(group) = group.filter(|_| uses_gpu(&status)) else { return pending().await };
    let Context { launcher, gpus, .. } = &*supervisor.context;
    let requested = requested_device(&status.view, launcher.environment()).await;
    let mut oldest = Instant::now();
    loop {
        let (readings, group) = (gpus.since(oldest, launcher.environment()).await, group.clone());
        let pids = spawn_blocking(move || group.pids()).await.unwrap_or_default();
        let gpu = describe(&status.view, requested.as_ref(), &readings, &pids);
        let warning = misplaced(&gpu, requested.as_ref());
        supervisor.publish(|status| {
            status.view.warnings.extend(warning.filter(|it| !status.view.warnings.contains(it)));
            status.gpu = Some(gpu).filter(|gpu| *gpu != v1::Gpu::default());
        });
        sleep(INTERVAL).await;
        oldest = Instant::now() - SHARED_FOR;
    }
}

/// The other servers and programs on the GPU of a simulator that has failed.
pub(super) async fn shared_with(supervisor: &Supervisor) -> Vec<String> {
    let status = supervisor.status.borrow().clone();
    let Context { launcher, gpus, table, .. } = &*supervisor.context;
    let servers: Vec<_> = table.lock().servers.values().map(|server| server.status()).collect();
    let groups: Vec<_> = servers.iter().filter_map(|it| it.group.clone()).collect();
    let others = servers.iter().filter(|it| it.view.name != status.view.name && it.group.is_some());
    let others = others.filter(|other| renders(other) && same_gpu(other, &status));
    let mut names: Vec<_> = others.map(|other| other.view.name.clone()).collect();
    if !uses_gpu(&status) {
        return names;
    }

    let readings = gpus.since(Instant::now(), launcher.environment()).await;
    let uuid = match status.gpu.filter(|gpu| !gpu.uuid.is_empty()) {
        Some(gpu) => Some(gpu.uuid),
        None => requested_device(&status.view, launcher.environment()).await.map(|it| it.uuid),
    };
    // Without --gpu, Unreal takes the first.
    let gpu = readings.iter().find(|gpu| uuid.as_ref().is_none_or(|uuid| gpu.uuid == *uuid));
    let own = spawn_blocking(move || Vec::from_iter(groups.iter().flat_map(|it| it.pids())));
    let own = own.await.unwrap_or_default();
    names.extend(gpu.into_iter().flat_map(|gpu| programs(gpu, &own)));
    names
}

/// What takes a twentieth of the GPU or more, apart from these processes.
fn programs(gpu: &GpuUsage, own: &[i32]) -> Vec<String> {
    let notable = |bytes: u64| bytes > 0 && bytes >= gpu.total_bytes / 20;
    if gpu.processes.is_empty() {
        let used = gpu.total_bytes.saturating_sub(gpu.free_bytes);
        let unnamed = format!("programs that the driver does not name ({} MiB)", used >> 20);
        return Vec::from_iter(notable(used).then_some(unnamed));
    }
    let others =
        gpu.processes.iter().filter(|it| !own.contains(&it.pid) && notable(it.memory_bytes));
    others
        .map(|it| format!("{} (pid {}, {} MiB)", it.name, it.pid, it.memory_bytes >> 20))
        .collect()
}

fn renders(status: &Status) -> bool {
    status.simulator.as_ref().is_some_and(|simulator| simulator.origin().renders())
}

fn uses_gpu(status: &Status) -> bool {
    renders(status) && status.view.install.as_ref().is_some_and(|it| it.shape() != Shape::Standin)
}

fn same_gpu(one: &Status, other: &Status) -> bool {
    let seen = |status: &Status| Some(status.gpu.clone()?.uuid).filter(|uuid| !uuid.is_empty());
    let asked = |status: &Status| requested_index(&status.view).unwrap_or(0);
    seen(one).zip(seen(other)).map_or_else(|| asked(one) == asked(other), |(a, b)| a == b)
}

pub(super) fn requested_index(view: &v1::Server) -> Option<u32> {
    view.spec.as_ref()?.gpu
}

async fn requested_device(view: &v1::Server, env: &Environment) -> Option<Device> {
    vulkan_device(requested_index(view)?, env).await
}

/// A simulator takes a few megabytes of GPU 0 wherever it renders, so its GPU is where it has most.
fn describe(
    view: &v1::Server,
    requested: Option<&Device>,
    readings: &[GpuUsage],
    pids: &[i32],
) -> v1::Gpu {
    let asked = v1::Gpu {
        requested_index: requested_index(view),
        requested_name: requested.map(|device| device.name.clone()).unwrap_or_default(),
        ..Default::default()
    };
    let used = readings.iter().zip(0..).filter_map(|(gpu, index)| {
        let own = gpu.processes.iter().filter(|process| pids.contains(&process.pid));
        Some((own.map(|process| process.memory_bytes).reduce(|a, b| a + b)?, index, gpu))
    });
    let Some((memory_bytes, index, gpu)) = used.max_by_key(|(bytes, ..)| *bytes) else {
        return asked;
    };
    v1::Gpu {
        name: gpu.name.clone(),
        uuid: gpu.uuid.clone(),
        index: Some(index),
        memory_bytes,
        total_memory_bytes: gpu.total_bytes,
        free_memory_bytes: gpu.free_bytes,
        ..asked
    }
}

fn misplaced(gpu: &v1::Gpu, requested: Option<&Device>) -> Option<String> {
    let (asked, index) = (gpu.requested_index?, gpu.index?);
    requested.filter(|device| !device.uuid.is_empty() && device.uuid != gpu.uuid).map(|device| {
        format!(
            "--gpu {asked} is {}, but the simulator runs on GPU {index} of nvidia-smi, {}; if it \
             ignores the flag, show it only that GPU, as a container can",
            device.name, gpu.name
        )
    })
}
