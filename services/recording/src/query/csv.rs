use std::io::{self, BufWriter, Read, Write};

use crate::{Motion, Pose, Result, Sample, TrafficLight, Trajectories};

const COLUMNS: &str = "frame,time_s,id,kind,blueprint,role,x_m,y_m,z_m,pitch_deg,yaw_deg,roll_deg";
const DETAILS: &str = ",speed_mps,vx_mps,vy_mps,vz_mps,ax_mps2,ay_mps2,az_mps2,\
    throttle,steer,brake,hand_brake,gear,light_state";

impl<R: Read> Trajectories<R> {
    /// Writes the remaining samples as CSV under a header row, and returns how many there were.
    pub fn write_csv(&mut self, sink: impl Write) -> Result<u64> {
        // A selection that names nobody fails here, before any output.
        let first = self.next().transpose()?;
        let (mut sink, mut rows) = (BufWriter::new(sink), 0);
        let has_details = self.nearby.is_some();
        writeln!(sink, "{COLUMNS}{}", if has_details { DETAILS } else { "" })?;
        for sample in first.map(Ok).into_iter().chain(self) {
            let sample = sample?;
            write_pose(&mut sink, &sample)?;
            if has_details {
                write_details(&mut sink, &sample)?;
            }
            writeln!(sink)?;
            rows += 1;
        }
        sink.flush()?;
        Ok(rows)
    }
}

fn write_pose(sink: &mut impl Write, sample: &Sample) -> io::Result<()> {
    let Sample { frame, time, spawn, pose: Pose { location, rotation }, .. } = sample;
    write!(sink, "{frame},{time:.6},{},{},", spawn.id, spawn.kind.name())?;
    write_text(sink, &spawn.blueprint)?;
    sink.write_all(b",")?;
    write_text(sink, spawn.role().unwrap_or_default())?;
    let pose = [location.x, location.y, location.z, rotation.pitch, rotation.yaw, rotation.roll];
    write_numbers(sink, Some(pose))
}

fn write_details(sink: &mut impl Write, sample: &Sample) -> io::Result<()> {
    let motion = sample.motion.map(|Motion { velocity: v, acceleration: a, .. }| {
        [v.length(), v.x, v.y, v.z, a.x, a.y, a.z]
    });
    write_numbers(sink, motion)?;
    write_numbers(sink, sample.control.map(|it| [it.throttle, it.steer, it.brake].map(f64::from)))?;
    match sample.control {
        Some(control) => write!(sink, ",{},{}", u8::from(control.hand_brake), control.gear)?,
        None => write!(sink, ",,")?,
    }
    write!(sink, ",{}", sample.traffic_light.as_ref().map_or("", TrafficLight::state_name))
}

/// A value that is missing or not finite leaves its cell empty.
fn write_numbers<const N: usize>(sink: &mut impl Write, all: Option<[f64; N]>) -> io::Result<()> {
    for value in all.unwrap_or([f64::NAN; N]) {
        if value.is_finite() { write!(sink, ",{value:.4}") } else { write!(sink, ",") }?;
    }
    Ok(())
}

/// Spreadsheets run a cell that starts like a formula, quoted or not, unless an apostrophe leads.
pub fn starts_like_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

fn write_text(sink: &mut impl Write, text: &str) -> io::Result<()> {
    let guard = if starts_like_formula(text) { "'" } else { "" };
    if text.contains([',', ';', '"', '\t', '\r', '\n']) {
        write!(sink, "\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        write!(sink, "{guard}{text}")
    }
}
