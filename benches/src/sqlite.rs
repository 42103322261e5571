//! The same queue as one would write it on SQLite: WAL, full sync, partial indexes, cached statements, one
//! transaction a call. Callers share a connection behind a mutex, so that none sleeps in a busy handler.

use std::ops::Range;
use std::sync::Mutex;

use relevo_core::Time;
use rusqlite::{Connection, Result, Transaction, params};
use tempfile::TempDir;

use crate::workload::{Queue, Shape, title};

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -65536;
    CREATE TABLE cards (
        id INTEGER PRIMARY KEY, title TEXT NOT NULL, key TEXT, queue TEXT NOT NULL DEFAULT 'default',
        priority INTEGER NOT NULL DEFAULT 0, state INTEGER NOT NULL DEFAULT 0, waits INTEGER NOT NULL DEFAULT 0,
        attempt INTEGER NOT NULL DEFAULT 0, deadline INTEGER);
    CREATE INDEX ready ON cards (queue, priority DESC, id) WHERE state = 0 AND waits = 0;
    CREATE INDEX leased ON cards (deadline) WHERE state = 1;
    CREATE UNIQUE INDEX keys ON cards (key) WHERE key IS NOT NULL;
    CREATE TABLE dependencies (needed INTEGER, card INTEGER, PRIMARY KEY (needed, card)) WITHOUT ROWID;
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, card INTEGER NOT NULL,
        attempt INTEGER, actor TEXT NOT NULL, data TEXT);";

pub struct Sqlite {
    connection: Mutex<Connection>,
    shape: Shape,
    _folder: TempDir,
}

pub struct Claim {
    id: i64,
    attempt: i64,
    _title: String,
}

impl Sqlite {
    pub fn new(shape: Shape) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let connection = Connection::open(folder.path().join("queue.db")).unwrap();
        connection.execute_batch(SCHEMA).unwrap();
        Self { connection: Mutex::new(connection), shape, _folder: folder }
    }

    fn transact<T>(&self, work: impl FnOnce(&Transaction, i64) -> Result<T>) -> T {
        let mut connection = self.connection.lock().unwrap();
        let transaction = connection.transaction().unwrap();
        let result = work(&transaction, Time::now().millis()).unwrap();
        transaction.commit().unwrap();
        result
    }
}

const RECORD: &str =
    "INSERT INTO events (time, kind, card, attempt, actor, data) VALUES (?, ?, ?, ?, 'worker:bench', ?)";

impl Queue for Sqlite {
    type Claim = Claim;

    fn create(&self, numbers: Range<u64>) {
        self.transact(|db, now| {
            let mut insert = db.prepare_cached("INSERT INTO cards (title, key, waits) VALUES (?, ?, ?)")?;
            let mut find = db.prepare_cached("SELECT id, state != 2 FROM cards WHERE key = ?")?;
            let mut link = db.prepare_cached("INSERT INTO dependencies VALUES (?, ?)")?;
            let mut record = db.prepare_cached(RECORD)?;
            for number in numbers {
                let lookup = |key| find.query_row([key], |row| Ok((row.get(0)?, row.get(1)?)));
                let needed: Option<(i64, bool)> = self.shape.dependency(number).map(lookup).transpose()?;
                let title = title(number);
                let id = insert.insert(params![title, self.shape.key(number), needed.is_some_and(|(_, open)| open)])?;
                needed.map(|(needed, _)| link.execute([needed, id])).transpose()?;
                record.execute(params![now, "created", id, None::<i64>, title])?;
            }
            Ok(())
        });
    }

    fn claim(&self, count: usize) -> Vec<Claim> {
        self.transact(|db, now| {
            let mut take = db.prepare_cached(
                "UPDATE cards SET state = 1, attempt = attempt + 1, deadline = ? WHERE id IN (
                    SELECT id FROM cards WHERE queue = 'default' AND state = 0 AND waits = 0
                    ORDER BY priority DESC, id LIMIT ? + 0)
                 RETURNING id, attempt, title",
            )?;
            let rows = take.query_map([now + 60_000, count as i64], |row| {
                Ok(Claim { id: row.get(0)?, attempt: row.get(1)?, _title: row.get(2)? })
            })?;
            let claims: Vec<_> = rows.collect::<Result<_>>()?;
            let mut record = db.prepare_cached(RECORD)?;
            for claim in &claims {
                record.execute(params![now, "claimed", claim.id, claim.attempt, None::<String>])?;
            }
            Ok(claims)
        })
    }

    fn complete(&self, claims: &[Claim]) {
        self.transact(|db, now| {
            let mut finish = db.prepare_cached(
                "UPDATE cards SET state = 2, deadline = NULL WHERE id = ? AND attempt = ? AND state = 1",
            )?;
            let mut free = db.prepare_cached(
                "UPDATE cards SET waits = waits - 1 WHERE id IN (SELECT card FROM dependencies WHERE needed = ?)",
            )?;
            let mut record = db.prepare_cached(RECORD)?;
            for claim in claims {
                assert_eq!(finish.execute([claim.id, claim.attempt])?, 1);
                if self.shape == Shape::Chained {
                    free.execute([claim.id])?;
                }
                record.execute(params![now, "completed", claim.id, claim.attempt, None::<String>])?;
            }
            Ok(())
        });
    }

    fn done(&self) -> u64 {
        self.transact(|db, _| {
            db.query_row("SELECT count(*) FROM cards WHERE state = 2", [], |row| row.get::<_, i64>(0))
        }) as u64
    }
}
