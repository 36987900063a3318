//! Finds simulators in `/proc` of which there is no record. Everything in here blocks.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use super::table::{self, Listener};
use super::{Identity, ProcessGroup, boot_id, mark_of, user};
use crate::ports::try_bind;

impl ProcessGroup {
    /// Adopts the groups that [`spawn`](Self::spawn) started with one of these files as their
    /// output. Each comes with the label of its file.
    pub fn find_by_output<L: Clone>(
        outputs: impl IntoIterator<Item = (PathBuf, L)>,
    ) -> io::Result<Vec<(L, Self)>> {
        let key = |file: fs::Metadata| (file.dev(), file.ino());
        let outputs = outputs.into_iter();
        let outputs = outputs.filter_map(|(path, label)| Some((key(path.metadata().ok()?), label)));
        let outputs: HashMap<_, _> = outputs.collect();
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for pid in table::pids()?.filter(|_| !outputs.is_empty()) {
            let output = user::inspect(pid, |dir| fs::metadata(dir.join("fd/1")));
            if let Some(label) = output.ok().and_then(|file| outputs.get(&key(file)))
                && let Some(mark) = mark_of(pid)
                && let Some(member) = table::stat(pid)?
                && seen.insert(member.pgrp)
                // A spawned group is a session of its own, so this is never a user's shell.
                && member.pgrp == member.session
            {
                let start_time = table::stat(member.pgrp)?.map_or(0, |leader| leader.starttime);
                let identity = Identity { pid: member.pgrp, start_time, boot_id: boot_id()?, mark };
                found.extend(Self::adopt(&identity)?.map(|group| (label.clone(), group)));
            }
        }
        Ok(found)
    }
}

/// The RPC port of the local simulator that has `port` among its own, found without connecting.
/// `None` if nothing listens there, or its process listens on no port next to it.
///
/// It counts the ports in a row that one process listens on. A tunnel may carry several simulators,
/// with three ports each or without the third. Where the process cannot be seen, its user stands
/// for it.
pub fn rpc_port_of(port: u16) -> io::Result<Option<u16>> {
    if try_bind(port).is_ok() {
        return Ok(None);
    }
    let mut listeners = table::all_listeners()?;
    let Some(&Listener { uid, inode, .. }) = listeners.iter().find(|it| it.port == port) else {
        return Ok(None);
    };
    listeners.retain(|listener| listener.uid == uid);
    if let Some(own) = sockets_beside(inode)? {
        listeners.retain(|listener| own.contains(&listener.inode));
    }
    Ok(first_port(port, &listeners.iter().map(|listener| listener.port).collect()))
}

fn first_port(port: u16, open: &HashSet<u16>) -> Option<u16> {
    let below = (0..port).rev().take_while(|other| open.contains(other)).count();
    let in_a_row = below + (port..=u16::MAX).take_while(|other| open.contains(other)).count();
    let each = if in_a_row.is_multiple_of(2) && !in_a_row.is_multiple_of(3) { 2 } else { 3 };
    (in_a_row > 1).then(|| port - (below % each) as u16)
}

/// The sockets of the process that has this one.
fn sockets_beside(inode: u64) -> io::Result<Option<Vec<u64>>> {
    Ok(table::pids()?.flat_map(table::sockets).find(|sockets| sockets.contains(&inode)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_in_a_row_are_split_into_simulators() {
        let firsts = |count: u16| {
            let open = (2000..2000 + count).collect();
            Vec::from_iter((2000..2000 + count).filter_map(|port| first_port(port, &open)))
        };
        assert_eq!(firsts(1), [0; 0]);
        assert_eq!(firsts(3), [2000; 3]);
        assert_eq!(firsts(4), [2000, 2000, 2002, 2002]);
        assert_eq!(firsts(6), [2000, 2000, 2000, 2003, 2003, 2003]);
    }
}
