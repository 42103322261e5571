//! The same queue as one would write it on SQLite, with a table of cards and a table of events.
//!
//! It has a write-ahead log with full syncs, partial indexes, cached statements that each take a
//! whole batch, and one transaction a call. Callers share a connection behind a mutex, so that none
//! sleeps in a busy handler.
//!
//! A card's `state` is 0 while it is pending, 1 while it is claimed, and 2 when it is done.

use std::ops::Range;
use std::sync::Mutex;

use relevo_core::Time;
use rusqlite::{Connection, Result, Row, Transaction, params};
use serde_json::json;
use tempfile::TempDir;

use crate::figures::seconds;
use crate::workload::{Caller, Queue, title};

const LEASE_MS: i64 = 60_000;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -65536;
    CREATE TABLE cards (
        id INTEGER PRIMARY KEY,
        title TEXT NOT NULL,
        queue TEXT NOT NULL DEFAULT 'default',
        priority INTEGER NOT NULL DEFAULT 0,
        state INTEGER NOT NULL DEFAULT 0,
        attempt INTEGER NOT NULL DEFAULT 0,
        deadline INTEGER);
    CREATE INDEX ready ON cards (queue, priority DESC, id) WHERE state = 0;
    CREATE INDEX leased ON cards (deadline) WHERE state = 1;
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        kind TEXT NOT NULL,
        card INTEGER NOT NULL,
        attempt INTEGER,
        actor TEXT NOT NULL,
        data TEXT);";

const INSERT: &str = "INSERT INTO cards (title) SELECT value FROM json_each(?) RETURNING id";

/// The `+ 0` makes the planner find the held cards by id, and not through the index of leases.
const COMPLETE: &str = "
    UPDATE cards SET state = 2, deadline = NULL
    WHERE id IN (SELECT value FROM json_each(?)) AND state + 0 = 1";

const CLAIM: &str = "
    UPDATE cards SET state = 1, attempt = attempt + 1, deadline = ?
    WHERE id IN (
        SELECT id FROM cards WHERE queue = 'default' AND state = 0
        ORDER BY priority DESC, id LIMIT ? + 0)
    RETURNING id, title";

/// Adds an event of one kind for each of a list of cards.
const RECORD: &str = "
    INSERT INTO events (time, kind, card, actor)
    SELECT ?, ?, value, 'worker:bench' FROM json_each(?)";

const RECORD_RESCUES: &str = "
    INSERT INTO events (time, kind, card, attempt, actor, data)
    SELECT ?1, 'rescued', id, attempt, 'engine', 'lease_expired'
    FROM cards WHERE state = 1 AND deadline <= ?1";

const RESCUE: &str = "
    UPDATE cards SET state = 0, deadline = NULL WHERE state = 1 AND deadline <= ?";

/// A database in this process.
pub struct Sqlite {
    connection: Mutex<Connection>,
    _folder: TempDir,
}

struct Client<'a> {
    queue: &'a Sqlite,
    held: Vec<i64>,
}

impl Sqlite {
    /// An empty queue.
    #[allow(clippy::new_without_default, reason = "it creates files")]
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let connection = Connection::open(folder.path().join("queue.db")).unwrap();
        connection.execute_batch(SCHEMA).unwrap();
        Self {
            connection: Mutex::new(connection),
            _folder: folder,
        }
    }

    /// Leases this many cards, and returns the seconds that the fastest way to rescue them takes.
    pub fn rescue_all(&self, count: u64) -> f64 {
        let count = count as usize;
        self.connect().exchange(count);
        let after_every_deadline = [i64::MAX];
        seconds(|| {
            self.transact(|db, _now| {
                assert_eq!(db.execute(RECORD_RESCUES, after_every_deadline)?, count);
                assert_eq!(db.execute(RESCUE, after_every_deadline)?, count);
                Ok(())
            });
        })
    }

    /// Commits what `work` does. It is also given the time, in milliseconds.
    fn transact<T>(&self, work: impl FnOnce(&Transaction, i64) -> Result<T>) -> T {
        let mut connection = self.connection.lock().unwrap();
        let transaction = connection.transaction().unwrap();
        let result = work(&transaction, Time::now().millis()).unwrap();
        transaction.commit().unwrap();
        result
    }
}

impl Queue for Sqlite {
    fn connect(&self) -> Box<dyn Caller + '_> {
        Box::new(Client {
            queue: self,
            held: Vec::new(),
        })
    }

    fn done(&self) -> u64 {
        let query = "SELECT count(*) FROM cards WHERE state = 2";
        let count: i64 = self.transact(|db, _now| db.query_row(query, [], |row| row.get(0)));
        count as u64
    }
}

/// A real worker would need the title, so it is read too.
fn claimed_id(row: &Row) -> Result<i64> {
    let _title: String = row.get(1)?;
    row.get(0)
}

impl Caller for Client<'_> {
    fn create(&mut self, numbers: Range<u64>) {
        let titles = json!(numbers.map(title).collect::<Vec<_>>()).to_string();
        self.queue.transact(|db, now| {
            let mut insert = db.prepare_cached(INSERT)?;
            let ids: Vec<i64> = insert
                .query_map([titles], |row| row.get(0))?
                .collect::<Result<_>>()?;
            let mut record = db.prepare_cached(RECORD)?;
            record.execute(params![now, "created", json!(ids).to_string()])
        });
    }

    fn exchange(&mut self, count: usize) -> usize {
        let held = json!(self.held).to_string();
        self.held = self.queue.transact(|db, now| {
            let mut record = db.prepare_cached(RECORD)?;
            let completed = db.prepare_cached(COMPLETE)?.execute([&held])?;
            assert_eq!(completed, self.held.len());
            record.execute(params![now, "completed", held])?;

            let mut claim = db.prepare_cached(CLAIM)?;
            let ids: Vec<i64> = claim
                .query_map([now + LEASE_MS, count as i64], claimed_id)?
                .collect::<Result<_>>()?;
            record.execute(params![now, "claimed", json!(ids).to_string()])?;
            Ok(ids)
        });
        self.held.len()
    }
}
