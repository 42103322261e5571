//! What makes a question about the past cost the same on a long log as on a short one.
//!
//! Every so many events, the index has a checkpoint: the state as it was then, and which files the
//! events since the checkpoint before have named. It is made from the log alone, apart from any
//! commit, by a server's spare time or else by the first question. A short log has no index.
//!
//! The last checkpoint of an *era* also has all the names of the whole era, so that a search for a
//! file passes over most eras without reading their checkpoints.
//!
//! Trouble with the index costs only time. A damaged one is thrown away, and without one the whole
//! log is read.
//!
//! A checkpoint leaves out the keys of cards that have no parent. Those come in no order, so each
//! checkpoint would hold a new copy of nearly all of them.

use std::fs;
use std::mem;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bincode::{Decode, Encode};

use super::file_names::{BUCKETS, FileNames, WantedNames, joined_in_buckets};
use crate::codec;
use crate::error::{Error, Result};
use crate::model::Seq;
use crate::state::{CacheDamaged, State, cache_damaged, catch_cache_damage};
use crate::store::{Cache, Checksum, Entry, Head, Log, Snapshot};

/// Raise this when the rows of this file, or the hashes of `file_names`, change their meaning.
const LAYOUT: u32 = 2;

/// This many events replay in about the time that a command takes to start.
const EVENTS_PER_CHECKPOINT: Seq = 32_768;

/// How many events share one set of names.
const EVENTS_PER_STRETCH: Seq = 1024;

const CHECKPOINTS_PER_ERA: usize = 16;
/// Its state, its names, and the buckets of its era's names.
const ROWS_PER_CHECKPOINT: u64 = 2 + BUCKETS as u64;
/// The rows of checkpoints are numbered from here, which is past those of the state's pages.
const FIRST_ROW: u64 = 1 << 30;

/// The index of one log.
pub struct PastIndex {
    log: Log,
    /// `None` in a simulation, which has no index.
    path: Option<PathBuf>,
    /// `None` until it is first needed.
    stored: Mutex<Option<Stored>>,
}

/// The open file, with its checkpoints in the order of the log. The first is of the empty board.
#[derive(Clone)]
struct Stored {
    cache: Arc<Cache>,
    checkpoints: Vec<Checkpoint>,
}

#[derive(Clone, Encode, Decode)]
struct Checkpoint {
    head: Head,
    state: Row,
    /// A list of [`NamedStretch`].
    names: Row,
    /// The buckets of its era's names. Only the last checkpoint of an era has any.
    era_names: Vec<Row>,
}

#[derive(Clone, Copy, Encode, Decode)]
struct Row {
    number: u64,
    sum: Checksum,
}

/// Some events in a row, with the files that they name.
#[derive(Encode, Decode)]
struct NamedStretch {
    events: RangeInclusive<Seq>,
    names: Vec<u8>,
}

