//! Opens a board, and wires the engine's parts together.

use std::sync::Arc;

use relevo_core::internal::{BlobStore, Blobs, Options};
use relevo_core::{Engine, Error, Result};
use relevo_definitions::workspace::Workspace;
use relevo_postgres::Database;
use relevo_protocol::holder::Role;
use relevo_runner::Keepers;

use crate::attempt::{Attempts, Machine};
use crate::board::OpenBoard;
use crate::definitions_audit::DefinitionsAudit;
use crate::keys::{Keys, Tickets};
use crate::memory::MemoryWriter;
use crate::notify::Notifier;
use crate::readable::Readable;
use crate::remote::{Assigner, Roster};
use crate::services::collector::Collector;
use crate::services::copier::Copier;
use crate::services::inbox::Inbox;
use crate::services::mirror::Mirror;
use crate::services::prober::Prober;
use crate::shared::{SharedBoard, database_address, open_shared};
use crate::supervisor::Faults;
use crate::threads::SystemThreads;
use crate::undo;

/// The process that holds a board's store: a server, a `run`, or for a moment any other command.
///
/// It is only a set of handles. An edge passes each operation the ones that it needs.
pub struct Host {
    pub board: Arc<OpenBoard>,
    pub attempts: Arc<Attempts>,
    pub memory: Arc<MemoryWriter>,
    pub audit: Arc<DefinitionsAudit>,
    pub readable: Readable,
    pub notifier: Arc<Notifier>,
    pub keys: Arc<Keys>,
    pub tickets: Tickets,
    pub roster: Arc<Roster>,
    pub assigner: Arc<Assigner>,
    pub faults: Arc<Faults>,
    pub prober: Prober,
    pub mirror: Mirror,
    pub inbox: Inbox,
    pub collector: Collector,
    /// Set if the board is in PostgreSQL.
    pub shared: Option<SharedBoard>,
}

impl Host {
    /// Takes the store. It fails as `Busy` at once if another process holds that.
    pub fn open(workspace: &Arc<Workspace>, role: Role) -> Result<Self> {
        workspace.require_in_place()?;
        workspace.require_own_board()?;
        let program = std::env::current_exe()
            .map_err(|error| Error::unavailable(format!("cannot find this program: {error}")))?;
        let mut machine = Machine {
            processes: Arc::new(Keepers::new(program.clone())),
            threads: Arc::new(SystemThreads),
            program,
            lease_file: None,
        };
        let host = match database_address(workspace)? {
            Some(address) => {
                let opened = open_shared(workspace, &address, role)?;
                machine.lease_file = opened.lease_file;
                Self::assemble(opened.board, machine, Some(opened.database))
            }
            None => Self::assemble(open_own(workspace, role)?, machine, None),
        };
        if let Err(error) = host.settle_in() {
            host.close();
            return Err(error);
        }
        Ok(host)
    }

    /// Wires the parts around a board that is open. `database` is that of a shared board.
    pub fn assemble(board: OpenBoard, machine: Machine, database: Option<Arc<Database>>) -> Self {
        let board = Arc::new(board);
        board.pass_on_limits();
        let memory = Arc::new(MemoryWriter::new(board.clone()));
        let notifier = Arc::new(Notifier::new(board.engine.clone(), board.workspace.clone()));
        let audit = Arc::new(DefinitionsAudit::new(board.clone()));
        let attempts = Arc::new(Attempts::new(
            board.clone(),
            machine,
            memory.clone(),
            notifier.clone(),
            audit.clone(),
        ));
        let keys = Arc::new(Keys::of(&board.workspace, database.clone()));
        Self {
            audit,
            readable: Readable::default(),
            tickets: Tickets::default(),
            roster: Arc::new(Roster::new(board.clone())),
            assigner: Arc::new(Assigner::new(attempts.clone())),
            faults: Arc::default(),
            prober: Prober::new(attempts.clone()),
            mirror: Mirror::new(board.clone()),
            inbox: Inbox::new(board.clone()),
            collector: Collector::new(board.clone()),
            shared: database
                .map(|database| SharedBoard::new(database, board.clone(), keys.clone())),
            board,
            attempts,
            memory,
            notifier,
            keys,
        }
    }

    /// Whether it led a shared board, which another server may lead by now.
    pub fn is_deposed(&self) -> bool {
        self.shared.as_ref().is_some_and(SharedBoard::is_deposed)
    }

    /// Lets go of the store. Attempts that are running go on under their keepers.
    pub fn close(&self) {
        self.board.begin_closing();
        self.board.engine.close();
        self.attempts.machine.processes.dismiss_idle();
    }

    fn settle_in(&self) -> Result<()> {
        let workspace = &self.board.workspace;
        // Neither of these may keep a board on a full disk from being read.
        if let Err(error) = workspace.save_settings() {
            tracing::warn!(%error, "cannot keep a copy of the settings");
        }
        workspace.take_ownership()?;
        if let Err(error) = workspace.protect_from_git() {
            tracing::warn!(%error, "the board is not safe from `git clean`");
        }
        // After a crash or a loss of power, no keeper is left to do it.
        if self.board.role != Role::Command
            && let Err(error) = relevo_walls::sweep_stand_ins(&workspace.root, &workspace.store)
        {
            tracing::warn!(%error, "cannot remove what stood in for protected files");
        }
        // If this fails, a server's own pass tries again and raises an alert.
        if !self.board.follows
            && let Err(error) = undo::resume(&self.board)
        {
            tracing::warn!(%error, "an undo was cut short, and cannot be finished yet");
        }
        let Some(shared) = &self.shared else {
            return Ok(());
        };
        shared.catch_up()?;
        // One file must not keep a server from taking over. A card that needs it then says so.
        if self.board.role != Role::Command
            && let Some(error) = Copier(self.board.clone()).copy_new_files()?
        {
            tracing::warn!(%error, "this workspace lacks an output of another server");
        }
        Ok(())
    }
}

fn open_own(workspace: &Arc<Workspace>, role: Role) -> Result<OpenBoard> {
    let store = &workspace.store;
    let create = !Engine::exists(store);
    // It is looked for twice, since another command may be creating it at this moment.
    if create
        && let Err(error) = workspace.prepare_store()
        && !Engine::exists(store)
    {
        return Err(error);
    }
    let engine = Engine::open_with(
        store,
        Options {
            create,
            serves_workers: role == Role::Serve,
            follows: false,
        },
    )?;
    let blobs: Arc<dyn BlobStore> = Arc::new(Blobs::in_store(store));
    Ok(OpenBoard::new(engine, workspace.clone(), blobs, role))
}
