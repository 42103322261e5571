//! The canary: a file that is rewritten, and a URL that is pinged, only while everything works.
//!
//! It is the one signal that needs nothing of Relevo to work when Relevo does not. While it is
//! cold, the file `canary-cold` beside it says why.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use relevo_core::internal::{Now, replace_file};
use relevo_core::{Code, Error, Reason, Result, Severity};
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};

use crate::alerts::{Finding, open_conditions, reconcile};
use crate::board::OpenBoard;
use crate::notify::{self, Notifier};
use crate::supervisor::{EVERY_SECOND, Faults, Service};

const PING_KEY: &str = "canary_url";
const PING_FAILURES_TO_ALERT: u32 = 3;

/// The file that each good round rewrites.
pub fn canary_file(workspace: &Workspace) -> PathBuf {
    workspace.root.join(OWN_FOLDER).join("canary")
}

/// The service that refreshes the canary.
pub struct Canary {
    board: Arc<OpenBoard>,
    faults: Arc<Faults>,
    notifier: Arc<Notifier>,
    /// In awake time.
    last_good_round: Option<u64>,
    failed_pings: u32,
}

impl Service for Canary {
    fn name(&self) -> &'static str {
        "canary"
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        // Rescue is part of every commit, so a store that takes commits is also rescuing.
        self.board.engine.check_writable()?;
        let round = self.board.settings().round;
        if self
            .last_good_round
            .is_none_or(|last| now.awake >= last + round.millis())
        {
            self.round(now)?;
        }
        // At least every second, so that a shorter `round` takes effect.
        Ok(EVERY_SECOND.min(round.into()))
    }
}

impl Canary {
    /// Its first pass is a round.
    pub fn new(board: Arc<OpenBoard>, faults: Arc<Faults>, notifier: Arc<Notifier>) -> Self {
        Self {
            board,
            faults,
            notifier,
            last_good_round: None,
            failed_pings: 0,
        }
    }

    fn round(&mut self, now: Now) -> Result<()> {
        self.board.engine.log().head()?;
        let canary = canary_file(&self.board.workspace);
        let why_cold = canary.with_file_name("canary-cold");
        let causes = self.what_is_broken()?;
        if !causes.is_empty() {
            let text = causes.join("\n") + "\n";
            if fs::read_to_string(&why_cold).is_ok_and(|earlier| earlier == text) {
                return Ok(());
            }
            return replace_file(&why_cold, text.as_bytes())
                .map_err(|error| Error::io("write", &why_cold, error));
        }
        replace_file(&canary, format!("{}\n", now.wall).as_bytes())
            .map_err(|error| Error::io("write", &canary, error))?;
        match fs::remove_file(&why_cold) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(Error::io("remove", &why_cold, error));
            }
            _ => {}
        }
        self.last_good_round = Some(now.awake);
        self.ping()
    }

    /// A failed card is not among them: its alert reaches the owner.
    fn what_is_broken(&self) -> Result<Vec<String>> {
        let mut causes: Vec<_> = self
            .faults
            .open()
            .into_iter()
            .map(|fault| fault.reason.message)
            .collect();
        for condition in open_conditions(&self.board.engine)? {
            if condition.severity == Severity::Broken && !causes.contains(&condition.reason.message)
            {
                causes.push(condition.reason.message);
            }
        }
        // These two become conditions only a little later.
        causes.extend(
            self.board
                .workspace
                .settings
                .problem()
                .map(|problem| problem.to_string()),
        );
        if !self.notifier.is_sound() {
            causes.push("the last message to a channel failed".to_owned());
        }
        Ok(causes)
    }

    fn ping(&mut self) -> Result<()> {
        let board = &self.board;
        let mut findings = Vec::new();
        match ping_url(board) {
            Ok(()) => self.failed_pings = 0,
            Err(cause) => {
                self.failed_pings += 1;
                // Later failures leave the alert as it is, whatever their wording.
                if self.failed_pings != PING_FAILURES_TO_ALERT {
                    return Ok(());
                }
                let reason = Reason::new(
                    Code::CanaryCold,
                    format!("`canary_url` cannot be pinged: {cause}"),
                );
                findings.push(Finding::attention(
                    PING_KEY,
                    reason.with_hint("check it in relevo.toml"),
                ));
            }
        }
        reconcile(&board.engine, &board.workspace, &[PING_KEY], findings)
    }
}

fn ping_url(board: &OpenBoard) -> Result<(), String> {
    let Some(source) = &board.settings().canary_url else {
        return Ok(());
    };
    let url = board.workspace.secrets.value(source)?;
    notify::ping(&url).map_err(|failure| failure.cause)
}
