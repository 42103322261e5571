//! Who may write. Taking the lead raises the epoch, and every write names the epoch, so an earlier leader's do nothing.
//! The lease runs by the database's clock alone.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use relevo_core::internal::awake_ms;
use relevo_core::{Error, Result, Seq, Span};

use crate::Database;
use crate::session::{Value, number, text};

pub const LEASE: Span = Span::from_secs(10);
const ASK_EVERY: Duration = Duration::from_millis(100);

/// What a follower needs to know.
pub struct Standing {
    pub seq: Seq,
    pub is_led: bool,
    /// Where the leader listens, if it does.
    pub leader: Option<String>,
    /// The files that hold the API's tokens, by name.
    pub keys: BTreeMap<String, String>,
}

pub(crate) fn deposed() -> Error {
    Error::unavailable("this server does not lead the board")
        .with_hint("try again, here or at another server")
}

impl Database {
    /// Returns whether it was free.
    pub fn take_lead(&self) -> Result<bool> {
        let take =
            "UPDATE relevo_head SET epoch = epoch + 1, lease = clock_timestamp() + $1 * interval '1 ms', leader = NULL
            WHERE lease < clock_timestamp() AND NOT closed RETURNING epoch";
        let asked = awake_ms();
        let Some(row) = self.writes.query(take, vec![number(LEASE.millis())])?.pop() else {
            return Ok(false);
        };
        self.epoch.store(row.get::<_, i64>(0) as u64, Relaxed);
        self.leads_until.store(asked + LEASE.millis(), Relaxed);
        Ok(true)
    }

    /// The same, but it waits out the lease of a leader that was killed. One that lives renews it meanwhile.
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

    /// Returns until when it leads, in awake time. Once that has passed it never leads again under this epoch.
    pub fn renew(&self, url: Option<&str>) -> Result<u64> {
        let renew =
            "UPDATE relevo_head SET lease = clock_timestamp() + $2 * interval '1 ms', leader = coalesce($3, leader)
            WHERE epoch = $1 RETURNING 1";
        let until = awake_ms() + LEASE.millis();
        self.as_leader(renew, vec![number(LEASE.millis()), text(url)])?;
        let extended = self.leads_until.fetch_update(Relaxed, Relaxed, |old| {
            (awake_ms() < old).then_some(old.max(until))
        });
        extended.map(|_| until).map_err(|_| deposed())
    }

    pub fn leads(&self) -> bool {
        awake_ms() < self.leads_until.load(Relaxed)
    }

    /// Lets the next take over at once.
    pub fn resign(&self) {
        let _ = self.as_leader(
            "UPDATE relevo_head SET lease = '-infinity', epoch = epoch + 1 WHERE epoch = $1 RETURNING 1",
            vec![],
        );
        self.leads_until.store(0, Relaxed);
    }

    pub fn standing(&self) -> Result<Standing> {
        let look = "SELECT seq, lease >= clock_timestamp(), leader, name, content FROM relevo_head LEFT JOIN relevo_keys ON true";
        let rows = self.reads.query(look, vec![])?;
        let row = rows
            .first()
            .ok_or_else(|| Error::damaged("the database has lost its board"))?;
        let keys = rows
            .iter()
            .filter_map(|row| row.get::<_, Option<_>>(3).zip(row.get(4)))
            .collect();
        Ok(Standing {
            seq: row.get::<_, i64>(0) as Seq,
            is_led: row.get(1),
            leader: row.get(2),
            keys,
        })
    }

    pub fn share_keys(&self, name: &str, content: &str) -> Result<()> {
        let put =
            "INSERT INTO relevo_keys SELECT $2, $3 FROM relevo_head WHERE epoch = $1 FOR SHARE
            ON CONFLICT (name) DO UPDATE SET content = $3 RETURNING 1";
        self.as_leader(put, vec![text(Some(name)), text(Some(content))])
    }

    pub(crate) fn own_epoch(&self) -> Result<Value> {
        self.leads()
            .then(|| number(self.epoch.load(Relaxed)))
            .ok_or_else(deposed)
    }

    /// The statement gets the epoch as `$1`, and must return a row if that is still current.
    pub(crate) fn as_leader(&self, statement: &'static str, mut values: Vec<Value>) -> Result<()> {
        values.insert(0, self.own_epoch()?);
        if self.writes.query(statement, values)?.is_empty() {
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
