//! Which server may write.
//!
//! Taking the lead raises the board's epoch. Every write names the epoch of its server, so the
//! writes of an earlier leader do nothing. The lead is a lease that runs by the database's clock
//! alone. A leader also counts it on its own clock, from before it asked, and so always stops
//! believing that it leads before another server can take over.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use relevo_core::internal::awake_ms;
use relevo_core::{Error, Result, Seq, Span};

use crate::database::Database;
use crate::durable::durably;
use crate::parameter::Parameter;

/// How long a server leads after it has taken or renewed the lead.
pub const LEASE: Span = Span::from_secs(10);
const ASK_EVERY: Duration = Duration::from_millis(100);

const TAKE_LEAD: &str = concat!(
    "
    UPDATE relevo_head
    SET epoch = epoch + 1, lease = clock_timestamp() + $1 * interval '1 ms', leader = NULL
    WHERE lease < clock_timestamp() AND NOT closed
    RETURNING epoch, ",
    durably!()
);

const RENEW: &str = concat!(
    "
    UPDATE relevo_head
    SET lease = clock_timestamp() + $2 * interval '1 ms', leader = coalesce($3, leader)
    WHERE epoch = $1
    RETURNING ",
    durably!()
);

const RESIGN: &str = concat!(
    "
    UPDATE relevo_head SET lease = '-infinity', epoch = epoch + 1 WHERE epoch = $1 RETURNING ",
    durably!()
);

const SET_CLOSED: &str = concat!(
    "UPDATE relevo_head SET closed = $2 WHERE epoch = $1 RETURNING ",
    durably!()
);

const SHARE_KEYS: &str = concat!(
    "
    INSERT INTO relevo_keys SELECT $2, $3 FROM relevo_head WHERE epoch = $1 FOR SHARE
    ON CONFLICT (name) DO UPDATE SET content = $3
    RETURNING ",
    durably!()
);

/// Returns a row for each file of keys, or one row with no name if there are none.
const READ_STANDING: &str = "
    SELECT seq, lease >= clock_timestamp() AS is_led, leader, name, content
    FROM relevo_head LEFT JOIN relevo_keys ON true";

/// What a follower needs to know.
pub struct Standing {
    /// The log's last event.
    pub seq: Seq,
    /// Whether some server holds a lease that has not run out.
    pub is_led: bool,
    /// Where the leader listens, if it does.
    pub leader: Option<String>,
    /// The files that hold the API's tokens, by name.
    pub keys: BTreeMap<String, String>,
}

impl Database {
    /// Takes the lead if it is free, and returns whether it was.
    pub fn take_lead(&self) -> Result<bool> {
        let until = awake_ms() + LEASE.millis();
        let term = Parameter::number(LEASE.millis());
        let Some(row) = self.writes.query(TAKE_LEAD, vec![term])?.pop() else {
            return Ok(false);
        };
        self.epoch.store(row.get::<_, i64>("epoch") as u64, Relaxed);
        self.leads_until.store(until, Relaxed);
        Ok(true)
    }

    /// Like `take_lead`, but it waits out the lease of a leader that was killed. A leader that
    /// lives renews its lease meanwhile, and keeps the lead.
    pub fn take_lead_once_free(&self) -> Result<bool> {
        let deadline = awake_ms() + LEASE.millis();
        loop {
            let is_last_try = awake_ms() > deadline;
            if self.take_lead()? {
                return Ok(true);
            }
            if is_last_try {
                return Ok(false);
            }
            std::thread::sleep(ASK_EVERY);
        }
    }

    /// Renews the lease, and tells followers that this server listens at `url`, if one is given.
    ///
    /// Returns until when it leads, in awake time. Once that has passed, it never leads again under
    /// this epoch.
    pub fn renew(&self, url: Option<&str>) -> Result<u64> {
        let until = awake_ms() + LEASE.millis();
        let term = Parameter::number(LEASE.millis());
        self.as_leader(RENEW, vec![term, Parameter::text_or_null(url)])?;
        // The old lease may have run out while the database was being asked.
        let extend = |old: u64| (awake_ms() < old).then_some(old.max(until));
        match self.leads_until.fetch_update(Relaxed, Relaxed, extend) {
            Ok(_) => Ok(until),
            Err(_) => Err(deposed()),
        }
    }

    /// Whether this server is sure that it leads. It does not ask the database.
    pub fn leads(&self) -> bool {
        awake_ms() < self.leads_until.load(Relaxed)
    }

    /// Gives up the lead, so that the next server can take over at once.
    pub fn resign(&self) {
        // This fails if the server does not lead, or cannot reach the database. Any lease that it
        // has then runs out by itself.
        let _ = self.as_leader(RESIGN, vec![]);
        self.leads_until.store(0, Relaxed);
    }

    /// Reads who leads, and how far the log goes.
    pub fn standing(&self) -> Result<Standing> {
        let rows = self.reads.query(READ_STANDING, vec![])?;
        let Some(board) = rows.first() else {
            return Err(Error::damaged("the database has lost its board"));
        };
        let mut keys = BTreeMap::new();
        for row in &rows {
            if let Some(name) = row.get("name") {
                keys.insert(name, row.get("content"));
            }
        }
        Ok(Standing {
            seq: board.get::<_, i64>("seq") as Seq,
            is_led: board.get("is_led"),
            leader: board.get("leader"),
            keys,
        })
    }

    /// Stores a file of the API's tokens for the other servers. Only the leader can.
    pub fn share_keys(&self, name: &str, content: &str) -> Result<()> {
        let parameters = vec![Parameter::text(name), Parameter::text(content)];
        self.as_leader(SHARE_KEYS, parameters)
    }

    /// Closes the board to all servers, or opens it, at the end of a move. Only the leader can.
    pub fn set_closed(&self, closed: bool) -> Result<()> {
        self.as_leader(SET_CLOSED, vec![Parameter::boolean(closed)])
    }

    /// Whether this server has ever taken the lead. If not, it is a follower.
    pub(crate) fn has_led(&self) -> bool {
        self.epoch.load(Relaxed) != 0
    }

    pub(crate) fn require_lead(&self) -> Result<()> {
        if self.leads() { Ok(()) } else { Err(deposed()) }
    }

    /// The epoch that a write must name. It fails unless this server leads.
    pub(crate) fn own_epoch(&self) -> Result<Parameter> {
        self.require_lead()?;
        Ok(Parameter::number(self.epoch.load(Relaxed)))
    }

    /// Runs a statement that takes the epoch as `$1`, and returns a row if that is still current.
    fn as_leader(&self, sql: &'static str, mut parameters: Vec<Parameter>) -> Result<()> {
        parameters.insert(0, self.own_epoch()?);
        if self.writes.query(sql, parameters)?.is_empty() {
            self.leads_until.store(0, Relaxed);
            return Err(deposed());
        }
        Ok(())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.resign();
    }
}

fn deposed() -> Error {
    Error::unavailable("this server does not lead the board")
        .with_hint("try again, here or at another server")
}
