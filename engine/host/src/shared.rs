//! A board in PostgreSQL, which several servers may open.
//!
//! One leads and writes; the others follow, and read what it has written. A host keeps the part
//! that it opened with. To change it, the server closes the host and opens another.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use relevo_core::internal::{Folder, Options, Source, State};
use relevo_core::{Engine, Error, ErrorKind, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::Workspace;
use relevo_postgres::{Address, Database, Standing};
use relevo_protocol::holder::Role;
use relevo_runner::LeaseFile;

use crate::board::OpenBoard;
use crate::keys::Keys;
use crate::locking::lock;
use crate::services::copier::note_copied;

const RENEW_EVERY: Duration = Duration::from_secs(1);

/// This host's place among the servers of a shared board.
pub struct SharedBoard {
    database: Arc<Database>,
    board: Arc<OpenBoard>,
    keys: Arc<Keys>,
    /// The leader's URL, as last seen.
    leader: Mutex<Option<String>>,
}

/// A shared board that has just been opened.
pub(crate) struct Opened {
    pub board: OpenBoard,
    pub database: Arc<Database>,
    /// Set if this host will run attempts, whose keepers must end them when it loses the lead.
    pub lease_file: Option<PathBuf>,
}

/// Where the settings put the board, if that is in PostgreSQL.
pub fn database_address(workspace: &Workspace) -> Result<Option<Address>> {
    let Some(source) = &workspace.settings.current().store.url else {
        return Ok(None);
    };
    let url = workspace
        .secrets
        .value(source)
        .map_err(|cause| Error::invalid(format!("`store.url` cannot be read: {cause}")));
    let address = url.and_then(|url| Address::parse(&url, &workspace.root));
    address.map(Some).map_err(|error| error.at(SETTINGS_FILE))
}

/// Leads the board if nobody does, and otherwise follows.
pub(crate) fn open_shared(
    workspace: &Arc<Workspace>,
    address: &Address,
    role: Role,
) -> Result<Opened> {
    let store = &workspace.store;
    if Folder::holds_log(store) {
        Folder::require_not_moving(store)?;
        return Err(Error::unavailable(
            "the settings have a `store.url`, and the board is in this folder",
        )
        .with_hint("remove `store.url`; or `relevo store move postgres` takes the board there"));
    }
    workspace.make_own_folders()?;
    // First, so that a command does not disturb the lead while a server holds this folder.
    drop(Folder::lock(store, true)?);
    let is_new_folder = !Engine::exists(store);
    let database = Arc::new(Database::open(address, is_new_folder)?);
    if is_new_folder {
        note_copied(store, 0)?;
    }
    let follows = !database.take_lead()?;
    if follows && role == Role::Run {
        return Err(Error::new(
            ErrorKind::Busy,
            "another machine leads the board",
        ));
    }
    let lease_file = if role == Role::Command {
        None
    } else {
        Some(store.join("lease"))
    };
    if !follows {
        keep_leading(&database, lease_file.clone().map(LeaseFile))?;
    }
    let options = Options {
        follows,
        serves_workers: true,
        ..Options::default()
    };
    let engine = Engine::open_on(store, database.clone(), database.identity.secret, options)
        .map_err(|error| with_way_out(error, workspace))?;
    let mut board = OpenBoard::new(engine, workspace.clone(), database.clone(), role);
    board.follows = follows;
    Ok(Opened {
        board,
        database,
        lease_file,
    })
}

/// In a database, what looks like damage is most likely a failover that lost commits.
fn with_way_out(error: Error, workspace: &Workspace) -> Error {
    if error.kind() != ErrorKind::Damaged || error.is_of_newer_format() {
        return error;
    }
    error.with_hint(format!(
        "the database may have gone back in time: fail over to a standby that has it all; \
        to accept the loss, delete {}/head on every server",
        workspace.store.display()
    ))
}

/// Renews the lead, and with it the `keepers`' lease, for as long as the database is open.
///
/// This is no supervised service, because it must already run while the log is being read, and also
/// for a mere command. Its failure cannot pass unnoticed: the host is deposed, and says so.
pub fn keep_leading(database: &Arc<Database>, keepers: Option<LeaseFile>) -> Result<()> {
    renew_lead(database, keepers.as_ref())?;
    let database = Arc::downgrade(database);
    std::thread::spawn(move || renew_while_leading(&database, keepers.as_ref()));
    Ok(())
}

fn renew_while_leading(database: &Weak<Database>, keepers: Option<&LeaseFile>) {
    loop {
        std::thread::sleep(RENEW_EVERY);
        let Some(database) = database.upgrade().filter(|database| database.leads()) else {
            return;
        };
        if let Err(error) = renew_lead(&database, keepers) {
            tracing::warn!(%error, "cannot renew the lead; trying again");
        }
    }
}

fn renew_lead(database: &Database, keepers: Option<&LeaseFile>) -> Result<()> {
    let until = database.renew(None)?;
    if let Some(file) = keepers {
        file.extend(until)
            .map_err(|error| Error::io("write", &file.0, error))?;
    }
    Ok(())
}

impl SharedBoard {
    pub(crate) fn new(database: Arc<Database>, board: Arc<OpenBoard>, keys: Arc<Keys>) -> Self {
        Self {
            database,
            board,
            keys,
            leader: Mutex::default(),
        }
    }

    /// Tells the followers where to pass writes on to.
    pub fn announce_url(&self, url: &str) -> Result<()> {
        self.database.renew(Some(url))?;
        Ok(())
    }

    /// The URL of the server that leads, as of the last [`Self::catch_up`].
    pub fn leader(&self) -> Option<String> {
        lock(&self.leader).clone()
    }

    /// Whether this host led, and another may by now.
    pub fn is_deposed(&self) -> bool {
        !self.board.follows && !self.database.leads()
    }

    /// Takes in what the leader has written, so that whatever was acknowledged before this call can
    /// be read after it.
    pub fn catch_up(&self) -> Result<Standing> {
        let standing = self.database.standing()?;
        self.keys.take_shared(&standing.keys)?;
        if self.board.follows && standing.seq != self.board.engine.look(State::seq)? {
            self.board.engine.follow()?;
        }
        *lock(&self.leader) = if standing.is_led {
            standing.leader.clone()
        } else {
            None
        };
        Ok(standing)
    }

    /// Whether this host can go on in its part. If not, the server must join the board anew, which
    /// is also what reports an error that was met here.
    pub fn can_go_on(&self) -> bool {
        if self.board.follows {
            return self.catch_up().is_ok_and(|standing| standing.is_led);
        }
        let still_leads = !self.is_deposed() && !self.has_gone_back();
        if !still_leads {
            tracing::warn!("this server no longer leads the board");
        }
        still_leads
    }

    /// Whether the database has less than this host has seen in it.
    fn has_gone_back(&self) -> bool {
        match self.board.engine.look(State::seq) {
            Ok(seen) => self
                .database
                .standing()
                .is_ok_and(|standing| standing.seq < seen),
            Err(error) => error.kind() == ErrorKind::Damaged,
        }
    }
}