impl PastIndex {
    pub fn new(log: Log, path: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            log,
            path,
            stored: Mutex::default(),
        })
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Takes in up to about `most_events` more.
    pub fn extend(&self, most_events: Seq) -> Result<()> {
        let end = self.log.head()?.seq;
        if end < EVENTS_PER_CHECKPOINT {
            return Ok(());
        }
        let Some(path) = self.path.as_deref() else {
            return Ok(());
        };
        let mut slot = self.lock();
        // After an error the slot stays empty, so that the file is opened afresh.
        let mut stored = match slot.take() {
            Some(stored) => stored,
            None => Stored::open(path, &self.log)?,
        };
        let until = end.min(stored.last_seq().saturating_add(most_events));
        if stored.last_seq() + EVENTS_PER_CHECKPOINT <= end {
            let outcome = catch_cache_damage(|| stored.extend(&self.log, until));
            match outcome.flatten() {
                Ok(extended) => extended?,
                Err(CacheDamaged) => stored = Stored::create(path)?,
            }
        }
        *slot = Some(stored);
        Ok(())
    }

    /// The state at the latest checkpoint that is not after event `last`.
    pub fn state_before(&self, last: Seq) -> Option<State> {
        let stored = self.up_to_date()?;
        let checkpoint = stored
            .checkpoints
            .iter()
            .rfind(|checkpoint| checkpoint.head.seq <= last)?;
        self.unless_damaged(stored.state_at(checkpoint))
    }

    /// The parts of the log that may name any of these files, folders or globs, oldest first.
    pub fn stretches_naming(&self, paths: &[&str]) -> Vec<RangeInclusive<Seq>> {
        let found = self
            .up_to_date()
            .and_then(|stored| self.unless_damaged(stored.stretches_naming(paths)));
        found.unwrap_or_else(|| vec![1..=Seq::MAX])
    }

    /// Throws the index away, so that the next use makes it again.
    pub fn discard(&self) {
        let mut slot = self.lock();
        *slot = None;
        if let Some(path) = &self.path {
            // There may be no file. One that stays is checked again when it is opened.
            let _ = fs::remove_file(path);
        }
    }

    /// Closes the file, unless it is being extended. Then it ends with the process, as in a crash.
    pub fn close(&self) {
        if let Ok(mut slot) = self.stored.try_lock() {
            *slot = None;
        }
    }

    fn up_to_date(&self) -> Option<Stored> {
        if let Err(error) = self.extend(Seq::MAX) {
            tracing::warn!(%error, "reading the whole log, since its index cannot be written");
        }
        self.lock().clone()
    }

    fn unless_damaged<T>(&self, read: Result<T, CacheDamaged>) -> Option<T> {
        read.inspect_err(|CacheDamaged| self.discard()).ok()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Stored>> {
        self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stored {
    /// Starts afresh unless the file is an index of this log.
    fn open(path: &Path, log: &Log) -> Result<Self> {
        if let Ok(cache) = Cache::keeping_versions(path)
            && let Some((LAYOUT, checkpoints)) = cache.root::<(u32, Vec<Checkpoint>)>()
            && let Some(last) = checkpoints.last()
            && log.passed_through(last.head)?
        {
            return Ok(Self {
                cache: Arc::new(cache),
                checkpoints,
            });
        }
        Self::create(path)
    }

    fn create(path: &Path) -> Result<Self> {
        // There may be no file. If an old one stays, the new root makes all its rows unreachable.
        let _ = fs::remove_file(path);
        let mut stored = Self {
            cache: Arc::new(Cache::keeping_versions(path)?),
            checkpoints: Vec::new(),
        };
        stored.add_checkpoint(Head::default(), &mut State::default(), &[])?;
        Ok(stored)
    }

    fn last(&self) -> &Checkpoint {
        self.checkpoints.last().expect("the empty board has one")
    }

    fn last_seq(&self) -> Seq {
        self.last().head.seq
    }

    /// Replays the log from the last checkpoint, and stops at the first new one from `until` on.
    fn extend(&mut self, log: &Log, until: Seq) -> Result<Result<()>, CacheDamaged> {
        let mut builder = Builder {
            state: self.state_at(self.last())?,
            stretch_begins: self.last_seq() + 1,
            names: FileNames::default(),
            stretches: Vec::new(),
            stored: self,
        };
        let mut failure = None::<Error>;
        let replayed = log.replay_after(builder.state.seq(), |entry| {
            failure = builder.take_in(log, entry).err();
            if failure.is_some() || builder.stored.last_seq() >= until {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        });
        Ok(failure.map_or(replayed.map(drop), Err))
    }

    fn add_checkpoint(
        &mut self,
        head: Head,
        state: &mut State,
        stretches: &[NamedStretch],
    ) -> Result<()> {
        // Damage takes the same way out as it does when the state meets it: to `PastIndex::extend`.
        let era_names = self
            .names_of_era_ending_with(stretches)
            .unwrap_or_else(|CacheDamaged| cache_damaged());
        let mut snapshot = Snapshot::default();
        state.index.forget_top_keys();
        let root = state.put_rows(head, &mut snapshot);

        let mut number = FIRST_ROW + ROWS_PER_CHECKPOINT * self.checkpoints.len() as u64;
        let mut put = |bytes| {
            let row = Row {
                number,
                sum: snapshot.put(number, bytes),
            };
            number += 1;
            row
        };
        self.checkpoints.push(Checkpoint {
            head,
            state: put(codec::to_bytes(&root)),
            names: put(codec::to_bytes(&stretches)),
            era_names: era_names
                .iter()
                .map(|bucket| put(codec::to_bytes(bucket)))
                .collect(),
        });
        snapshot.put_root(&(LAYOUT, &self.checkpoints));
        self.cache.save(snapshot)
    }

    /// The buckets of the era's names if the next checkpoint, which has these stretches, ends an era.
    fn names_of_era_ending_with(
        &self,
        last: &[NamedStretch],
    ) -> Result<Vec<Vec<u8>>, CacheDamaged> {
        let count = self.checkpoints.len() + 1;
        if !count.is_multiple_of(CHECKPOINTS_PER_ERA) {
            return Ok(Vec::new());
        }

        let mut earlier = Vec::<NamedStretch>::new();
        for checkpoint in &self.checkpoints[count - CHECKPOINTS_PER_ERA..] {
            earlier.extend(self.read::<Vec<_>>(checkpoint.names)?);
        }
        let sets = earlier.iter().chain(last).map(|stretch| &stretch.names[..]);
        Ok(joined_in_buckets(sets))
    }

    /// An era that has not ended has no joint set of names, and so may name anything.
    fn may_name(&self, era: &[Checkpoint], wanted: &WantedNames) -> Result<bool, CacheDamaged> {
        let Some(last) = era.get(CHECKPOINTS_PER_ERA - 1) else {
            return Ok(true);
        };
        for bucket in wanted.buckets() {
            if wanted.may_be_in(&self.read::<Vec<u8>>(last.era_names[bucket])?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn state_at(&self, checkpoint: &Checkpoint) -> Result<State, CacheDamaged> {
        let (state, _head) =
            State::from_root(self.read(checkpoint.state)?, &self.cache).ok_or(CacheDamaged)?;
        Ok(state)
    }

    fn stretches_naming(&self, paths: &[&str]) -> Result<Vec<RangeInclusive<Seq>>, CacheDamaged> {
        let wanted = WantedNames::of(paths);
        let mut found = Vec::new();
        for era in self.checkpoints.chunks(CHECKPOINTS_PER_ERA) {
            if !self.may_name(era, &wanted)? {
                continue;
            }
            for checkpoint in era {
                let stretches: Vec<NamedStretch> = self.read(checkpoint.names)?;
                let naming = stretches
                    .into_iter()
                    .filter(|stretch| wanted.may_be_in(&stretch.names));
                found.extend(naming.map(|stretch| stretch.events));
            }
        }
        found.push(self.last_seq() + 1..=Seq::MAX);
        Ok(found)
    }

    fn read<T: Decode<()>>(&self, row: Row) -> Result<T, CacheDamaged> {
        let bytes = self.cache.row(row.number, row.sum).ok_or(CacheDamaged)?;
        codec::take(&mut &bytes[..]).map_err(|_| CacheDamaged)
    }
}

/// What has been gathered since the last checkpoint.
struct Builder<'a> {
    stored: &'a mut Stored,
    state: State,
    stretches: Vec<NamedStretch>,
    /// The first event of the stretch that `names` is of.
    stretch_begins: Seq,
    names: FileNames,
}

impl Builder<'_> {
    fn take_in(&mut self, log: &Log, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Event(event) => {
                self.state.replay(event);
                self.names.add(log, event)?;
                if event.seq.is_multiple_of(EVENTS_PER_STRETCH) {
                    self.end_stretch();
                }
            }
            // Within a commit, a card may still depend on one that is yet to be created.
            Entry::Commit(head) if head.seq >= self.stored.last_seq() + EVENTS_PER_CHECKPOINT => {
                self.end_stretch();
                self.stored.add_checkpoint(
                    *head,
                    &mut self.state,
                    &mem::take(&mut self.stretches),
                )?;
            }
            Entry::Commit(_) | Entry::Receipt(..) => {}
        }
        Ok(())
    }

    fn end_stretch(&mut self) {
        let events = self.stretch_begins..=self.state.seq();
        self.stretch_begins = self.state.seq() + 1;
        let names = mem::take(&mut self.names).into_bytes();
        if !names.is_empty() {
            self.stretches.push(NamedStretch { events, names });
        }
    }
}
