//! The real journal and real redb, over a disk that loses power. `RELEVO_CRASHES=10000` runs that many crash points.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use redb::{BackendError, StorageBackend};
use relevo_core::internal::{Command, DEFAULT_QUEUE, Journaled, Now, RedbLog, Request, Writer};
use relevo_core::{Actor, CardSpec, Change, Event, Head, Log, Span};

const SECTOR: u64 = 512;
type Sector = Box<[u8; SECTOR as usize]>;

#[derive(Debug)]
struct Platter {
    random: fastrand::Rng,
    synced: HashMap<u64, Sector>,
    /// Each version of a sector since the last sync. Reads see the last; a crash keeps any one, or none.
    unsynced: BTreeMap<u64, Vec<Sector>>,
    lengths: Vec<u64>,
    /// The power goes after this many more writes and syncs.
    power: Arc<AtomicU64>,
    /// One operation in this many fails.
    failure_odds: u64,
    room: usize,
}

#[derive(Clone, Debug)]
struct Disk(Arc<Mutex<Platter>>);

impl Platter {
    fn sector(&self, number: u64) -> Sector {
        self.unsynced
            .get(&number)
            .and_then(|versions| versions.last())
            .or(self.synced.get(&number))
            .cloned()
            .unwrap_or_else(|| Box::new([0; _]))
    }

    fn length(&self) -> u64 {
        self.lengths[self.lengths.len() - 1]
    }

    fn operate(&mut self) -> io::Result<()> {
        let left = self.power.load(Relaxed).saturating_sub(1);
        self.power.store(left, Relaxed);
        if left == 0 || self.random.u64(..self.failure_odds) == 0 {
            Err(io::Error::other("the disk failed"))
        } else {
            Ok(())
        }
    }

    /// Choosing for each sector by itself drops, reorders and tears writes. The odds vary, or few would arrive whole.
    fn settle(&mut self, all: bool) {
        let odds = if all {
            1.0
        } else {
            self.random.choice([0.0, 0.1, 0.5, 0.9, 0.99, 1.0]).unwrap()
        };
        let length = if all {
            self.length()
        } else {
            *self.random.choice(&self.lengths).unwrap()
        };
        for (number, mut versions) in std::mem::take(&mut self.unsynced) {
            let kept = if self.random.f64() < odds {
                versions.len()
            } else {
                self.random.usize(..versions.len())
            };
            versions.truncate(kept);
            self.synced
                .extend(versions.pop().map(|sector| (number, sector)));
        }
        self.synced.retain(|number, _| number * SECTOR < length);
        self.lengths = vec![length];
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.lock().unwrap().length())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let platter = self.0.lock().unwrap();
        if offset + out.len() as u64 > platter.length() {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let sectors = (offset / SECTOR..(offset + out.len() as u64).div_ceil(SECTOR))
            .map(|number| platter.sector(number).to_vec());
        out.copy_from_slice(
            &sectors.collect::<Vec<_>>().concat()[(offset % SECTOR) as usize..][..out.len()],
        );
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut platter = self.0.lock().unwrap();
        platter.operate()?;
        platter.lengths.push(length);
        Ok(())
    }

    /// After a failed sync the engine drops the file from the page cache, so it too sees only what arrived.
    fn sync_data(&self) -> Result<(), BackendError> {
        let mut platter = self.0.lock().unwrap();
        let synced = platter.operate();
        platter.settle(synced.is_ok());
        Ok(synced?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let (mut platter, end) = (self.0.lock().unwrap(), offset + data.len() as u64);
        platter.operate()?;
        for number in offset / SECTOR..end.div_ceil(SECTOR) {
            if platter.synced.len() + platter.unsynced.len() > platter.room
                && !platter.synced.contains_key(&number)
            {
                return Err(io::Error::from(io::ErrorKind::StorageFull).into());
            }
            let (mut sector, from, to) = (
                platter.sector(number),
                offset.max(number * SECTOR),
                end.min((number + 1) * SECTOR),
            );
            sector[(from % SECTOR) as usize..][..(to - from) as usize]
                .copy_from_slice(&data[(from - offset) as usize..(to - offset) as usize]);
            platter.unsynced.entry(number).or_default().push(sector);
        }
        Ok(())
    }
}

/// The log's file and the journal's, which lose power together.
struct Machine {
    files: [Disk; 2],
    power: Arc<AtomicU64>,
}

impl Machine {
    fn new(random: &mut fastrand::Rng) -> Self {
        let power = Arc::new(AtomicU64::new(u64::MAX));
        let files = [(); 2].map(|()| {
            let (synced, unsynced) = Default::default();
            let (random, lengths, power) = (random.fork(), vec![0], power.clone());
            Disk(Arc::new(
                Platter {
                    random,
                    synced,
                    unsynced,
                    lengths,
                    power,
                    failure_odds: u64::MAX,
                    room: usize::MAX,
                }
                .into(),
            ))
        });
        RedbLog::create_on(files[0].clone(), Default::default()).unwrap();
        Self { files, power }
    }

