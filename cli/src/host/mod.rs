//! The process that holds the store: a server, a `run`, or for a moment any other command.

mod admission;
mod agents;
mod attempt;
mod collect;
mod copies;
mod dispatcher;
mod expand;
pub mod heap;
mod inbox;
mod keys;
mod memory;
mod mirror;
mod notify_card;
mod outside;
mod preflight;
mod probes;
mod redirect;
mod rehearsal;
mod remote;
mod resident;
mod shared;
mod slots;
mod tasks;
mod triggers;
mod vitals;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use self::vitals::Vitals;
use relevo_core::internal::{Attempt, BlobStore, Blobs, Executor, Options, Source};
use relevo_core::{Actor, CardState, Code, Engine, Error, Reason, Result, Time};
use relevo_definitions::workspace::Workspace;
use relevo_runner::{AttemptFolder, Keepers, Redactor};
use relevo_service::notify::Notifier;
use serde::{Deserialize, Serialize};

pub use admission::{Asker, Imported};
pub use agents::lock;
pub use collect::Collected;
pub use copies::note_copied;
pub use dispatcher::Share;
pub use keys::{Keys, NamedToken, TokenRole};
pub use memory::NoteKind;
pub use outside::has_preparing;
pub use probes::PROBE_VARIABLE;
pub use redirect::Redirects;
pub use rehearsal::Rehearsal;
pub use resident::{Holder, Resident};
pub use shared::{database_address, keep_leading};
pub use triggers::Triggers;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It starts no cards.
    Command,
    Run,
    Serve,
}

pub struct Host {
    pub engine: Engine,
    pub workspace: Arc<Workspace>,
    pub role: Role,
    /// Once set, a failed request is worth sending again to the next holder.
    pub closing: AtomicBool,
    pub notifier: Notifier,
    pub vitals: Vitals,
    pub keys: keys::Keys,
    /// Rings after commits while a server runs, for the requests that wait.
    pub commits: tokio::sync::watch::Sender<()>,
    started: Time,
    harnesses: agents::Harnesses,
    probes: probes::Probes,
    pen: memory::Pen,
    remotes: remote::Remotes,
    /// Whether it leaves to workers what can travel.
    leaves_work: AtomicBool,
    keepers: Keepers,
    pub blobs: Arc<dyn BlobStore>,
    /// Of a board in PostgreSQL.
    pub shared: Option<shared::Shared>,
    pub other_servers: OnceLock<Result<crate::api::Servers>>,
    /// Read at the start: on Linux the answer changes once an upgrade has replaced the file.
    pub program: PathBuf,
    search_path: OnceLock<String>,
}

pub fn user(uid: u32) -> Actor {
    let name = uzers::get_user_by_uid(uid).map(|user| user.name().to_string_lossy().into_owned());
    Actor::user(&name.unwrap_or_else(|| uid.to_string()))
}

fn open_own_store(workspace: &Workspace, role: Role) -> Result<Engine> {
    // Looked at twice, since another command may be creating it at this moment.
    let create = !Engine::exists(&workspace.store);
    if create
        && let Err(error) = workspace.prepare_store()
        && !Engine::exists(&workspace.store)
    {
        return Err(error);
    }
    Engine::open_with(
        &workspace.store,
        Options {
            create,
            serves_workers: role == Role::Serve,
            follows: false,
        },
    )
}

