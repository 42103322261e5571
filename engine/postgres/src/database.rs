//! Opening the board in a database, or preparing a database to take one in.

use std::sync::atomic::{AtomicU64, Ordering};

use relevo_core::{Error, ErrorKind, Result};
use uuid::Uuid;

use crate::address::Address;
use crate::durable::durably;
use crate::identity::{Identity, StoredBoard};
use crate::session::Session;

const SCHEMA: &str = concat!("SELECT ", durably!(), ";", include_str!("schema.sql"));

/// Of two servers that create a board at once, the second does nothing.
const CREATE_BOARD: &str = concat!(
    "
    INSERT INTO relevo_head (format, board, secret, closed) VALUES ($1, $2, $3, false)
    ON CONFLICT DO NOTHING
    RETURNING ",
    durably!()
);

/// Returns the new epoch, or no row if the database holds a board that must be kept.
const EMPTY_FOR_MOVE: &str = concat!(
    "
    WITH taken AS (
        INSERT INTO relevo_head AS old (format, board, secret, closed, epoch)
        VALUES ($1, $2, $3, true, 1)
        ON CONFLICT (only_row) DO UPDATE
        SET board = $2, secret = $3, closed = true, seq = 0, epoch = old.epoch + 1
        WHERE old.seq = 0 OR (old.closed AND old.board = $2)
        RETURNING epoch),
    emptied AS (DELETE FROM relevo_frames WHERE EXISTS (SELECT FROM taken))
    SELECT epoch, ",
    durably!(),
    " FROM taken"
);

/// Deleting an old copy of a log may take as long as sending this many bytes: ten minutes.
const OLD_COPY_BYTES: usize = 600 << 20;

/// A board in PostgreSQL. It can always be read, and can be written while it leads. Dropping it
/// gives up the lead.
pub struct Database {
    /// Which board this is.
    pub identity: Identity,
    /// The epoch under which it took the lead, or 0 if it never did.
    pub(crate) epoch: AtomicU64,
    /// Until when, in awake time, nobody else can have taken the lead.
    pub(crate) leads_until: AtomicU64,
    // Each of these has its own connection, so that a long read or a large file delays no commit.
    pub(crate) writes: Session,
    pub(crate) reads: Session,
    pub(crate) files: Session,
}

/// What a database has of one board.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holding {
    /// It is empty, or has another board.
    Absent,
    /// The board has been moved out of it, or not yet wholly into it.
    Closed,
    /// Servers can work the board there.
    Open,
}

impl Database {
    /// Looks for this board, and changes nothing.
    pub fn holding(address: &Address, board: Uuid) -> Result<Holding> {
        let Some(stored) = StoredBoard::read(&Session::to(address))? else {
            return Ok(Holding::Absent);
        };
        if stored.identity.board != board {
            Ok(Holding::Absent)
        } else if stored.is_closed {
            Ok(Holding::Closed)
        } else {
            Ok(Holding::Open)
        }
    }

    /// Opens the board, without taking the lead. With `create`, an empty database gets a new board.
    pub fn open(address: &Address, create: bool) -> Result<Self> {
        let writes = Session::to(address);
        let mut stored = StoredBoard::read(&writes)?;
        if stored.is_none() && create {
            writes.script(SCHEMA)?;
            writes.query(CREATE_BOARD, Identity::random().parameters())?;
            // Another server may have been first, and then its board is the one.
            stored = StoredBoard::read(&writes)?;
        }
        let stored = stored.ok_or_else(no_board)?;
        if stored.is_closed {
            return Err(closed_board());
        }
        Ok(Self::new(address, writes, stored.identity))
    }

    /// Makes an empty board that the caller leads, and that is closed to others until `set_closed`
    /// opens it. It replaces only a board without events, or a closed copy of the same one.
    pub fn to_move_into(address: &Address, identity: Identity) -> Result<Self> {
        let database = Self::new(address, Session::to(address), identity);
        let writes = &database.writes;
        // This refuses a database of a newer format before anything is written to it.
        StoredBoard::read(writes)?;
        writes.script(SCHEMA)?;
        let mut taken = writes.transfer(EMPTY_FOR_MOVE, identity.parameters(), OLD_COPY_BYTES)?;
        let Some(row) = taken.pop() else {
            return Err(Error::refused("the database holds a board already")
                .with_hint("name another database in `store.url`"));
        };
        let epoch = row.get::<_, i64>("epoch") as u64;
        database.epoch.store(epoch, Ordering::Relaxed);
        // No server can take the lead of a closed board, so this one needs no lease.
        database.leads_until.store(u64::MAX, Ordering::Relaxed);
        Ok(database)
    }

    fn new(address: &Address, writes: Session, identity: Identity) -> Self {
        Self {
            identity,
            epoch: AtomicU64::new(0),
            leads_until: AtomicU64::new(0),
            writes,
            reads: Session::to(address),
            files: Session::to(address),
        }
    }
}

fn no_board() -> Error {
    let message = "the database holds no board, and this folder has had one";
    let hint = "check `store.url`; to start an empty board instead, delete .relevo";
    Error::new(ErrorKind::Damaged, message).with_hint(hint)
}

fn closed_board() -> Error {
    let message = "the board has been moved out of this database, or not yet into it";
    let hint = "where it was moved out, remove `store.url`; or finish `relevo store move postgres`";
    Error::unavailable(message).with_hint(hint)
}
