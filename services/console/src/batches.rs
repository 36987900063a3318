//! The batch folders on this host. The page can name only those that are listed. All of it blocks.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use carlad_batch::{Folder, ItemStatus, Plan, State};
use serde::{Deserialize, Serialize};
use tonic::Status;

use crate::Error;

/// For each cause of failure, and for the items that run or are done.
const MOST_ITEMS: usize = 100;
const LOG_BYTES: u64 = 1 << 20;

/// The folders that the command line named.
#[derive(Debug)]
pub(crate) struct Batches(Vec<PathBuf>);

#[derive(Debug, Serialize)]
pub(crate) struct Listing {
    roots: Vec<String>,
    batches: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct BatchRequest {
    batch: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Progress {
    status: carlad_batch::Status,
    /// The first of those that run, of those that are done, and of those with each cause of failure.
    items: Vec<ItemStatus>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct LogRequest {
    batch: String,
    item: String,
    attempt: u32,
    /// False is the command's output.
    simulator: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Log {
    skipped_bytes: String,
    lines: Vec<String>,
}

impl Batches {
    pub(crate) fn under(roots: Vec<PathBuf>) -> Result<Self, Error> {
        let resolve = |path: PathBuf| {
            let resolved = path.canonicalize().and_then(|it| it.read_dir().map(|_| it));
            resolved.map_err(|source| Error::Batches { path, source })
        };
        Ok(Self(roots.into_iter().map(resolve).collect::<Result<_, _>>()?))
    }

    /// Each root that is a batch, and each batch directly in a root.
    fn folders(&self) -> Vec<PathBuf> {
        let inside =
            |root: &PathBuf| root.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let all = self.0.iter().cloned().chain(self.0.iter().flat_map(inside));
        let mut found = Vec::from_iter(all.filter(|path| Folder::is_at(path)));
        found.sort();
        found.dedup();
        found
    }

    pub(crate) fn list(&self) -> Listing {
        let names =
            |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect();
        Listing { roots: names(&self.0), batches: names(&self.folders()) }
    }

    fn open(&self, name: &str) -> Result<(Folder, Plan), Status> {
        let missing = || {
            Status::not_found(format!(
                "there is no batch in {name}; start the console with --batches DIR"
            ))
        };
        let path = self.folders().into_iter().find(|path| path.display().to_string() == name);
        let folder = Folder::at(&path.ok_or_else(missing)?).map_err(unreadable)?;
        let plan = folder.plan().map_err(unreadable)?.ok_or_else(missing)?;
        Ok((folder, plan))
    }

    pub(crate) fn status(&self, request: &BatchRequest) -> Result<Progress, Status> {
        let (folder, plan) = self.open(&request.batch)?;
        let (mut status, mut items) = (carlad_batch::Status::default(), Vec::new());
        for item in plan.items() {
            let item = ItemStatus::read(&folder, item).map_err(unreadable)?;
            status.add(&item);
            let alike = status
                .failures
                .iter()
                .find(|it| (it.state, &it.cause) == (item.state, &item.cause));
            let count = alike.map(|it| it.count).or(match item.state {
                State::Running => Some(status.running),
                State::Done => Some(status.done),
                _ => None,
            });
            items.extend(count.is_some_and(|count| count <= MOST_ITEMS).then_some(item));
        }
        Ok(Progress { status, items })
    }

    /// The end of one of an attempt's two logs. Empty if there is none yet.
    pub(crate) fn log(&self, request: &LogRequest) -> Result<Log, Status> {
        let (folder, plan) = self.open(&request.batch)?;
        if !plan.items().any(|item| item.name == request.item) {
            return Err(Status::not_found(format!("the batch has no item {:?}", request.item)));
        }
        let attempt = folder.item(&request.item).attempt(request.attempt);
        let path = if request.simulator { attempt.simulator_log() } else { attempt.output() };
        let (skipped, bytes) = match tail(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Default::default(),
            read => read.map_err(|error| {
                Status::internal(format!("cannot read {}: {error}", path.display()))
            })?,
        };
        let lines = String::from_utf8_lossy(&bytes).lines().map(Into::into).collect();
        Ok(Log { skipped_bytes: skipped.to_string(), lines })
    }
}

/// How many bytes are left out, and the rest.
fn tail(path: &Path) -> io::Result<(u64, Vec<u8>)> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_BYTES)))?;
    file.take(LOG_BYTES).read_to_end(&mut bytes)?;
    Ok((skipped, bytes))
}

fn unreadable(error: carlad_batch::Error) -> Status {
    let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}"));
    Status::failed_precondition(format!("{error}{}", cause.unwrap_or_default()))
}
