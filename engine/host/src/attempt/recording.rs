//! How the runner's driver reaches the board of this host.

use std::io;

use relevo_core::internal::{Command, Dossier, Plan, Source};
use relevo_core::{Actor, Change, FileRecord, Intent, Result};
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

impl Recording<'_> {
    /// The branch has moved, so this is recorded whatever has become of the cards meanwhile.
    fn record_merge(&self, branch: String, commit: String) -> Result<()> {
        let Some(id) = self.plan.fields.merges else {
            return Ok(());
        };
        let merged = Change::Merged {
            branch: branch.clone(),
            commit: commit.clone(),
        };
        let events = if self.plan.fields.reverts {
            // A revert is a merge of its own, so that it can be undone too.
            vec![
                (self.plan.attempt.card, merged),
                (id, Change::Reverted { branch, commit }),
            ]
        } else {
            vec![(id, merged)]
        };

        for (card, change) in events {
            let card = self.board.dossier(card)?;
            // After a crash, an earlier engine may have got this far.
            if card.changes().all(|earlier| *earlier != change) {
                self.board
                    .command(Command::Remember(Some(card.attempt()), change))?;
            }
        }
        Ok(())
    }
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
            Change::Merged { branch, commit } => {
                return self.record_merge(branch, commit).map_err(io::Error::other);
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

    fn last_commit(&self) -> io::Result<Option<String>> {
        let card = self
            .board
            .dossier(self.plan.attempt.card)
            .map_err(io::Error::other)?;
        Ok(card.work().map(|work| work.commit.to_owned()))
    }

    fn keep(&self, content: &[u8]) -> io::Result<()> {
        self.board.blobs.put(content)?;
        Ok(())
    }

    fn underived(&self, outputs: &[FileRecord]) -> io::Result<Option<(String, String)>> {
        lineage::underived(self.board, self.plan, outputs).map_err(io::Error::other)
    }
}
