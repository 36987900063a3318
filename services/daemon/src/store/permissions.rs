//! The modes that keep other local users out, and how files that exist are given them.
//!
//! A simulator may run as another user, and an attached one's user is unknown. So what a simulator
//! opens is open to all, but has a secret name in a folder that nobody can list.

use std::{
    fs::{File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use nix::errno::Errno;

use super::folder::Folder;

pub(super) const PRIVATE_FOLDER: u32 = 0o700;
pub(super) const PRIVATE_FILE: u32 = 0o600;
/// Others can reach the entries whose names they know.
pub(super) const UNLISTED_FOLDER: u32 = 0o711;
/// For a file that a simulator plays. A stored one has it too, as it is played by a hard link.
pub(super) const READABLE_FILE: u32 = 0o644;
/// For a file that a simulator records to.
pub(super) const WRITABLE_FILE: u32 = 0o622;

const GROUP_AND_OTHERS: u32 = 0o077;
const OTHERS_READ: u32 = 0o004;
const STICKY: u32 = 0o1000;

/// 128 bits from the system's random source, in hexadecimal.
pub(crate) fn secret_name() -> String {
    let mut bits = [0; 16];
    getrandom::fill(&mut bits).expect("Linux always has a random source");
    hex::encode(bits)
}

/// Gives a new file the bits that the umask took away, which would lock the simulator out.
pub(super) fn undo_umask(file: &File, mode: u32) -> io::Result<()> {
    change_mode(file, |current| current | mode)
}

/// Takes from the group and from others whatever `mode` does not give them.
fn tighten(file: &File, mode: u32) -> io::Result<()> {
    change_mode(file, |current| current & (mode | !GROUP_AND_OTHERS))
}

fn change_mode(file: &File, change: impl FnOnce(u32) -> u32) -> io::Result<()> {
    let current = file.metadata()?.mode();
    match change(current) {
        same if same == current => Ok(()),
        wanted => file.set_permissions(Permissions::from_mode(wanted)),
    }
}

/// A refused change of mode is no reason to stop, as some volumes refuse every one.
pub(super) fn warn_if_refused(folder: &Folder, outcome: io::Result<()>) {
    if let Err(error) = outcome {
        let folder = folder.path().display();
        tracing::warn!(
            %folder, %error,
            "cannot change the mode of this folder or of an entry in it; check who else can read it"
        );
    }
}

/// Tightens a store that an earlier carlad, a restore or a volume's `fsGroup` left open.
pub(super) fn tighten_store(root: &Folder) {
    tighten_root(root);
    tighten_files(root, [super::FORMAT_FILE], PRIVATE_FILE);
    for_each_folder(root, ["files"], |files| {
        // Once this folder is closed, a start need not visit each recording.
        if files.handle().metadata()?.mode() & GROUP_AND_OTHERS != 0 {
            for_each_folder(files, files.names()?, |one| tighten(one.handle(), PRIVATE_FOLDER));
        }
        tighten(files.handle(), PRIVATE_FOLDER)
    });
    for_each_folder(root, ["work"], |work| {
        for_each_folder(work, work.names()?, |area| {
            tighten_files(area, [super::work::LOCK], PRIVATE_FILE);
            tighten(area.handle(), UNLISTED_FOLDER)
        });
        tighten(work.handle(), UNLISTED_FOLDER)
    });
    for_each_folder(root, ["takes"], |takes| {
        tighten_files(takes, takes.names()?, WRITABLE_FILE);
        tighten(takes.handle(), UNLISTED_FOLDER)
    });
}

/// Makes a folder that the operator named unlistable, unless it has other uses, as `/tmp` has.
pub(super) fn tighten_root(root: &Folder) {
    let outcome = root.names().and_then(|names| {
        let mode = root.handle().metadata()?.mode();
        if mode & STICKY == 0 && names.iter().all(|name| is_own_name(name)) {
            return tighten(root.handle(), UNLISTED_FOLDER);
        }
        if mode & OTHERS_READ != 0 {
            let folder = root.path().display();
            tracing::warn!(
                %folder,
                "this folder has other uses, so it stays listable; give carlad a folder of its own"
            );
        }
        Ok(())
    });
    warn_if_refused(root, outcome);
}

/// Whether a store, a state folder or an empty volume has an entry of this name.
fn is_own_name(name: &str) -> bool {
    let folders = ["files", "work", "takes", "servers", "recordings", "history", "lost+found"];
    name == super::FORMAT_FILE || folders.contains(&name) || is_state_file(name)
}

pub(super) fn is_state_file(name: &str) -> bool {
    ["journal.sqlite", "journal-damaged-"].iter().any(|prefix| name.starts_with(prefix))
        || ["lock", "zenoh-router.log"].contains(&name)
}

pub(super) fn tighten_folder(folder: &Folder, mode: u32) {
    warn_if_refused(folder, tighten(folder.handle(), mode));
}

pub(super) fn tighten_files(
    parent: &Folder,
    names: impl IntoIterator<Item: AsRef<str>>,
    mode: u32,
) {
    for_each_entry(parent, names, |name| tighten(&parent.read(name)?, mode));
}

fn for_each_folder(
    parent: &Folder,
    names: impl IntoIterator<Item: AsRef<str>>,
    visit: impl Fn(&Folder) -> io::Result<()>,
) {
    for_each_entry(parent, names, |name| visit(&parent.child(name)?));
}

/// Visits every entry and warns once. Links, stray files and entries that are gone are skipped.
fn for_each_entry(
    parent: &Folder,
    names: impl IntoIterator<Item: AsRef<str>>,
    visit: impl Fn(&str) -> io::Result<()>,
) {
    let is_skipped = |error: &io::Error| {
        let errno = error.raw_os_error().map(Errno::from_raw);
        matches!(errno, Some(Errno::ENOENT | Errno::ELOOP | Errno::ENOTDIR))
    };
    let errors = names.into_iter().filter_map(|name| visit(name.as_ref()).err());
    warn_if_refused(parent, errors.filter(|error| !is_skipped(error)).last().map_or(Ok(()), Err));
}
