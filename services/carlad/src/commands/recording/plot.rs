//! `carlad recording plot`.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use carlad_api::v1;
use carlad_daemon::query;
use carlad_recording::{ColourBy, Error, Plot, PlotOptions, Reader, plot_with};
use carlad_roads::Network;
use clap::{Args, ValueEnum};

use super::{files::NewFile, filter::Filter};
use crate::{failure::Usage, output::Output};

#[derive(Debug, Args)]
pub struct PlotArgs {
    /// A .png or .svg file [default: FILE's name with .png, in this folder]
    #[arg(short, long, value_name = "PICTURE")]
    out: Option<PathBuf>,
    /// Draw the roads of this OpenDRIVE file under the tracks
    #[arg(long, value_name = "FILE.xodr")]
    roads: Option<PathBuf>,
    /// The first time to include, in seconds
    #[arg(long, value_name = "S", default_value = "0", allow_negative_numbers = true)]
    start: f64,
    /// The last time to include, in seconds [default: the end]
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    end: Option<f64>,
    /// What a track's colour stands for
    #[arg(long, value_name = "WHAT", default_value = "speed", alias = "colour-by")]
    color_by: Colouring,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Colouring {
    Speed,
    Actor,
}

/// A picture that is about to be written.
pub struct PictureFile {
    file: NewFile,
    path: PathBuf,
    is_png: bool,
}

impl PictureFile {
    pub fn begin(path: &Path) -> Result<Self> {
        let format = path.extension().unwrap_or_default().to_ascii_lowercase();
        if format != "png" && format != "svg" {
            return Err(Usage(format!("{} must end in .png or .svg", path.display())).into());
        }
        Ok(Self { file: NewFile::begin(path)?, path: path.into(), is_png: format == "png" })
    }

    pub fn write(self, plot: &Plot, output: Output) -> Result<()> {
        let Self { file, path, is_png } = self;
        if is_png { plot.write_png(file.file()) } else { plot.write_svg(file.file()) }?;
        file.finish()?;
        let result = v1::PlotResult { path: path.display().to_string() };
        output.show(&result, |result| format!("wrote {}", result.path))
    }
}

impl PlotArgs {
    pub fn read_roads(&self) -> Result<Option<Network>> {
        let read = |path: &PathBuf| {
            Network::open(path)
                .with_context(|| format!("cannot read the roads in {}", path.display()))
        };
        self.roads.as_ref().map(read).transpose()
    }

    /// Writes the picture, and returns the recording's warning.
    pub fn run(
        self,
        source: File,
        roads: Option<&Network>,
        default_out: &Path,
        output: Output,
    ) -> Result<String> {
        let mut options = PlotOptions::default();
        options.selection = query::selection(self.filter.message().as_ref())?;
        options.times = self.start..=self.end.unwrap_or(f64::INFINITY);
        options.roads = roads;
        options.colour_by = match self.color_by {
            Colouring::Speed => ColourBy::Speed,
            Colouring::Actor => ColourBy::Actor,
        };
        let picture = PictureFile::begin(self.out.as_deref().unwrap_or(default_out))?;
        let plot = plot_with(Reader::new(source)?, &options).map_err(|error| match error {
            Error::BadArgument { .. } => Usage(error.to_string()).into(),
            error => anyhow::Error::from(error),
        })?;
        picture.write(&plot, output)?;
        Ok(query::warning(plot.ending()))
    }
}
