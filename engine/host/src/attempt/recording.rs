//! How the runner's driver reaches the board of this host.

use std::io;

use relevo_core::internal::{Command, Dossier, Plan, Source};
use relevo_core::{Actor, Change, FileRecord, Intent};
use relevo_harness::{HarnessKind, Style};
use relevo_runner::Board;

use super::openings::Openings;
use crate::board::OpenBoard;
use crate::{lineage, record};

/// Records what one attempt's steps find, in its claimant's name.
pub(super) struct Recording<'a> {
    pub board: &'a OpenBoard,
    pub openings: &'a Openings,
    pub card: &'a Dossier,
    pub plan: &'a Plan,
    pub actor: &'a Actor,
}

impl Board for Recording<'_> {
    fn record(&self, change: Change) -> io::Result<()> {
        let attempt = self.plan.attempt;
        let is_brief = matches!(change, Change::Briefed { .. });
        let change = match change {
            Change::Started {
                inputs, existing, ..
            } => {
                let log = self.board.engine.log();
                log.start_with(inputs, existing).map_err(io::Error::other)?
            }
            other => other,
        };
        self.board
            .engine
            .command(self.actor, Command::Record(attempt, change))
            .map_err(io::Error::other)?;
        // A bare model calls no tool from which its opening milestone could be taken.
        if let Some(agent) = &self.plan.agent
            && is_brief
            && let Some(kind) = HarnessKind::named(&agent.kind)
            && kind.style() == Style::BareModel
        {
            let text = "asks the model for the card's output";
            self.openings
                .write_or_else(attempt, text, &agent.brief.harness)
                .map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn open_record(&self) -> io::Result<()> {
        // Work that is done elsewhere changes nothing here until its outputs arrive.
        let claim = self.card.claim().map(|claim| &claim.change);
        if !matches!(claim, Some(Change::Claimed { lease: None, .. })) {
            return Ok(());
        }
        record::open(self.board, self.card, self.plan).map_err(io::Error::other)
    }

    fn progress(&self) -> io::Result<(Option<Intent>, bool)> {
        let card = self.plan.attempt.card;
        self.board
            .engine
            .look(move |state| state.progress(card))
            .map_err(io::Error::other)
    }

    fn keep(&self, content: &[u8]) -> io::Result<()> {
        self.board.blobs.put(content)?;
        Ok(())
    }

    fn underived(&self, outputs: &[FileRecord]) -> io::Result<Option<(String, String)>> {
        lineage::underived(&self.board.engine, self.plan, outputs).map_err(io::Error::other)
    }
}
