//! The lines of a folder's frames. They are parsed only where they are needed, on any thread.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use rayon::prelude::*;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Scene, Sensor};
use crate::{
    Error, Result,
    folder::{ACTORS, FRAMES, LABELS, MAP_OBJECTS},
    labels::Labels,
    truth::{Class, MapObject, Pose, Truth},
};

/// Enough that a core seldom waits for the others.
const FRAMES_FOR_A_CORE: usize = 16;

/// One frame, unparsed.
#[derive(Debug)]
pub(crate) struct Frame<'a> {
    pub scene: &'a Scene,
    pub index: u64,
    pub map_objects: Arc<[MapObject]>,
    measurements: String,
    truth: String,
    labels: Option<String>,
}

/// One line of `frames.jsonl`.
#[derive(Debug, Deserialize)]
pub(crate) struct Measurements {
    pub frame: u64,
    pub time: f64,
    pub sensors: BTreeMap<String, Entry>,
}

/// One sensor in that line.
#[derive(Debug, Deserialize)]
pub(crate) struct Entry {
    /// Empty for a sensor that makes no files.
    #[serde(default)]
    pub file: String,
    pub pose: Pose,
    #[serde(default)]
    pub channel_point_counts: Vec<u32>,
}

/// One line of `map_objects.jsonl`.
#[derive(Deserialize)]
struct MapChange {
    frame: u64,
    objects: Vec<MapObject>,
}

impl Frame<'_> {
    pub(crate) fn measurements(&self) -> Result<Measurements> {
        self.parse(FRAMES, &self.measurements, |line: &Measurements| line.frame)
    }

    pub(crate) fn truth(&self) -> Result<Truth> {
        let mut truth = self.parse(ACTORS, &self.truth, |line: &Truth| line.frame)?;
        if self.scene.manifest.capture.is_null() {
            for actor in &mut truth.actors {
                actor.class = Class::of_actor(&actor.blueprint, &BTreeMap::new());
                actor.track_id = actor.recorded_id.unwrap_or(actor.id).into();
            }
        }
        Ok(truth)
    }

    /// Empty for a folder without labels.
    pub(crate) fn labels(&self) -> Result<Labels> {
        let parse = |text: &String| self.parse(LABELS, text, |line: &Labels| line.frame);
        self.labels.as_ref().map_or(Ok(Labels::default()), parse)
    }

    /// What belongs to a sensor that is due in this frame, from a line of `file`.
    pub(crate) fn part<'a, T>(
        &self,
        file: &str,
        all: &'a BTreeMap<String, T>,
        sensor: &Sensor,
    ) -> Result<&'a T> {
        let why = || format!("line {} lacks the sensor {:?}", self.index + 1, sensor.id);
        all.get(&sensor.id).ok_or_else(|| self.scene.damaged(file, why()))
    }

    fn parse<T: DeserializeOwned>(
        &self,
        file: &str,
        text: &str,
        frame: impl Fn(&T) -> u64,
    ) -> Result<T> {
        let damaged = |why| self.scene.damaged(file, format!("line {} {why}", self.index + 1));
        let line = serde_json::from_str(text)
            .map_err(|error| damaged(format!("cannot be read ({error})")))?;
        match frame(&line) {
            found if found == self.index => Ok(line),
            found => Err(damaged(format!("is of frame {found}"))),
        }
    }
}

