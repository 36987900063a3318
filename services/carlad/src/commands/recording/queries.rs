//! The commands that read a local file and need no daemon.

use std::{
    fs::File,
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use carlad_api::v1::{self, query_collisions_request::Party};
use carlad_daemon::query;
use carlad_recording::{self as log, Reader};
use carlad_roads::Network;
use clap::Subcommand;

use super::{
    describe,
    files::{self, NewFile},
    filter::Filter,
    plot::PlotArgs,
};
use crate::{
    failure::Usage,
    output::{Output, notify, to_json},
    text::PrintableCsv,
};

#[derive(Debug, Subcommand)]
pub enum Query {
    /// Summarise a file; needs no daemon
    Info { file: PathBuf },
    /// List a file's actors; needs no daemon
    Actors {
        file: PathBuf,
        /// Only these: vehicle, walker, traffic_light, traffic_sign, sensor or other; may be repeated
        #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
        kinds: Vec<log::ActorKind>,
    },
    /// List a file's collisions; needs no daemon
    Collisions {
        file: PathBuf,
        /// One side: any, hero, vehicle, walker, traffic_light, other or scenery
        #[arg(long, value_name = "KIND", default_value = "any")]
        first: log::Party,
        /// The other side
        #[arg(long, value_name = "KIND", default_value = "any")]
        second: log::Party,
    },
    /// List the actors that did not move; needs no daemon
    Blocked {
        file: PathBuf,
        /// The shortest spell to list, in seconds [default: 30]
        #[arg(long, value_name = "S", allow_negative_numbers = true)]
        min_time: Option<f64>,
        /// How far an actor must get to count as moving, in metres [default: 1]
        #[arg(long, value_name = "M", allow_negative_numbers = true)]
        min_distance: Option<f64>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Print actors' poses as CSV, or as JSON with --json; needs no daemon
    Trajectory {
        file: PathBuf,
        /// The first time to include, in seconds
        #[arg(long, value_name = "S", default_value = "0", allow_negative_numbers = true)]
        start: f64,
        /// The last time to include, in seconds [default: the end]
        #[arg(long, value_name = "S", allow_negative_numbers = true)]
        end: Option<f64>,
        /// Add speed, acceleration, controls, and with --kind traffic_light each light's state
        #[arg(long)]
        details: bool,
        #[command(flatten)]
        filter: Filter,
    },
    /// Draw tracks, speeds, collisions and roads from above; needs no daemon
    Plot {
        file: PathBuf,
        #[command(flatten)]
        options: PlotArgs,
    },
    /// Write a playable copy of a file that is cut off or damaged; needs no daemon
    Repair {
        file: PathBuf,
        /// A file that does not exist yet [default: FILE's name with .repaired.log, in this folder]
        #[arg(short, long, value_name = "COPY")]
        out: Option<PathBuf>,
    },
}

impl Query {
    pub fn run(self, output: Output) -> Result<()> {
        let (Self::Info { file }
        | Self::Actors { file, .. }
        | Self::Collisions { file, .. }
        | Self::Blocked { file, .. }
        | Self::Trajectory { file, .. }
        | Self::Plot { file, .. }
        | Self::Repair { file, .. }) = &self;
        let (source, shown) = (files::open(file)?, file.display().to_string());
        // Read here, so that its errors do not name the recording.
        let roads = match &self {
            Self::Plot { options, .. } => options.read_roads()?,
            _ => None,
        };
        let warning = self.answer(source, roads.as_ref(), output).with_context(|| shown.clone())?;
        if !warning.is_empty() {
            notify(format!("warning: {shown}: {warning}"));
        }
        Ok(())
    }

    /// Prints the answer, and returns its warning.
    fn answer(self, source: File, roads: Option<&Network>, output: Output) -> Result<String> {
        match self {
            Self::Info { .. } => {
                let info = query::info(source)?;
                output.show(&info, describe::info).map(|()| info.warning)
            }
            Self::Actors { kinds, .. } => {
                table(output, describe::ACTOR_HEADING, describe::actor_row, |emit| {
                    if kinds.is_empty() {
                        return query::actors(source, emit);
                    }
                    let filter = Filter::of_kinds(kinds).message();
                    let request = v1::QuerySelectedActorsRequest { name: String::new(), filter };
                    query::selected_actors(source, &request, emit)
                })
            }
            Self::Collisions { first, second, .. } => {
                let [first, second] = [first, second].map(|party| {
                    Party::from_str_name(&party.name().to_uppercase()).unwrap_or_default().into()
                });
                let request = v1::QueryCollisionsRequest { name: String::new(), first, second };
                let rows = |emit: Emit<_>| query::collisions(source, &request, emit);
                table(output, describe::COLLISION_HEADING, describe::collision_row, rows)
            }
            Self::Blocked { min_time, min_distance, filter, .. } => {
                let request = v1::QueryBlockedRequest {
                    name: String::new(),
                    filter: filter.message(),
                    min_seconds: min_time,
                    min_metres: min_distance,
                };
                let rows = |emit: Emit<_>| query::blocked(source, &request, emit);
                table(output, describe::BLOCKED_HEADING, describe::blocked_row, rows)
            }
            Self::Trajectory { start, end, details, filter, .. } => {
                let request = v1::QueryTrajectoriesRequest {
                    name: String::new(),
                    filter: filter.message(),
                    start_seconds: start,
                    end_seconds: end,
                    details,
                };
                trajectory(source, &request, output)
            }
            Self::Plot { file, options } => {
                options.run(source, roads, &named_after(&file, "png"), output)
            }
            Self::Repair { file, out } => {
                repair(source, &out.unwrap_or_else(|| named_after(&file, "repaired.log")), output)
            }
        }
    }
}

type Emit<'a, Row> = &'a mut dyn FnMut(Row) -> Result<()>;

fn table<Row: prost::Name, const N: usize>(
    output: Output,
    heading: [&str; N],
    cells: fn(&Row) -> [String; N],
    query: impl FnOnce(Emit<Row>) -> Result<String>,
) -> Result<String> {
    let mut rows = Vec::new();
    let warning = query(&mut |row| {
        rows.push(row);
        Ok(())
    })?;
    output.table(&rows, heading, cells).map(|()| warning)
}

fn trajectory(
    source: File,
    request: &v1::QueryTrajectoriesRequest,
    output: Output,
) -> Result<String> {
    let mut sink = BufWriter::new(io::stdout().lock());
    let warning = if output.json {
        query::trajectories(source, request, |row| {
            anyhow::Ok(writeln!(sink, "{}", to_json(&row)?)?)
        })?
    } else {
        let mut samples = query::samples(source, request)?;
        // A file or a pipe gets the exact text.
        let written = if io::stdout().is_terminal() {
            samples.write_csv(PrintableCsv::new(&mut sink))
        } else {
            samples.write_csv(&mut sink)
        };
        // Unwrapped, so that a closed pipe is not reported as a failure.
        written.map_err(|error| match error {
            log::Error::Io(error) => anyhow::Error::from(error),
            error => error.into(),
        })?;
        samples.ending().map(query::warning).unwrap_or_default()
    };
    sink.flush()?;
    Ok(warning)
}

fn repair(source: File, out: &Path, output: Output) -> Result<String> {
    if out.exists() {
        return Err(
            Usage(format!("{} exists; remove it, or give another --out", out.display())).into()
        );
    }
    let copy = NewFile::begin(out)?;
    let kept = log::repair(Reader::new(source)?, copy.file())?;
    copy.finish()?;
    let result = v1::RepairResult {
        path: out.display().to_string(),
        frame_count: kept.frames,
        duration_seconds: kept.duration,
        fault: kept.fault.unwrap_or_default().into(),
    };
    output.show(&result, describe::repair)?;
    Ok(String::new())
}

fn named_after(file: &Path, extension: &str) -> PathBuf {
    Path::new(file.file_name().unwrap_or_default()).with_extension(extension)
}
