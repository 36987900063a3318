//! What must hold for any bytes at all. The property tests and the fuzz target share it.

use std::io::sink;

use carlad_recording::*;

pub fn exercise(bytes: &[u8]) {
    let Ok(reader) = Reader::new(bytes) else { return };
    let mut copy = Vec::new();
    let Ok(kept) = repair(reader, &mut copy) else { return };
    let open = || Reader::new(copy.as_slice()).expect("a repaired header");
    let summary = info(open()).expect("a repaired copy");
    assert_eq!((summary.frames, summary.ending), (kept.frames, Ending::Whole));
    ask_everything(&copy, &summary).expect("every query on a repaired copy");
}

fn ask_everything(bytes: &[u8], summary: &Info) -> Result<()> {
    let (open, all) = (|| Reader::new(bytes), Selection::kinds(ActorKind::ALL));
    let (mut reader, mut spawns) = (open()?, 0);
    while let Some(frame) = reader.next_frame()? {
        spawns += frame.to_frame().spawns.len() as u64;
    }
    assert_eq!(spawns, summary.actors());
    assert_eq!(actors(open()?)?.rows.len() as u64, spawns);
    assert_eq!(collisions(open()?, Party::Any, Party::Any)?.rows.len() as u64, summary.collisions);
    blocked(open()?, &BlockedOptions::new(0.0, 1.0))?;
    trajectories(open()?, &all, 0.0..=f64::INFINITY)?.write_csv(sink())?;
    Scene::at(open()?, 1.0)?;
    plot(open()?, &all)?.write_svg(sink())?;
    plot_with(open()?, &PlotOptions::default())?.write_svg(sink())?;
    let mut same = Vec::new();
    rewrite(open()?, &mut same, &Changes::default())?;
    assert!(same == bytes, "a rewrite with no changes is a plain copy");
    let sampling = Sampling { start: 0.5, end: 2.0, rate: 4.0 };
    resample(open()?, Tracks::new(open()?), sink(), &Changes::default(), sampling)?;
    let mut tracks = Tracks::new(open()?);
    tracks.advance_to(1.0)?;
    assert!(tracks.positions().all(|position| tracks.motion(position.id).is_some()));
    Ok(())
}
