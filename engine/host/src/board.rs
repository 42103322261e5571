//! An open board with its workspace: the handle that nearly every part of the engine needs.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use relevo_core::internal::{Attempt, BlobStore, Command, Dossier, Source};
use relevo_core::{Actor, Card, CardId, CardRef, Change, Code, Engine, Error, Reason, Result};
use relevo_definitions::secrets::Patience;
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;
use relevo_protocol::holder::Role;
use relevo_record::Archive;
use relevo_runner::{AttemptFolder, Redactor};

use crate::locking::lock;
use crate::own_keys::own_keys;
use crate::walls_proof::WallsProof;

/// A board's log and recorded files, with the workspace that they belong to.
pub struct OpenBoard {
    pub engine: Engine,
    pub workspace: Arc<Workspace>,
    /// The recorded files, by hash.
    pub blobs: Arc<dyn BlobStore>,
    /// Why this process holds the board.
    pub role: Role,
    /// Set on a shared board that another server leads. This one then writes nothing.
    pub follows: bool,
    /// Whether this machine can confine an attempt.
    pub(crate) walls_proof: WallsProof,
    /// Set by `--only-tagged`: commands and agents run on remote workers, not on this server.
    only_tagged: AtomicBool,
    closing: AtomicBool,
    pub(crate) alert_turns: AlertTurns,
    pub(crate) record_turns: RecordTurns,
}

/// Makes those who use the record of changes take turns.
#[derive(Default)]
pub(crate) struct RecordTurns {
    /// By the ledger's file, so that a long look at one folder holds up no other.
    ledgers: Mutex<HashMap<PathBuf, Arc<Mutex<()>>>>,
    /// Whether the records that an earlier engine left open have been looked at.
    pub catching_up: Mutex<bool>,
    /// It is held from the planning of an undo until its event is in the log.
    pub undoing: Mutex<()>,
}

impl RecordTurns {
    /// The lock of one ledger.
    pub fn at(&self, ledger: &Path) -> Arc<Mutex<()>> {
        let mut ledgers = lock(&self.ledgers);
        ledgers.retain(|_, turn| Arc::strong_count(turn) > 1);
        ledgers.entry(ledger.to_owned()).or_default().clone()
    }
}

/// Makes the looks for trouble on one board take turns. A slower one would otherwise raise again
/// what a faster one has just cleared.
#[derive(Default)]
pub(crate) struct AlertTurns {
    /// For what holds agents back. It is apart, so that dispatch never waits for a look at the
    /// disk.
    pub gates: Mutex<()>,
    pub others: Mutex<()>,
}

impl OpenBoard {
    /// A board that this process writes to.
    pub fn new(
        engine: Engine,
        workspace: Arc<Workspace>,
        blobs: Arc<dyn BlobStore>,
        role: Role,
    ) -> Self {
        engine.log().attach_files(blobs.clone());
        Self {
            engine,
            workspace,
            blobs,
            role,
            follows: false,
            walls_proof: WallsProof::default(),
            only_tagged: AtomicBool::new(false),
            closing: AtomicBool::new(false),
            alert_turns: AlertTurns::default(),
            record_turns: RecordTurns::default(),
        }
    }

    /// The settings that are in force now.
    pub fn settings(&self) -> Arc<Settings> {
        self.workspace.settings.current()
    }

    /// Has the rules apply the limits that the settings have now.
    pub fn pass_on_limits(&self) {
        let settings = self.settings();
        self.engine.set_policy(settings.policy());
        self.engine.set_throttles(settings.throttles());
    }

    /// The folder with an attempt's plan and log.
    pub fn folder(&self, attempt: Attempt) -> AttemptFolder {
        AttemptFolder::new(&self.workspace.store, attempt)
    }

    /// Masks every secret that the settings name. A slow one holds it up only briefly.
    pub fn redactor(&self) -> Redactor {
        self.redactor_with(Patience::Brief)
    }

    /// Masks the secrets that can be had with this patience.
    pub fn redactor_with(&self, patience: Patience) -> Redactor {
        self.redactor_under(&self.settings(), patience)
    }

