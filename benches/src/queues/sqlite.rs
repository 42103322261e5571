//! The same queue as one would write it on SQLite: WAL, full sync, partial indexes, cached statements that each take a
//! whole batch, one transaction a call. Callers share a connection behind a mutex, so that none sleeps in a busy handler.

use std::ops::Range;
use std::sync::Mutex;

use relevo_core::Time;
use rusqlite::{Connection, Result, Row, Transaction, params};
use serde_json::json;
use tempfile::TempDir;

use crate::figures::seconds;
use crate::workload::{Caller, Queue, title};

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -65536;
    CREATE TABLE cards (
        id INTEGER PRIMARY KEY, title TEXT NOT NULL, queue TEXT NOT NULL DEFAULT 'default',
        priority INTEGER NOT NULL DEFAULT 0, state INTEGER NOT NULL DEFAULT 0,
        attempt INTEGER NOT NULL DEFAULT 0, deadline INTEGER);
    CREATE INDEX ready ON cards (queue, priority DESC, id) WHERE state = 0;
    CREATE INDEX leased ON cards (deadline) WHERE state = 1;
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, card INTEGER NOT NULL,
        attempt INTEGER, actor TEXT NOT NULL, data TEXT);";

pub struct Sqlite {
    connection: Mutex<Connection>,
    _folder: TempDir,
}

struct Client<'a> {
    queue: &'a Sqlite,
    held: Vec<i64>,
}

impl Sqlite {
    #[allow(clippy::new_without_default)]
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
        self.connect().exchange(count as usize);
        let record = "INSERT INTO events (time, kind, card, attempt, actor, data)
            SELECT ?1, 'rescued', id, attempt, 'engine', 'lease_expired' FROM cards WHERE state = 1 AND deadline <= ?1";
        let rescue =
            "UPDATE cards SET state = 0, deadline = NULL WHERE state = 1 AND deadline <= ?";
        seconds(|| {
            let changed = self.transact(|db, _| {
                Ok([
                    db.execute(record, [i64::MAX])?,
                    db.execute(rescue, [i64::MAX])?,
                ])
            });
            assert_eq!(changed, [count as usize; 2]);
        })
    }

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
        self.transact(|db, _| {
            db.query_row("SELECT count(*) FROM cards WHERE state = 2", [], |row| {
                row.get::<_, i64>(0)
            })
        }) as u64
    }
}

const INSERT: &str = "INSERT INTO cards (title) SELECT value FROM json_each(?) RETURNING id";
const FINISH: &str = "UPDATE cards SET state = 2, deadline = NULL WHERE id IN (SELECT value FROM json_each(?)) AND state + 0 = 1";
const TAKE: &str = "
    UPDATE cards SET state = 1, attempt = attempt + 1, deadline = ? WHERE id IN (
        SELECT id FROM cards WHERE queue = 'default' AND state = 0 ORDER BY priority DESC, id LIMIT ? + 0)
    RETURNING id, title";
const RECORD: &str = "INSERT INTO events (time, kind, card, actor) SELECT ?, ?, value, 'worker:bench' FROM json_each(?)";

impl Caller for Client<'_> {
    fn create(&mut self, numbers: Range<u64>) {
        let titles = json!(numbers.map(title).collect::<Vec<_>>()).to_string();
        self.queue.transact(|db, now| {
            let ids: Vec<i64> = db
                .prepare_cached(INSERT)?
                .query_map([titles], |row| row.get(0))?
                .collect::<Result<_>>()?;
            db.prepare_cached(RECORD)?
                .execute(params![now, "created", json!(ids).to_string()])
        });
    }

    fn exchange(&mut self, count: usize) -> usize {
        let held = json!(self.held).to_string();
        self.held = self.queue.transact(|db, now| {
            let (mut take, mut record) = (db.prepare_cached(TAKE)?, db.prepare_cached(RECORD)?);
            assert_eq!(
                db.prepare_cached(FINISH)?.execute([&held])?,
                self.held.len()
            );
            record.execute(params![now, "completed", held])?;
            let with_title = |row: &Row| row.get::<_, String>(1).and_then(|_| row.get(0));
            let ids: Vec<i64> = take
                .query_map([now + 60_000, count as i64], with_title)?
                .collect::<Result<_>>()?;
            record
                .execute(params![now, "claimed", json!(ids).to_string()])
                .map(|_| ids)
        });
        self.held.len()
    }
}
