//! The memory of one loop, which its lease's sensors are read into.
//!
//! It is one file without a name, so only who is handed its descriptor can read it, and it goes
//! with its last user. It takes up only the pages that were written. A message gets the first gap
//! that fits, so a loop uses the same few slots again and again.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    os::fd::OwnedFd,
    slice,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use carlad_wire::stream::Buffer;
use memmap2::MmapRaw;
use parking_lot::Mutex;
use rustix::{
    fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create},
    process::{Resource, getrlimit},
};

/// Less than this is cheaper to send than to keep track of.
const SMALLEST_BYTES: usize = 16 << 10;
const ALIGNMENT: usize = 4096;

#[derive(Debug)]
pub(crate) struct SharedMemory {
    map: MmapRaw,
    /// The length of each slot that is in use, by its offset.
    slots: Mutex<BTreeMap<usize, usize>>,
    is_closed: AtomicBool,
}

#[derive(Debug)]
struct Slot {
    memory: Arc<SharedMemory>,
    offset: usize,
    len: usize,
}

impl SharedMemory {
    /// Also gives the descriptor for the client, which can neither write nor resize the memory.
    pub(crate) fn new(bytes: u64) -> io::Result<(Arc<Self>, OwnedFd)> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(memfd_create("carlad-frames", flags)?);
        // Past `ulimit -f`, the kernel would kill the daemon.
        file.set_len(bytes.min(getrlimit(Resource::Fsize).current.unwrap_or(bytes)))?;
        let map = MmapRaw::map_raw(&file)?;
        fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::FUTURE_WRITE)?;
        Ok((Arc::new(Self { map, slots: Mutex::default(), is_closed: false.into() }), file.into()))
    }

    /// Gives no slot from now on, as its client may still read any.
    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }

    /// `None` for a small message, or if the memory is full or closed.
    pub(super) fn take(self: Arc<Self>, len: usize) -> Option<Box<dyn Buffer>> {
        if len < SMALLEST_BYTES {
            return None;
        }
        let (mut slots, mut offset) = (self.slots.lock(), 0);
        for (start, used) in slots.iter() {
            if offset + len <= *start {
                break;
            }
            offset = (start + used).next_multiple_of(ALIGNMENT);
        }
        if offset + len > self.map.len() || self.is_closed.load(Ordering::SeqCst) {
            return None;
        }
        slots.insert(offset, len);
        drop(slots);
        Some(Box::new(Slot { memory: self, offset, len }))
    }

    /// Where `data` starts, if it lies in this memory.
    pub(crate) fn offset_of(&self, data: &[u8]) -> Option<u64> {
        let offset = data.as_ptr().addr().checked_sub(self.map.as_ptr().addr())?;
        (!data.is_empty() && offset < self.map.len()).then_some(offset as u64)
    }
}

impl Buffer for Slot {}

#[allow(unsafe_code)]
impl AsRef<[u8]> for Slot {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: The range lies in the mapping, which the slot keeps alive. No other slot overlaps
        // it, and the seals keep other processes from changing it.
        unsafe { slice::from_raw_parts(self.memory.map.as_ptr().add(self.offset), self.len) }
    }
}

#[allow(unsafe_code)]
impl AsMut<[u8]> for Slot {
    fn as_mut(&mut self) -> &mut [u8] {
        let start = self.memory.map.as_mut_ptr();
        // SAFETY: As for `as_ref`, and the slot is borrowed mutably.
        unsafe { slice::from_raw_parts_mut(start.add(self.offset), self.len) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.memory.slots.lock().remove(&self.offset);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    const BYTES: usize = 256 << 10;

    #[test]
    fn a_client_can_neither_write_nor_resize_it() {
        let mut file = File::from(SharedMemory::new(BYTES as u64).unwrap().1);
        assert!(file.write(b"x").is_err());
        assert!(file.set_len(0).is_err());
        assert!(MmapRaw::map_raw(&file).is_err());
    }

    #[test]
    fn a_closed_memory_gives_no_slot_though_an_earlier_one_keeps_it_alive() {
        let (memory, _) = SharedMemory::new(BYTES as u64).unwrap();
        let _on_its_way = memory.clone().take(SMALLEST_BYTES).unwrap();
        memory.close();
        assert!(memory.take(SMALLEST_BYTES).is_none());
    }

    proptest! {
        #[test]
        fn a_slot_keeps_its_bytes_and_is_used_again(
            steps in prop::collection::vec((SMALLEST_BYTES..BYTES / 2, 0..6usize), 1..40),
        ) {
            let (memory, _) = SharedMemory::new(BYTES as u64).unwrap();
            let mut held = Vec::new();
            for (mark, (len, freed)) in (1u8..).zip(steps) {
                if let Some(mut slot) = memory.clone().take(len) {
                    (*slot).as_mut().fill(mark);
                    held.push((slot, vec![mark; len]));
                }
                prop_assert!(held.iter().all(|(slot, bytes)| (**slot).as_ref() == bytes));
                if freed < held.len() {
                    held.remove(freed);
                }
            }
            held.clear();
            prop_assert!(memory.clone().take(BYTES + 1).is_none());
            prop_assert!(memory.take(BYTES).is_some());
        }
    }
}
