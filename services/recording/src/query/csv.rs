use std::io::{self, BufWriter, Read, Write};

use crate::{Pose, Result, Sample, Trajectories};

const COLUMNS: &str = "frame,time_s,id,kind,blueprint,role,x_m,y_m,z_m,pitch_deg,yaw_deg,roll_deg";

impl<R: Read> Trajectories<R> {
    /// Writes the remaining samples as CSV under a header row, and returns how many there were.
    pub fn write_csv(&mut self, sink: impl Write) -> Result<u64> {
        // A selection that names nobody fails here, before any output.
        let first = self.next().transpose()?;
        let (mut sink, mut rows) = (BufWriter::new(sink), 0);
        writeln!(sink, "{COLUMNS}")?;
        for sample in first.map(Ok).into_iter().chain(self) {
            write_row(&mut sink, &sample?)?;
            rows += 1;
        }
        sink.flush()?;
        Ok(rows)
    }
}

fn write_row(sink: &mut impl Write, sample: &Sample) -> io::Result<()> {
    let Sample { frame, time, spawn, pose: Pose { location, rotation }, .. } = sample;
    write!(sink, "{frame},{time:.6},{},{},", spawn.id, spawn.kind.name())?;
    write_text(sink, &spawn.blueprint)?;
    sink.write_all(b",")?;
    write_text(sink, spawn.role().unwrap_or_default())?;
    for value in [location.x, location.y, location.z, rotation.pitch, rotation.yaw, rotation.roll] {
        if value.is_finite() { write!(sink, ",{value:.4}") } else { write!(sink, ",") }?;
    }
    writeln!(sink)
}

/// Spreadsheets run a cell that starts like a formula, quoted or not, unless an apostrophe leads.
fn write_text(sink: &mut impl Write, text: &str) -> io::Result<()> {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if text.contains([',', ';', '"', '\t', '\r', '\n']) {
        write!(sink, "\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        write!(sink, "{guard}{text}")
    }
}
