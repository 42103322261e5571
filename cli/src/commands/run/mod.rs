//! `relevo run`: becomes the engine if there is none, and otherwise follows the one that there is.

mod progress;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use crossbeam_channel::Receiver;
use relevo_core::{ErrorKind, Result, Time};
use relevo_definitions::times::{Toward, parse_time};
use relevo_projections::Board;
use relevo_service::activity::Activity;
use serde_json::json;

use self::progress::Progress;
use super::signals::stop_requests;
use super::{Context, exit_status};
use crate::api::Client;
use crate::host::{Host, Resident, Role};
use crate::output::say;

const LOOK_EVERY: Duration = Duration::from_millis(40);

#[derive(clap::Args, Default)]
pub struct Args {
    /// Processes at once [default: `concurrency` in the settings, or 8]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    slots: Option<NonZeroUsize>,
    /// Also wait for cards that are due before this time, and stop then at the latest
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

struct Run<'a> {
    client: &'a Client,
    slots: Option<usize>,
    until: Option<Time>,
    resident: Option<Resident>,
    following: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let until = args
        .until
        .as_deref()
        .map(|text| parse_time(text, Toward::Future).map_err(|error| error.at("--until")))
        .transpose()?;
    let client = &context.waiting_client()?;
    client.workspace.settings.problem().map_or(Ok(()), Err)?;
    let mut run = Run { client, slots: args.slots.map(NonZeroUsize::get), until, resident: None, following: false };
    let (mut progress, stops) = (Progress::new(client, &run.activity()?), stop_requests()?);
    client.get::<Board>("/v1/board", ())?.conditions.iter().for_each(|reason| progress.show_on_top(reason));
    let status = run.work(&mut progress, &stops).and_then(|signal| {
        if let Some(resident) = &run.resident {
            if signal.is_some() {
                progress.say("stopping the running attempts, which costs them nothing; Ctrl-C again leaves at once");
            }
            resident.interrupt(|| stops.try_recv().is_ok());
        }
        let fine = progress.finish(context, &run.activity()?)?;
        Ok(signal.map_or(exit_status(fine), |signal| ExitCode::from(128 + signal as u8)))
    });
    run.resident.into_iter().for_each(Resident::leave);
    status
}

impl Run<'_> {
    /// Returns the signal that cut it short, if one did.
    fn work(&mut self, progress: &mut Progress, stops: &Receiver<i32>) -> Result<Option<i32>> {
        loop {
            self.find_engine()?;
            match self.activity().and_then(|activity| progress.update(&activity).map(|()| activity.busy)) {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                // The attempts are safe, and a full disk often empties again.
                Err(error) if error.kind() == ErrorKind::Unavailable && self.resident.is_some() => {}
                Err(error) => return Err(error),
            }
            if self.until.is_some_and(|until| Time::now() >= until) {
                return Ok(None);
            }
            if let Ok(signal) = stops.recv_timeout(LOOK_EVERY) {
                return Ok(Some(signal));
            }
        }
    }

    fn find_engine(&mut self) -> Result<()> {
        if self.resident.is_some() {
            return Ok(());
        }
        if let Some(holder) = self.client.holder()?.filter(|holder| holder.role != Role::Command) {
            if !std::mem::replace(&mut self.following, true) {
                say(format!("following {holder}{}", if self.slots.is_some() { ", which has its own -j" } else { "" }));
            }
            return Ok(());
        }
        match Host::open(&self.client.workspace, Role::Run) {
            Err(error) if error.kind() == ErrorKind::Busy => {}
            host => self.resident = Some(Resident::start(host?, self.slots, None, None)?),
        }
        Ok(())
    }

    fn activity(&self) -> Result<Activity> {
        self.client.post("/v1/activity", json!({ "until": self.until }))
    }
}
