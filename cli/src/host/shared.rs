//! A board in PostgreSQL, which several processes may open. Each host either leads or follows for as long as it lasts.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use relevo_core::internal::{Folder, Options, Source, State};
use relevo_core::{Engine, Error, ErrorKind, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::Workspace;
use relevo_postgres::{Address, Database, Standing};
use relevo_runner::LeaseFile;

use super::{Host, Role};

const RENEW_EVERY: Duration = Duration::from_secs(1);

pub struct Shared {
    pub database: Arc<Database>,
    pub follows: bool,
    /// Keepers end this machine's attempts by it, before another leader could start them again.
    pub lease_file: PathBuf,
    /// The leader's URL, as last seen.
    pub leader: Mutex<Option<String>>,
}

pub fn database_address(workspace: &Workspace) -> Result<Option<Address>> {
    let Some(source) = workspace.settings.current().store.url.clone() else {
        return Ok(None);
    };
    let unreadable = |cause| Error::invalid(format!("`store.url` cannot be read: {cause}"));
    let url = workspace.secrets.value(&source).map_err(unreadable);
    url.and_then(|url| Address::parse(&url, &workspace.root))
        .map(Some)
        .map_err(|error| error.at(SETTINGS_FILE))
}

impl Shared {
    pub fn open(workspace: &Workspace, address: &Address, role: Role) -> Result<(Engine, Self)> {
        if Folder::holds_log(&workspace.store) {
            Folder::require_not_moving(&workspace.store)?;
            return Err(Error::unavailable(
                "the settings have a `store.url`, and the board is in this folder",
            )
            .with_hint(
                "remove `store.url`; or `relevo store move postgres` takes the board there",
            ));
        }
        workspace.make_own_folders()?;
        // First, so that a command does not disturb the lead while a server holds this folder.
        drop(Folder::lock(&workspace.store, true)?);
        let database = Arc::new(Database::open(address, !Engine::exists(&workspace.store))?);
        if !Engine::exists(&workspace.store) {
            super::note_copied(&workspace.store, 0)?;
        }
        let (follows, lease_file) = (!database.take_lead()?, workspace.store.join("lease"));
        if follows && role == Role::Run {
            return Err(Error::new(
                ErrorKind::Busy,
                "another machine leads the board",
            ));
        }
        if !follows {
            keep_leading(
                &database,
                (role != Role::Command).then(|| LeaseFile(lease_file.clone())),
            )?;
        }
        let options = Options {
            follows,
            serves_workers: true,
            ..Options::default()
        };
        let engine = Engine::open_on(
            &workspace.store,
            database.clone(),
            database.identity.secret,
            options,
        );
        let engine = engine.map_err(|error| match error.kind() {
            ErrorKind::Damaged if !error.message().contains("newer Relevo") => error.with_hint(format!(
                "the database may have gone back in time: fail over to a standby that has it all; to accept the loss, delete {}/head on every server",
                workspace.store.display()
            )),
            _ => error,
        })?;
        Ok((
            engine,
            Self {
                database,
                follows,
                lease_file,
                leader: Mutex::default(),
            },
        ))
    }
}

pub fn keep_leading(database: &Arc<Database>, keepers: Option<LeaseFile>) -> Result<()> {
    let renew = move |database: &Database| {
        let until = database.renew(None)?;
        keepers.iter().try_for_each(|file| {
            file.extend(until)
                .map_err(|error| Error::io("write", &file.0, error))
        })
    };
    renew(database)?;
    let database = Arc::downgrade(database);
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(RENEW_EVERY);
            let Some(database) = database.upgrade().filter(|database| database.leads()) else {
                return;
            };
            if let Err(error) = renew(&database) {
                tracing::debug!(%error, "cannot renew the lead");
            }
        }
    });
    Ok(())
}

impl Host {
    pub fn follows(&self) -> bool {
        self.shared.as_ref().is_some_and(|shared| shared.follows)
    }

    /// Whether it led, and another may by now.
    pub fn is_deposed(&self) -> bool {
        self.shared
            .as_ref()
            .is_some_and(|shared| !shared.follows && !shared.database.leads())
    }

    /// Whether the database has less than this host has seen in it.
    pub fn has_gone_back(&self) -> bool {
        match (self.engine.look(State::seq), &self.shared) {
            (Ok(seen), Some(shared)) => shared
                .database
                .standing()
                .is_ok_and(|standing| standing.seq < seen),
            (seen, _) => seen.is_err_and(|error| error.kind() == ErrorKind::Damaged),
        }
    }

    /// Takes in what the leader has written, so that whatever was acknowledged before this call can be read after it.
    pub fn catch_up(&self) -> Result<Option<Standing>> {
        let Some(shared) = &self.shared else {
            return Ok(None);
        };
        let standing = shared.database.standing()?;
        self.keys.take_shared(&standing.keys)?;
        if shared.follows && standing.seq != self.engine.look(State::seq)? {
            self.engine.follow()?;
        }
        *super::lock(&shared.leader) = standing.leader.clone().filter(|_| standing.is_led);
        Ok(Some(standing))
    }
}
