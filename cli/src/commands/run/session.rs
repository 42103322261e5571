//! Seeing that the board is worked until nothing more can be done.
//!
//! At every look the session makes sure that there is an engine. If another process is the engine,
//! the session only watches. If none is, or that one has gone, this process becomes it.

use std::process::ExitCode;
use std::time::Duration;

use crossbeam_channel::Receiver;
use relevo_core::{CardId, ErrorKind, Result, Time};
use relevo_host::Host;
use relevo_host::activity::Activity;
use relevo_host::services::dispatcher::Share;
use relevo_projections::Board;
use relevo_protocol::client::Client;
use relevo_protocol::holder::{Holder, Role};
use serde_json::json;

use super::progress::Progress;
use super::verdict::{judge_board, judge_run};
use crate::commands::context::Context;
use crate::exit;
use crate::output::say;
use crate::station::Station;

const LOOK_EVERY: Duration = Duration::from_millis(40);

/// How much of the board is worked, how fast, and for how long.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Processes at once, if not as the settings say.
    pub slots: Option<usize>,
    /// Cards that are due before this time are waited for, and the work stops then.
    pub until: Option<Time>,
    /// The one run that is worked and judged, if not the whole board.
    pub within: Option<CardId>,
}

/// Works within the limits until nothing more can be done, or until a message comes on `stops`.
/// Returns the exit status.
pub fn work_on(
    context: &Context,
    client: &Client,
    limits: Limits,
    stops: &Receiver<i32>,
) -> Result<ExitCode> {
    let start = activity(client, limits)?;
    let mut session = Session {
        client,
        limits,
        stops,
        progress: Progress::new(client, &start, limits.within),
        station: None,
        has_named_engine: false,
    };
    let status = session.work_and_judge(context);
    if let Some(station) = session.station {
        station.stop();
    }
    status
}

fn activity(client: &Client, limits: Limits) -> Result<Activity> {
    let request = json!({ "until": limits.until, "within": limits.within });
    client.post("/v1/activity", request)
}

struct Session<'a> {
    client: &'a Client,
    limits: Limits,
    stops: &'a Receiver<i32>,
    progress: Progress<'a>,
    /// Set while this process is the engine.
    station: Option<Station>,
    /// Whether the person has been told that another process is the engine.
    has_named_engine: bool,
}

impl Session<'_> {
    fn work_and_judge(&mut self, context: &Context) -> Result<ExitCode> {
        let board: Board = self.client.get("/v1/board", ())?;
        self.progress.tell_of_holdups(&board.conditions);

        let signal = self.work()?;
        // If the work has simply run out, whatever still runs is not this run's, and goes on.
        if let Some(station) = &self.station
            && (signal.is_some() || self.is_out_of_time())
        {
            if signal.is_some() {
                self.progress.say(
                    "stopping the running attempts, which costs them nothing; Ctrl-C again leaves \
                     at once",
                );
            }
            station.resident.interrupt(|| self.stops.try_recv().is_ok());
        }

        let went_well = self.judge(context)?;
        Ok(match signal {
            Some(signal) => exit::of_signal(signal),
            None => exit::success_if(went_well),
        })
    }

    /// Returns the signal that cut the work short, if one did.
    fn work(&mut self) -> Result<Option<i32>> {
        loop {
            self.client.workspace.require_in_place()?;
            self.ensure_engine()?;
            match self.look() {
                Ok(activity) if !activity.busy => return Ok(None),
                Ok(_) => {}
                // The attempts are safe, and a full disk often empties again.
                Err(error) if error.kind() == ErrorKind::Unavailable && self.station.is_some() => {}
                Err(error) => return Err(error),
            }
            if self.is_out_of_time() {
                return Ok(None);
            }
            if let Ok(signal) = self.stops.recv_timeout(LOOK_EVERY) {
                return Ok(Some(signal));
            }
        }
    }

    /// Asks how the work stands, and shows what has happened since the last look.
    fn look(&mut self) -> Result<Activity> {
        let activity = activity(self.client, self.limits)?;
        self.progress.update(&activity)?;
        Ok(activity)
    }

    fn is_out_of_time(&self) -> bool {
        self.limits.until.is_some_and(|until| Time::now() >= until)
    }

    /// Says what is left, and returns whether all went well.
    fn judge(&mut self, context: &Context) -> Result<bool> {
        self.look()?;
        self.progress.clear();
        let board: Board = self.client.get("/v1/board", ())?;
        self.progress.tell_of_holdups(&board.conditions);
        match self.limits.within {
            Some(run) => judge_run(context, self.client, run),
            None => judge_board(context, self.client, &board, self.progress.failed()),
        }
    }

    fn ensure_engine(&mut self) -> Result<()> {
        // On a shared board, another machine may have taken the lead.
        if let Some(deposed) = self.station.take_if(|station| station.host.is_deposed()) {
            deposed.stop();
        }
        if self.station.is_some() || self.client.servers.is_some() {
            return Ok(());
        }
        match self.client.holder()? {
            Some(holder) if holder.role != Role::Command => self.name_engine_once(&holder),
            _ => self.try_to_become_engine()?,
        }
        Ok(())
    }

    fn name_engine_once(&mut self, engine: &Holder) {
        if self.has_named_engine {
            return;
        }
        self.has_named_engine = true;
        match self.limits.slots {
            Some(_) => say(format!("following {engine}, which has its own -j")),
            None => say(format!("following {engine}")),
        }
    }

    fn try_to_become_engine(&mut self) -> Result<()> {
        let host = match Host::open(&self.client.workspace, Role::Run) {
            // A command holds the store for a moment, so the next look tries again.
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(()),
            opened => opened?,
        };
        let share = Share {
            slots: self.limits.slots,
            within: self.limits.within,
            only_tagged: false,
        };
        self.station = Some(Station::start(host, share, None)?);
        Ok(())
    }
}