    /// The same, for a caller that has read the settings already.
    pub fn redactor_under(&self, settings: &Settings, patience: Patience) -> Redactor {
        Redactor::new(&self.workspace.secrets.known_with(settings, patience).values)
    }

    /// Whether a file, a folder or a match of a glob is in the workspace.
    pub fn exists(&self, path: &str) -> bool {
        relevo_runner::exists(&self.workspace.root, path)
    }

    /// A card with its whole history.
    pub fn dossier(&self, card: CardId) -> Result<Dossier> {
        self.engine.dossier(card.into())
    }

    /// Whether this is the attempt that its card is running now.
    pub fn is_current(&self, attempt: Attempt) -> Result<bool> {
        self.engine.look(move |state| state.is_current(attempt))
    }

    /// Gives a command in the engine's own name.
    pub fn command(&self, command: Command) -> Result<()> {
        self.engine.command(&Actor::engine(), command)?;
        Ok(())
    }

    /// Records a fact about the board, unless that would change nothing.
    pub fn announce(&self, change: Change) -> Result<()> {
        self.command(Command::Announce(change))
    }

    /// Stores content durably among the recorded files, and returns its hash.
    pub fn keep(&self, content: &[u8]) -> Result<String> {
        self.blobs
            .put(content)
            .map_err(|error| Error::io("write in", &self.workspace.store, error))
    }

    /// The content with this hash, if it is among the recorded files.
    pub fn recorded(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        self.blobs
            .get(hash)
            .map_err(|error| Error::io("read from", &self.workspace.store, error))
    }

    /// Lends the recorded files, with the rules for what may be kept among them.
    pub fn with_archive<T>(&self, work: impl FnOnce(&Archive) -> T) -> T {
        // Slow secrets are waited for only if a file has to be read.
        let redactor = LazyCell::new(|| {
            let settings = self.settings();
            let mut values = self
                .workspace
                .secrets
                .known_with(&settings, Patience::Full)
                .values;
            values.extend(own_keys(&self.workspace, &settings));
            Redactor::new(&values)
        });
        work(&Archive {
            workspace: &self.workspace.root,
            blobs: &*self.blobs,
            file_limit: u64::from(self.settings().limits.file_mib) << 20,
            holds_secret: &|content| redactor.finds_secret(content),
        })
    }

    /// A card as people see it.
    pub fn card(&self, card: CardRef) -> Result<Card> {
        let mut card = self.engine.card(card)?;
        self.refine_cards(std::slice::from_mut(&mut card));
        Ok(card)
    }

    /// Refines the reason of each card.
    pub fn refine_cards(&self, cards: &mut [Card]) {
        for reason in cards.iter_mut().filter_map(|card| card.reason.as_mut()) {
            self.refine(reason);
        }
    }

    /// Adds to a reason what the log cannot know: whether an engine is running, and what it takes.
    pub fn refine(&self, reason: &mut Reason) {
        let has_no_engine = self.role == Role::Command && !self.follows;
        match reason.code {
            Code::NoSlot if has_no_engine => {
                *reason = Reason::new(Code::NoServer, "it is ready, but no engine is running")
                    .with_hint("`relevo run` or `relevo serve`");
            }
            Code::NoSlot if self.only_tagged.load(Ordering::Relaxed) => {
                let hint = "with --only-tagged the server leaves commands and agents to workers; \
                    `relevo board` lists them";
                reason.hint = Some(hint.to_owned());
            }
            Code::Running if has_no_engine => {
                let hint = "no engine is running; if one started this attempt, \
                    `relevo run` collects its result";
                reason.hint = Some(hint.to_owned());
            }
            _ => {}
        }
    }

    /// Notes that this server takes only the cards that need its tag.
    pub fn take_only_tagged(&self) {
        self.only_tagged.store(true, Ordering::Relaxed);
    }

    /// Notes that this process is letting go of the store.
    pub fn begin_closing(&self) {
        self.closing.store(true, Ordering::Relaxed);
    }

    /// Once this is true, a request that failed is worth sending again to the next holder.
    pub fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Relaxed)
    }
}
