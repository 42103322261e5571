//! The log's frames, one to a row of `relevo_frames`.
//!
//! `relevo_head` holds the number of the last event. An append moves that number and inserts its
//! frames in one statement, so two servers can never both extend the same end of the log.

use relevo_core::internal::{EventLog, Frames, KeyedFrame};
use relevo_core::{Error, Head, Result, Seq};
use tokio_postgres::Row;
use uuid::Uuid;

use crate::database::Database;
use crate::durable::durably;
use crate::parameter::Parameter;

/// About how large a full frame is.
const FRAME_BYTES: usize = 16 << 10;

/// The frames go in only if this server still leads, and the log ends just before the first of
/// them. It returns a row if they do.
const APPEND: &str = concat!(
    "
    WITH moved AS (
        UPDATE relevo_head SET seq = $1
        WHERE epoch = $2 AND seq = ($3::bigint[])[1] - 1
        RETURNING 1),
    stored AS (
        INSERT INTO relevo_frames
        SELECT first, bytes FROM moved, unnest($3::bigint[], $4::bytea[]) AS new (first, bytes))
    SELECT ",
    durably!(),
    " FROM moved"
);

const FRAME_AT: &str =
    "SELECT first, bytes FROM relevo_frames WHERE first <= $1 ORDER BY first DESC LIMIT 1";

const FRAMES_FROM: &str =
    "SELECT first, bytes FROM relevo_frames WHERE first >= $1 ORDER BY first LIMIT $2";

impl EventLog for Database {
    fn board_id(&self) -> Uuid {
        self.identity.board
    }

    fn append(&self, frames: &[KeyedFrame], head: Head) -> Result<()> {
        let size = frames.iter().map(|(_, bytes)| bytes.len()).sum();
        let firsts = frames.iter().map(|(first, _)| *first as i64).collect();
        let contents = frames.iter().map(|(_, bytes)| bytes.clone()).collect();
        let parameters = vec![
            Parameter::number(head.seq()),
            self.own_epoch()?,
            Parameter::numbers(firsts),
            Parameter::byte_strings(contents),
        ];
        if self.writes.transfer(APPEND, parameters, size)?.is_empty() {
            return Err(Error::unavailable("another server has written to the log"));
        }
        Ok(())
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<KeyedFrame>> {
        let rows = self.reads.query(FRAME_AT, vec![Parameter::number(seq)])?;
        Ok(rows.first().map(frame_in))
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        let parameters = vec![Parameter::number(seq), Parameter::number(limit as u64)];
        let size = limit.saturating_mul(FRAME_BYTES);
        let rows = self.reads.transfer(FRAMES_FROM, parameters, size)?;
        Ok(rows.iter().map(frame_in).collect())
    }

    /// An append that timed out may still be under way. A renewal writes the same row, so it waits
    /// for that append, and for the standby to have everything before it.
    fn reopen(&self) -> Result<()> {
        if self.has_led() {
            self.renew(None)?;
        }
        Ok(())
    }

    fn check_in_place(&self) -> Result<()> {
        if self.has_led() {
            self.require_lead()?;
        }
        Ok(())
    }

    fn close(&self) {
        self.resign();
    }
}

fn frame_in(row: &Row) -> KeyedFrame {
    (row.get::<_, i64>("first") as Seq, row.get("bytes"))
}
