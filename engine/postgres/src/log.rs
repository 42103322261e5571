//! The board's row and its frames.

use std::sync::atomic::{AtomicU64, Ordering};

use relevo_core::internal::{EventLog, Frames};
use relevo_core::{Error, ErrorKind, Head, Result, Seq};
use tokio_postgres::Row;
use tokio_postgres::types::Type;
use uuid::Uuid;

use crate::Address;
use crate::session::{Session, Value, bytes, number};

const FORMAT: u64 = 1;
/// The frames go in only if this server still leads, and the log ends where it thinks.
const APPEND: &str = "
    WITH moved AS (UPDATE relevo_head SET seq = $1 WHERE epoch = $2 AND seq = ($3::bigint[])[1] - 1 RETURNING 1),
    stored AS (INSERT INTO relevo_frames SELECT first, bytes FROM moved, unnest($3::bigint[], $4::bytea[]) AS new (first, bytes))
    SELECT FROM moved";

#[derive(Clone, Copy)]
pub struct Identity {
    pub board: Uuid,
    /// The key of attempts' tokens, which every server must accept.
    pub secret: [u8; 32],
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

pub struct Database {
    pub identity: Identity,
    /// 0 unless it has taken the lead.
    pub(crate) epoch: AtomicU64,
    /// Until when, in awake time, nobody else can have taken it.
    pub(crate) leads_until: AtomicU64,
    /// Each has a connection, so that a long read or a large file delays no commit.
    pub(crate) writes: Session,
    pub(crate) reads: Session,
    pub(crate) files: Session,
}

impl Identity {
    pub fn random() -> Self {
        let entropy = [(); 3].map(|()| Uuid::new_v4().into_bytes());
        Self {
            board: Uuid::new_v4(),
            secret: blake3::hash(entropy.as_flattened()).into(),
        }
    }

    fn values(self) -> Vec<Value> {
        vec![
            number(FORMAT),
            bytes(self.board.as_bytes()),
            bytes(&self.secret),
        ]
    }
}

fn read_identity(session: &Session) -> Result<Option<(Identity, bool)>> {
    if session
        .query(
            "SELECT WHERE to_regclass('relevo_head') IS NOT NULL",
            vec![],
        )?
        .is_empty()
    {
        return Ok(None);
    }
    let Some(row) = session
        .query(
            "SELECT format, board, secret, closed FROM relevo_head",
            vec![],
        )?
        .pop()
    else {
        return Ok(None);
    };
    match (
        row.get::<_, i64>(0) as u64,
        Uuid::from_slice(row.get(1)),
        row.get::<_, &[u8]>(2).try_into(),
    ) {
        (FORMAT, Ok(board), Ok(secret)) => Ok(Some((Identity { board, secret }, row.get(3)))),
        (FORMAT, ..) => Err(Error::damaged(
            "the database's row about the board makes no sense",
        )),
        (format, ..) => Err(Error::new(
            ErrorKind::Damaged,
            format!("the database holds format {format}, written by a newer Relevo"),
        )
        .of_newer_format()
        .with_hint("upgrade Relevo; the store was left as found")),
    }
}

impl Database {
    /// Looks for this board, and changes nothing.
    pub fn holding(address: &Address, board: Uuid) -> Result<Holding> {
        Ok(match read_identity(&Session::to(address))? {
            Some((identity, true)) if identity.board == board => Holding::Closed,
            Some((identity, false)) if identity.board == board => Holding::Open,
            _ => Holding::Absent,
        })
    }

    /// With `create`, an empty database gets a new board.
    pub fn open(address: &Address, create: bool) -> Result<Self> {
        let writes = Session::to(address);
        let mut found = read_identity(&writes)?;
        if found.is_none() && create {
            writes.script(include_str!("schema.sql"))?;
            let insert = "INSERT INTO relevo_head (format, board, secret, closed) VALUES ($1, $2, $3, false) ON CONFLICT DO NOTHING";
            found = writes
                .query(insert, Identity::random().values())
                .and_then(|_| read_identity(&writes))?;
        }
        match found {
            Some((identity, false)) => Ok(Self::new(address, writes, identity)),
            Some((_, true)) => {
                Err(Error::unavailable("the board has been moved out of this database, or not yet into it")
                    .with_hint("where it was moved out, remove `store.url`; or finish `relevo store move postgres`"))
            }
            None => Err(Error::new(ErrorKind::Damaged, "the database holds no board, and this folder has had one")
                .with_hint("check `store.url`; to start an empty board instead, delete .relevo")),
        }
    }

