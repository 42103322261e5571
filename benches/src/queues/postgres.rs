//! A table in PostgreSQL, claimed with SKIP LOCKED. Every call is one prepared statement, and it
//! keeps no history.
//!
//! A card's `state` is 0 while it is pending, 1 while it is claimed, and 2 when it is done.

use std::ops::Range;

use postgres::Statement;
use relevo_test_postgres::Postgres;

use crate::workload::{Caller, Queue, title};

const SCHEMA: &str = "
    CREATE TABLE cards (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        title text NOT NULL,
        state smallint NOT NULL DEFAULT 0,
        attempt int NOT NULL DEFAULT 0,
        deadline timestamptz);
    CREATE INDEX ready ON cards (id) WHERE state = 0;
    CREATE INDEX leased ON cards (deadline) WHERE state = 1";

const INSERT: &str = "INSERT INTO cards (title) SELECT unnest($1::text[])";

/// The `+ 0` makes the planner find the held cards by id, and not through the index of leases.
const EXCHANGE: &str = "
    WITH finished AS (
        UPDATE cards SET state = 2, deadline = NULL WHERE id = ANY($1) AND state + 0 = 1)
    UPDATE cards SET state = 1, attempt = attempt + 1, deadline = now() + '60s'
    WHERE id = ANY(ARRAY(
        SELECT id FROM cards WHERE state = 0 ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED))
    RETURNING id, attempt, title";

/// The statistics of a table that changes this fast mislead the planner, so it is given no choice.
const FIX_PLANS: &str = "
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET plan_cache_mode = force_generic_plan";

/// A running PostgreSQL with the table.
pub struct SkipLocked(Postgres);

struct Client {
    client: postgres::Client,
    insert: Statement,
    exchange: Statement,
    held: Vec<i64>,
}

/// A server with the memory and the log that a busy queue would be given.
pub fn tuned_postgres() -> Postgres {
    let server = Postgres::start();
    server.set("shared_buffers", "512MB");
    server.set("max_wal_size", "4GB");
    // The buffers change only with a restart.
    server.kill();
    server.resume();
    server
}

impl SkipLocked {
    /// Starts a server with an empty table.
    pub fn start() -> Self {
        let server = tuned_postgres();
        server.client().batch_execute(SCHEMA).unwrap();
        Self(server)
    }
}

impl Queue for SkipLocked {
    fn connect(&self) -> Box<dyn Caller + '_> {
        let mut client = self.0.client();
        client.batch_execute(FIX_PLANS).unwrap();
        Box::new(Client {
            insert: client.prepare(INSERT).unwrap(),
            exchange: client.prepare(EXCHANGE).unwrap(),
            client,
            held: Vec::new(),
        })
    }

    /// It also vacuums, so that no run pays for the dead rows of the one before.
    fn done(&self) -> u64 {
        let mut client = self.0.client();
        client.batch_execute("VACUUM cards").unwrap();
        let query = "SELECT count(*) FROM cards WHERE state = 2";
        let count: i64 = client.query_one(query, &[]).unwrap().get(0);
        count as u64
    }
}

impl Caller for Client {
    fn create(&mut self, numbers: Range<u64>) {
        let titles: Vec<_> = numbers.map(title).collect();
        self.client.execute(&self.insert, &[&titles]).unwrap();
    }

    fn exchange(&mut self, count: usize) -> usize {
        let limit = count as i64;
        let rows = self.client.query(&self.exchange, &[&self.held, &limit]);
        self.held = rows.unwrap().iter().map(|row| row.get(0)).collect();
        self.held.len()
    }
}
