//! The steps of a replay, in order.

use std::sync::Arc;

use crossbeam_channel::Receiver;
use relevo_core::Result;
use relevo_definitions::workspace::Workspace;
use relevo_projections::attempts::AttemptRow;
use relevo_protocol::client::Client;
use relevo_protocol::holder::Role;
use relevo_protocol::past::Report;

use super::comparison::report;
use super::past::PastAttempt;
use super::request::ReplayRequest;
use super::stage::Stage;
use crate::host::Host;
use crate::rehearsal::{Rehearsal, rehearse};

/// Answers requests on a host's socket. A replayed attempt reports like any other, so the scratch
/// board needs one. The binary supplies it, since HTTP is an edge.
pub trait Listener: Sized {
    /// Begins to answer.
    fn start(host: Arc<Host>) -> Result<Self>;

    /// Stops answering, and lets go of the host.
    fn stop(self);
}

/// A replay that is ready to run. If its copy is temporary, dropping it removes the copy.
pub struct Replay<'a> {
    stage: Stage<'a>,
    rehearsal: Rehearsal,
}

impl<'a> Replay<'a> {
    /// Finds the attempt, and makes a copy of the workspace as that attempt saw it.
    pub fn prepare(client: &'a Client, request: ReplayRequest) -> Result<Self> {
        let past = PastAttempt::find(client, &request)?;
        let card = past.card_to_run(&request)?;
        past.require_inputs(&request.fresh)?;
        let mut stage = Stage::new(client, request, past)?;
        let rehearsal = stage.set(card)?;
        Ok(Self { stage, rehearsal })
    }

    /// Runs the attempt to its end, or until a message comes on `stops`, and compares the two.
    pub fn run<L: Listener>(self, stops: &Receiver<i32>) -> Result<Report> {
        let host = Arc::new(self.open_scratch_board()?);
        let row = self.rehearse_on::<L>(&host, stops);
        host.close();
        let mut row = row?;
        // On the scratch board it was the first card.
        row.card = self.stage.past.row.card;
        Ok(report(
            &self.stage,
            row,
            self.rehearsal.card.review.is_some(),
        ))
    }

    fn open_scratch_board(&self) -> Result<Host> {
        let root = &self.stage.scratch.root;
        let workspace = Arc::new(Workspace::at(root)?);
        assert!(
            workspace.store.starts_with(root),
            "a scratch copy has a store of its own"
        );
        Host::open(&workspace, Role::Command)
    }

    fn rehearse_on<L: Listener>(
        &self,
        host: &Arc<Host>,
        stops: &Receiver<i32>,
    ) -> Result<AttemptRow> {
        let listener = L::start(host.clone())?;
        let row = rehearse(&host.attempts, &self.rehearsal, stops);
        listener.stop();
        row
    }
}