impl Host {
    /// Fails as `Busy` at once if another process holds the store.
    pub fn open(workspace: &Arc<Workspace>, role: Role) -> Result<Arc<Self>> {
        workspace.require_in_place()?;
        workspace.require_own_board()?;
        let (engine, shared) = match database_address(workspace)? {
            Some(address) => shared::Shared::open(workspace, &address, role)
                .map(|(engine, shared)| (engine, Some(shared)))?,
            None => (open_own_store(workspace, role)?, None),
        };
        workspace.save_settings();
        workspace.take_ownership().inspect_err(|_| engine.close())?;
        if let Err(error) = workspace.protect_from_git() {
            tracing::warn!(%error, "the board is not safe from `git clean`");
        }
        engine.set_policy(workspace.settings.current().policy());
        let program = std::env::current_exe()
            .map_err(|error| Error::unavailable(format!("cannot find this program: {error}")))?;
        let (keepers, database) = (
            Keepers::new(program.clone()),
            shared.as_ref().map(|shared| shared.database.clone()),
        );
        let blobs: Arc<dyn BlobStore> = match &database {
            Some(database) => database.clone(),
            None => Arc::new(Blobs::in_store(&workspace.store)),
        };
        let (closing, search_path, vitals, harnesses, probes, pen, remotes, leaves_work) =
            Default::default();
        let notifier = Notifier::new(engine.clone(), workspace.clone());
        let host = Arc::new(Self {
            engine,
            workspace: workspace.clone(),
            role,
            closing,
            notifier,
            vitals,
            keys: keys::Keys::of(workspace, database),
            shared,
            other_servers: OnceLock::new(),
            commits: Default::default(),
            started: Time::now(),
            harnesses,
            probes,
            pen,
            remotes,
            leaves_work,
            keepers,
            blobs,
            program,
            search_path,
        });
        if host.catch_up()?.is_some() && role != Role::Command {
            host.copy_recorded_files()?;
        }
        Ok(host)
    }

    pub fn folder(&self, attempt: Attempt) -> AttemptFolder {
        AttemptFolder::new(&self.workspace.store, attempt)
    }

    pub fn redactor(&self) -> Redactor {
        Redactor::new(
            &self
                .workspace
                .secrets
                .known(&self.workspace.settings.current()),
        )
    }

    /// The log cannot know whether an engine is running; the holder does.
    pub fn refine(&self, reason: &mut Reason) {
        let is_alone = self.role == Role::Command && !self.follows();
        if reason.code == Code::NoSlot && is_alone {
            *reason = Reason::new(Code::NoServer, "it is ready, but no engine is running")
                .with_hint("`relevo run` or `relevo serve`");
        }
        if reason.code == Code::NoSlot
            && self.leaves_work.load(std::sync::atomic::Ordering::Relaxed)
        {
            reason.hint = Some(
                "with --only-tagged the server leaves commands and agents to workers; `relevo board` lists them"
                    .to_owned(),
            );
        }
        if reason.code == Code::Running && is_alone {
            reason.hint =
                Some("no engine is running; if one started this attempt, `relevo run` collects its result".to_owned());
        }
    }

    /// The attempts that keepers may hold, each with its executor and whether it should go on.
    pub fn kept(&self) -> Result<Vec<(Attempt, Executor, bool)>> {
        self.engine.look(|state| {
            let statuses = state.kept().iter().map(|id| state.status(id));
            statuses
                .map(|kept| {
                    (
                        Attempt {
                            card: kept.id,
                            number: kept.attempts,
                        },
                        kept.executor,
                        kept.state == CardState::Running,
                    )
                })
                .collect()
        })
    }

    /// Stops the processes of cancelled attempts. With no engine running, it also waits for them and frees their locks.
    pub fn stop_cancelled(&self) -> Result<()> {
        let cancelled: Vec<_> = self
            .kept()?
            .into_iter()
            .filter(|(.., wanted)| !wanted)
            .map(|(attempt, ..)| attempt)
            .collect();
        cancelled
            .iter()
            .for_each(|&attempt| self.folder(attempt).stop());
        cancelled
            .iter()
            .filter(|_| self.role == Role::Command)
            .for_each(|&attempt| self.see_through(attempt, true));
        Ok(())
    }

    fn search_path(&self) -> &str {
        self.search_path
            .get_or_init(|| search_path(&self.workspace.store, &self.program))
    }
}

/// PATH for attempts. A folder with only a link in it puts `relevo` first without bringing its neighbours along.
pub fn search_path(store: &Path, program: &Path) -> String {
    let own = store.join("bin");
    let (link, draft) = (own.join("relevo"), own.join("draft"));
    if link.read_link().ok().as_deref() != Some(program) {
        let _ = (std::fs::create_dir(&own), std::fs::remove_file(&draft));
        let _ = std::os::unix::fs::symlink(program, &draft)
            .and_then(|()| std::fs::rename(&draft, &link));
    }
    let usable = link.exists() && !own.to_string_lossy().contains(':');
    let first = if usable {
        &own
    } else {
        program.parent().unwrap_or(&own)
    };
    format!(
        "{}:{}",
        first.display(),
        std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned())
    )
}