    /// Empty, led by the caller, and closed to others until `set_closed` says otherwise. It replaces only a board
    /// without events, or a closed copy of the same one.
    pub fn to_move_into(address: &Address, identity: Identity) -> Result<Self> {
        let database = Self::new(address, Session::to(address), identity);
        read_identity(&database.writes)?;
        database.writes.script(include_str!("schema.sql"))?;
        let take = "
            WITH taken AS (
                INSERT INTO relevo_head AS old (format, board, secret, closed, epoch) VALUES ($1, $2, $3, true, 1)
                ON CONFLICT (only_row) DO UPDATE SET board = $2, secret = $3, closed = true, seq = 0, epoch = old.epoch + 1
                WHERE old.seq = 0 OR (old.closed AND old.board = $2) RETURNING epoch),
            emptied AS (DELETE FROM relevo_frames WHERE EXISTS (SELECT FROM taken))
            SELECT epoch FROM taken";
        let taken = database
            .writes
            .transfer(take, identity.values(), 600 << 20)?
            .pop()
            .ok_or_else(|| {
                Error::refused("the database holds a board already")
                    .with_hint("name another database in `store.url`")
            })?;
        database
            .epoch
            .store(taken.get::<_, i64>(0) as u64, Ordering::Relaxed);
        database.leads_until.store(u64::MAX, Ordering::Relaxed);
        Ok(database)
    }

    pub fn set_closed(&self, closed: bool) -> Result<()> {
        self.as_leader(
            "UPDATE relevo_head SET closed = $2 WHERE epoch = $1 RETURNING 1",
            vec![(Box::new(closed), Type::BOOL)],
        )
    }

    fn new(address: &Address, writes: Session, identity: Identity) -> Self {
        let (epoch, leads_until) = Default::default();
        Self {
            identity,
            epoch,
            leads_until,
            writes,
            reads: Session::to(address),
            files: Session::to(address),
        }
    }
}

fn frame(row: Row) -> (Seq, Vec<u8>) {
    (row.get::<_, i64>(0) as Seq, row.get(1))
}

impl EventLog for Database {
    fn board_id(&self) -> Uuid {
        self.identity.board
    }

    fn append(&self, frames: &[(Seq, Vec<u8>)], head: Head) -> Result<()> {
        let size = frames.iter().map(|(_, bytes)| bytes.len()).sum();
        let (firsts, contents): (Vec<_>, Vec<_>) = frames
            .iter()
            .map(|(first, bytes)| (*first as i64, bytes.clone()))
            .unzip();
        let mut values = vec![number(head.seq()), self.own_epoch()?];
        values.extend::<[Value; 2]>([
            (Box::new(firsts), Type::INT8_ARRAY),
            (Box::new(contents), Type::BYTEA_ARRAY),
        ]);
        let moved = self.writes.transfer(APPEND, values, size)?;
        if moved.is_empty() {
            Err(Error::unavailable("another server has written to the log"))
        } else {
            Ok(())
        }
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        let last =
            "SELECT first, bytes FROM relevo_frames WHERE first <= $1 ORDER BY first DESC LIMIT 1";
        Ok(self.reads.query(last, vec![number(seq)])?.pop().map(frame))
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        let next =
            "SELECT first, bytes FROM relevo_frames WHERE first >= $1 ORDER BY first LIMIT $2";
        Ok(self
            .reads
            .transfer(next, vec![number(seq), number(limit as u64)], limit << 14)?
            .into_iter()
            .map(frame)
            .collect())
    }

    /// A leader's write waits for an append that is still under way, and for the standby to have all before it.
    fn reopen(&self) -> Result<()> {
        if self.epoch.load(Ordering::Relaxed) == 0 {
            Ok(())
        } else {
            self.renew(None).map(drop)
        }
    }

    fn check_in_place(&self) -> Result<()> {
        if self.epoch.load(Ordering::Relaxed) == 0 || self.leads() {
            Ok(())
        } else {
            Err(crate::lead::deposed())
        }
    }

    fn close(&self) {
        self.resign();
    }
}
