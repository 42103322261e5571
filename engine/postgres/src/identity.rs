//! Which board a database holds, as the one row of `relevo_head` says.

use relevo_core::{Error, ErrorKind, Result};
use uuid::Uuid;

use crate::parameter::Parameter;
use crate::session::Session;

const FORMAT: u64 = 1;

const FIND_TABLE: &str = "SELECT WHERE to_regclass('relevo_head') IS NOT NULL";
const READ_BOARD: &str = "SELECT format, board, secret, closed FROM relevo_head";

/// What stays the same when a board moves between a folder and a database.
#[derive(Clone, Copy)]
pub struct Identity {
    /// The board's id.
    pub board: Uuid,
    /// The key of attempts' tokens, which every server must accept.
    pub secret: [u8; 32],
}

impl Identity {
    /// The identity of a new board.
    pub fn random() -> Self {
        // Three random uuids hold more random bits than the secret has.
        let entropy = [(); 3].map(|()| Uuid::new_v4().into_bytes());
        Self {
            board: Uuid::new_v4(),
            secret: blake3::hash(entropy.as_flattened()).into(),
        }
    }

    /// The format as `$1`, the board's id as `$2`, and the secret as `$3`.
    pub(crate) fn parameters(self) -> Vec<Parameter> {
        vec![
            Parameter::number(FORMAT),
            Parameter::bytes(self.board.as_bytes()),
            Parameter::bytes(&self.secret),
        ]
    }
}

/// The board that a database holds.
pub struct StoredBoard {
    pub identity: Identity,
    /// Set while the board is being moved in, and once it has been moved out.
    pub is_closed: bool,
}

impl StoredBoard {
    /// Returns `None` for a database without a board, and refuses one of another format.
    pub fn read(session: &Session) -> Result<Option<Self>> {
        if session.query(FIND_TABLE, vec![])?.is_empty() {
            return Ok(None);
        }
        let Some(row) = session.query(READ_BOARD, vec![])?.pop() else {
            return Ok(None);
        };
        let format = row.get::<_, i64>("format") as u64;
        if format != FORMAT {
            return Err(newer_format(format));
        }
        let senseless = || Error::damaged("the database's row about the board makes no sense");
        let secret: &[u8] = row.get("secret");
        let identity = Identity {
            board: Uuid::from_slice(row.get("board")).map_err(|_| senseless())?,
            secret: secret.try_into().map_err(|_| senseless())?,
        };
        Ok(Some(Self {
            identity,
            is_closed: row.get("closed"),
        }))
    }
}

fn newer_format(format: u64) -> Error {
    let message = format!("the database holds format {format}, written by a newer Relevo");
    Error::new(ErrorKind::Damaged, message)
        .of_newer_format()
        .with_hint("upgrade Relevo; the store was left as found")
}