    /// Cuts the power, and says how the disk behaves once it is back.
    fn restart(&self, power: u64, failure_odds: u64, spare_sectors: usize) {
        self.power.store(power, Relaxed);
        for mut platter in self.files.iter().map(|file| file.0.lock().unwrap()) {
            platter.settle(false);
            (platter.failure_odds, platter.room) = (
                failure_odds,
                platter.synced.len().saturating_add(spare_sectors),
            );
        }
    }

    fn has_power(&self) -> bool {
        self.power.load(Relaxed) > 0
    }

    /// The journal is small, so that it is often emptied.
    fn open(&self) -> relevo_core::Result<(Log, Writer)> {
        let [log, journal] = self.files.clone();
        let log = Log::over(Arc::new(Journaled::open(
            RedbLog::on_backend(log)?,
            journal,
            64 << 10,
        )?));
        Ok((log.clone(), Writer::open(log, None, Now::default())?))
    }
}

/// Cards are added in batches whose size is in their titles, so that a part of a commit shows.
fn request(random: &mut fastrand::Rng) -> Request {
    let size = if random.u8(0..8) == 0 {
        random.usize(100..400)
    } else {
        random.usize(1..4)
    };
    let claim = Command::Claim {
        queue: DEFAULT_QUEUE.into(),
        tags: Vec::new(),
        count: size,
        lease: Span::from_secs(60),
    };
    let add = Command::add(vec![CardSpec::titled(format!("{size:>100}")); size], None).unwrap();
    Request::new(
        &Actor::user("test"),
        if random.u8(0..3) == 0 { claim } else { add },
    )
}

fn check(disk: &Machine, acknowledged: Head, seed: u64) {
    let (log, _writer) = disk
        .open()
        .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert!(
        log.passed_through(acknowledged).unwrap(),
        "seed {seed}: acknowledged events are lost"
    );
    let mut left_of_batch = 0;
    let count = |event: Event| {
        if let Change::Created { fields, .. } = event.change {
            left_of_batch = if left_of_batch == 0 {
                fields.title.trim().parse().unwrap()
            } else {
                left_of_batch
            } - 1;
        }
        ControlFlow::Continue(())
    };
    log.scan(0, count).unwrap();
    assert_eq!(left_of_batch, 0, "seed {seed}: part of a commit survived");
    // It is not closed cleanly either.
    disk.power.store(0, Relaxed);
}

#[test]
fn the_acknowledged_prefix_survives_every_crash() {
    const CRASHES_A_DISK: u64 = 10;
    let crashes = std::env::var("RELEVO_CRASHES").map_or(500, |count| count.parse().unwrap());
    let (mut in_recovery, mut failed_commits, mut commits) = (0, 0, 0);
    for seed in 0..crashes / CRASHES_A_DISK {
        let (mut random, mut acknowledged) = (fastrand::Rng::with_seed(seed), Head::default());
        let disk = Machine::new(&mut random);
        for _ in 0..CRASHES_A_DISK {
            let power = if random.u8(0..4) == 0 {
                random.u64(1..10)
            } else {
                random.u64(10..300)
            };
            disk.restart(
                power,
                random.choice([30, u64::MAX]).unwrap(),
                random.choice([100, usize::MAX, usize::MAX]).unwrap(),
            );
            match disk.open() {
                Err(_) => in_recovery += 1,
                Ok((log, mut writer)) => {
                    for _ in (0..random.u8(..200)).take_while(|_| disk.has_power()) {
                        match writer.process([request(&mut random)].iter(), Now::default()) {
                            Ok(_) => (acknowledged, commits) = (writer.head(), commits + 1),
                            Err(_) => failed_commits += u64::from(disk.has_power()),
                        }
                    }
                    // The power may also go while it closes.
                    if random.bool() {
                        log.close();
                    }
                    disk.power.store(0, Relaxed);
                }
            }
            // Checking repairs the file, so some crashes are left to pile up; the check after them covers them.
            if random.u8(0..3) > 0 {
                disk.restart(u64::MAX, u64::MAX, usize::MAX);
                check(&disk, acknowledged, seed);
            }
        }
        disk.restart(u64::MAX, u64::MAX, usize::MAX);
        check(&disk, acknowledged, seed);
    }
    println!(
        "{crashes} crashes, {in_recovery} of them during recovery; {commits} commits acknowledged, {failed_commits} failed with the power on"
    );
    assert!(in_recovery > 0 && failed_commits > 0 && commits > crashes);
}
