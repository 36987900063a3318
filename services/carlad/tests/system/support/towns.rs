//! OpenDRIVE files of the tests' own.

use std::{fs, path::Path};

/// Writes `NAME.xodr` with one road, and makes the folder.
pub fn write_town(folder: &Path, name: &str) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(format!("{name}.xodr")), open_drive(1, "<line/>")).unwrap();
}

/// Roads of 100 m that start along x, the first at the origin and each next one 20 m up in the
/// file's y. Each has a lane of 4 m each way, a broken yellow line between them, a pavement of 2 m
/// on the right, and a stop sign.
pub fn open_drive(roads: u32, shape: &str) -> String {
    let lane = |id: i32, kind: &str, width: u32| {
        format!(
            r#"<lane id="{id}" type="{kind}"><width sOffset="0" a="{width}" b="0" c="0" d="0"/></lane>"#
        )
    };
    let (left, right) = (lane(1, "driving", 4), lane(-1, "driving", 4) + &lane(-2, "sidewalk", 2));
    let road = |id: u32| {
        let y = 20 * id;
        format!(
            r#"<road length="100" id="{id}" junction="-1">
  <planView><geometry s="0" x="0" y="{y}" hdg="0" length="100">{shape}</geometry></planView>
  <lanes><laneSection s="0">
    <left>{left}</left>
    <center><lane id="0" type="none">
      <roadMark sOffset="0" type="broken" color="yellow" width="0.15"/>
    </lane></center>
    <right>{right}</right>
  </laneSection></lanes>
  <signals><signal id="{id}" s="90" t="-7" type="206" dynamic="no" orientation="+"/></signals>
</road>"#
        )
    };
    let roads: String = (0..roads).map(road).collect();
    format!(r#"<OpenDRIVE><header revMajor="1" revMinor="4"/>{roads}</OpenDRIVE>"#)
}
