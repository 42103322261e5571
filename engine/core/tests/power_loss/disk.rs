//! A disk in memory that keeps only the promises of a real one.
//!
//! What was synced survives a loss of power. Of the rest, any version of any sector may survive, or
//! none, so writes are dropped, reordered and torn. The disk can also fail an operation while the
//! power is on, and run out of room.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, mem};

use fastrand::Rng;
use redb::{BackendError, StorageBackend};

const SECTOR_BYTES: u64 = 512;
type Sector = Box<[u8; SECTOR_BYTES as usize]>;

/// The power that several files share. It lasts for a number of writes and syncs.
#[derive(Debug)]
pub struct Power(AtomicU64);

impl Power {
    pub fn endless() -> Self {
        Self(AtomicU64::new(u64::MAX))
    }

    pub fn last_for(&self, operations: u64) {
        self.0.store(operations, Ordering::Relaxed);
    }

    pub fn cut(&self) {
        self.last_for(0);
    }

    pub fn is_on(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }

    fn count_operation(&self) {
        let left = self.0.load(Ordering::Relaxed);
        self.last_for(left.saturating_sub(1));
    }
}

/// What goes wrong from one restart to the next.
#[derive(Clone, Copy)]
pub struct Faults {
    /// The power goes after this many writes and syncs.
    pub operations: u64,
    /// One operation in this many fails.
    pub failure_odds: u64,
    /// How far each file can grow.
    pub spare_sectors: usize,
}

impl Faults {
    pub const NONE: Self = Self {
        operations: u64::MAX,
        failure_odds: u64::MAX,
        spare_sectors: usize::MAX,
    };
}

/// One file on the disk. Its clones are handles to the same file.
#[derive(Clone, Debug)]
pub struct File(Arc<Mutex<Contents>>);

#[derive(Debug)]
struct Contents {
    random: Rng,
    power: Arc<Power>,
    /// The sectors that would survive, by number.
    synced: HashMap<u64, Sector>,
    /// Each version of a sector since the last sync. Reads see the last.
    unsynced: BTreeMap<u64, Vec<Sector>>,
    /// The file's length at the last sync, and each length since.
    lengths: Vec<u64>,
    failure_odds: u64,
    most_sectors: usize,
}

impl File {
    pub fn new(random: Rng, power: Arc<Power>) -> Self {
        Self(Arc::new(Mutex::new(Contents {
            random,
            power,
            synced: HashMap::new(),
            unsynced: BTreeMap::new(),
            lengths: vec![0],
            failure_odds: u64::MAX,
            most_sectors: usize::MAX,
        })))
    }

    /// Loses some of what was not synced, and sets the faults from now on.
    pub fn restart(&self, faults: Faults) {
        let mut contents = self.contents();
        contents.keep_some_writes();
        contents.failure_odds = faults.failure_odds;
        contents.most_sectors = contents.synced.len().saturating_add(faults.spare_sectors);
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }
}

impl Contents {
    /// The sector as a read sees it.
    fn sector(&self, number: u64) -> Sector {
        let versions = self.unsynced.get(&number);
        let latest = versions.and_then(|versions| versions.last());
        match latest.or(self.synced.get(&number)) {
            Some(sector) => sector.clone(),
            None => Box::new([0; _]),
        }
    }

    fn length(&self) -> u64 {
        self.lengths[self.lengths.len() - 1]
    }

    fn has_room_for(&self, number: u64) -> bool {
        let used = self.synced.len() + self.unsynced.len();
        used <= self.most_sectors || self.synced.contains_key(&number)
    }

    /// Call before each operation that changes the file.
    fn begin_operation(&mut self) -> io::Result<()> {
        self.power.count_operation();
        if !self.power.is_on() || self.random.u64(..self.failure_odds) == 0 {
            return Err(io::Error::other("the disk failed"));
        }
        Ok(())
    }

    fn keep_all_writes(&mut self) {
        self.keep_writes(1.0, self.length());
    }

    fn keep_some_writes(&mut self) {
        // The odds vary, because at fixed odds hardly any write would arrive whole.
        let odds = self.random.choice([0.0, 0.1, 0.5, 0.9, 0.99, 1.0]).unwrap();
        let length = *self.random.choice(&self.lengths).unwrap();
        self.keep_writes(odds, length);
    }

    /// Each sector keeps its last version at these odds, and otherwise any earlier one.
    fn keep_writes(&mut self, odds: f64, length: u64) {
        for (number, mut versions) in mem::take(&mut self.unsynced) {
            if self.random.f64() >= odds {
                versions.truncate(self.random.usize(..versions.len()));
            }
            if let Some(sector) = versions.pop() {
                self.synced.insert(number, sector);
            }
        }
        self.synced
            .retain(|number, _| number * SECTOR_BYTES < length);
        self.lengths = vec![length];
    }
}

impl StorageBackend for File {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.contents().length())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let contents = self.contents();
        let end = offset + out.len() as u64;
        if end > contents.length() {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = Vec::new();
        for number in offset / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES) {
            bytes.extend_from_slice(&contents.sector(number)[..]);
        }
        let start = (offset % SECTOR_BYTES) as usize;
        out.copy_from_slice(&bytes[start..][..out.len()]);
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut contents = self.contents();
        contents.begin_operation()?;
        contents.lengths.push(length);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let mut contents = self.contents();
        if let Err(error) = contents.begin_operation() {
            // After a failed sync the engine drops the file from the page cache, so from then on it
            // sees only what arrived.
            contents.keep_some_writes();
            return Err(error.into());
        }
        contents.keep_all_writes();
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut contents = self.contents();
        contents.begin_operation()?;
        let end = offset + data.len() as u64;
        for number in offset / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES) {
            if !contents.has_room_for(number) {
                return Err(io::Error::from(io::ErrorKind::StorageFull).into());
            }
            let from = offset.max(number * SECTOR_BYTES);
            let to = end.min((number + 1) * SECTOR_BYTES);
            let part = &data[(from - offset) as usize..(to - offset) as usize];
            let mut sector = contents.sector(number);
            sector[(from % SECTOR_BYTES) as usize..][..part.len()].copy_from_slice(part);
            contents.unsynced.entry(number).or_default().push(sector);
        }
        Ok(())
    }
}