impl Scene {
    /// The frames that the manifest counts. Nothing is to be read after an error.
    pub(crate) fn frames(&self) -> Result<impl Iterator<Item = Result<Frame<'_>>>> {
        let optional = |file, is_there: bool| is_there.then(|| self.lines(file)).transpose();
        let (mut measurements, mut truth) = (self.lines(FRAMES)?, self.lines(ACTORS)?);
        let mut labels = optional(LABELS, self.has_labels())?;
        let mut changes = optional(MAP_OBJECTS, !self.manifest.capture.is_null())?;
        let mut next_change = move || changes.as_mut().map_or(Ok(None), Lines::parsed::<MapChange>);
        let (mut coming, mut map_objects) = (next_change()?, Arc::<[MapObject]>::default());
        Ok((0..self.manifest.frame_count).map(move |index| {
            while let Some(change) = coming.take_if(|change| change.frame <= index) {
                map_objects = change.objects.into();
                // What follows the last frame of a killed capture may be half a line.
                coming = next_change()
                    .or_else(|error| if self.manifest.complete { Err(error) } else { Ok(None) })?;
            }
            Ok(Frame {
                scene: self,
                index,
                map_objects: map_objects.clone(),
                measurements: measurements.required()?,
                truth: truth.required()?,
                labels: labels.as_mut().map(Lines::required).transpose()?,
            })
        }))
    }

    /// Runs `work` for the frames on every core, and then `take` for each result, in order.
    pub(crate) fn each_frame<T: Send>(
        &self,
        stop: &AtomicBool,
        work: impl Fn(&Frame<'_>) -> Result<T> + Sync,
        mut take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let (mut frames, mut done) = (self.frames()?, Vec::new());
        let work = |frame: &Frame<'_>| match stop.load(Ordering::Relaxed) {
            true => Err(Error::Interrupted),
            false => work(frame),
        };
        let size = FRAMES_FOR_A_CORE * rayon::current_num_threads();
        let mut read = || {
            let mut batch = Vec::new();
            let outcome =
                frames.by_ref().take(size).try_for_each(|frame| frame.map(|it| batch.push(it)));
            (batch, outcome)
        };
        let (mut batch, mut outcome) = read();
        loop {
            // The last batch is taken and the next is read while the cores work on this one.
            let (next, worked) = rayon::join(
                || {
                    done.drain(..).try_for_each(|result: Result<T>| take(result?))?;
                    Ok::<_, Error>((batch.len() == size).then(&mut read))
                },
                || batch.par_iter().with_max_len(1).map(work).collect(),
            );
            done = worked;
            match next? {
                Some(next) => (batch, outcome) = next,
                None => return done.into_iter().try_for_each(|result| take(result?)).and(outcome),
            }
        }
    }

    /// The track of each actor that carries sensors, by the id that the calibration gives it.
    pub(crate) fn carriers(&self) -> Result<BTreeMap<carlad_wire::ActorId, u64>> {
        let Some(first) = self.frames()?.next() else { return Ok(BTreeMap::new()) };
        let Truth { actors, props, .. } = first?.truth()?;
        let carries = |id| self.sensors.iter().any(|sensor| sensor.parent == Some(id));
        Ok(actors
            .iter()
            .chain(&props)
            .filter(|it| carries(it.id))
            .map(|it| (it.id, it.track_id))
            .collect())
    }

    pub(crate) fn lines(&self, file: &str) -> Result<Lines> {
        let path = self.folder.join(file);
        let reader =
            BufReader::with_capacity(1 << 16, File::open(&path).map_err(Error::of_file(&path))?);
        Ok(Lines { path, reader: reader.lines(), count: 0 })
    }
}

/// A file of JSON lines.
pub(crate) struct Lines {
    path: PathBuf,
    reader: std::io::Lines<BufReader<File>>,
    count: u64,
}

impl Lines {
    /// `None` after the last.
    pub(crate) fn parsed<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let parsed = self.read()?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.map_err(|error| {
            Error::damaged(&self.path, format!("line {} cannot be read ({error})", self.count))
        })
    }

    fn required(&mut self) -> Result<String> {
        self.read()?
            .ok_or_else(|| Error::damaged(&self.path, format!("it lacks line {}", self.count)))
    }

    fn read(&mut self) -> Result<Option<String>> {
        self.count += 1;
        self.reader.next().transpose().map_err(Error::of_file(&self.path))
    }
}
