//! `relevo run`: becomes the engine if there is none, and otherwise follows the one that there is.

mod progress;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use crossbeam_channel::Receiver;
use relevo_core::{Card, CardId, ErrorKind, Result, Time};
use relevo_definitions::fields::assignment;
use relevo_definitions::times::{Toward, parse_time};
use relevo_host::activity::Activity;
use relevo_projections::Board;
use serde_json::json;

use self::progress::Progress;
use super::flows::print_plan;
use super::signals::stop_requests;
use super::{Context, exit_status};
use crate::output::{print, say};
use crate::station::Station;
use relevo_host::Host;
use relevo_host::services::dispatcher::Share;
use relevo_protocol::client::{Client, route};
use relevo_protocol::holder::Role;

const LOOK_EVERY: Duration = Duration::from_millis(40);

#[derive(clap::Args, Default)]
pub struct Args {
    /// The flow to start
    flow: Option<String>,
    /// A param of the flow; `item` stands for a watched file (repeatable)
    #[arg(short, long = "param", value_name = "NAME=VALUE", requires = "flow")]
    params: Vec<String>,
    /// The date of the run [default: today]
    #[arg(long = "for", value_name = "DATE", requires = "flow")]
    date: Option<String>,
    /// Only start the run, and print its id
    #[arg(long, requires = "flow")]
    detach: bool,
    /// Only check the flow, and show what would run
    #[arg(long, requires = "flow")]
    dry_run: bool,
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
    /// The one run that is worked and judged, if not the whole board.
    within: Option<CardId>,
    station: Option<Station>,
    following: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    args.until()?;
    let client = &if args.detach || args.dry_run {
        context.client()?
    } else {
        context.waiting_client()?
    };
    client.workspace.settings.problem().map_or(Ok(()), Err)?;
    let within = args
        .flow
        .as_ref()
        .map(|flow| start_flow(context, client, flow, args))
        .transpose()?
        .flatten();
    if args.detach || args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    work_on(context, client, args, within, &stop_requests()?)
}

/// Works one run, or the whole board, until nothing more can be done.
pub fn work_on(
    context: &Context,
    client: &Client,
    args: &Args,
    within: Option<CardId>,
    stops: &Receiver<i32>,
) -> Result<ExitCode> {
    let until = args.until()?;
    let mut run = Run {
        client,
        slots: args.slots.map(NonZeroUsize::get),
        until,
        within,
        station: None,
        following: false,
    };
    let mut progress = Progress::new(client, &run.activity()?, within);
    client
        .get::<Board>("/v1/board", ())?
        .conditions
        .iter()
        .for_each(|reason| progress.show_on_top(reason));
    let status = run.work(&mut progress, stops).and_then(|signal| {
        // Otherwise what still runs is not this run's, and goes on.
        let is_cut_short = signal.is_some() || until.is_some_and(|until| Time::now() >= until);
        if let Some(station) = run.station.as_ref().filter(|_| is_cut_short) {
            if signal.is_some() {
                progress.say("stopping the running attempts, which costs them nothing; Ctrl-C again leaves at once");
            }
            station.resident.interrupt(|| stops.try_recv().is_ok());
        }
        let fine = progress.finish(context, &run.activity()?)?;
        Ok(signal.map_or(exit_status(fine), |signal| ExitCode::from(128 + signal as u8)))
    });
    run.station.into_iter().for_each(Station::stop);
    status
}

impl Args {
    fn until(&self) -> Result<Option<Time>> {
        self.until
            .as_deref()
            .map(|text| parse_time(text, Toward::Future).map_err(|error| error.at("--until")))
            .transpose()
    }

    pub fn of_flow(name: &str) -> Self {
        Self {
            flow: Some(name.to_owned()),
            ..Self::default()
        }
    }
}

/// Returns the run's id, unless it was a dry run.
fn start_flow(
    context: &Context,
    client: &Client,
    flow: &str,
    args: &Args,
) -> Result<Option<CardId>> {
    let params = args
        .params
        .iter()
        .map(|pair| assignment(pair))
        .collect::<Result<BTreeMap<_, _>>>()
        .map_err(|error| error.at("-p"))?;
    let request = json!({ "params": params, "date": args.date });
    for doubt in client
        .workspace
        .flows
        .get(flow)
        .iter()
        .flat_map(|flow| &flow.doubts)
    {
        say(format!(
            "warning: {doubt}; {}",
            doubt.hint().unwrap_or_default()
        ));
    }
    if args.dry_run {
        context.show(
            client.post(&route("flows", flow, "/plan"), request)?,
            |card| print_plan(&card),
        );
        return Ok(None);
    }
    let card: Card = client.post(&route("flows", flow, "/runs"), request)?;
    if args.detach {
        context.show(&card, |card| print(card.id.to_string()));
    }
    Ok(Some(card.id))
}

impl Run<'_> {
    /// Returns the signal that cut it short, if one did.
    fn work(&mut self, progress: &mut Progress, stops: &Receiver<i32>) -> Result<Option<i32>> {
        loop {
            self.client.workspace.require_in_place()?;
            self.find_engine()?;
            match self
                .activity()
                .and_then(|activity| progress.update(&activity).map(|()| activity.busy))
            {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                // The attempts are safe, and a full disk often empties again.
                Err(error) if error.kind() == ErrorKind::Unavailable && self.station.is_some() => {}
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
        self.station
            .take_if(|station| station.host.is_deposed())
            .into_iter()
            .for_each(Station::stop);
        if self.station.is_some() || self.client.servers.is_some() {
            return Ok(());
        }
        if let Some(holder) = self
            .client
            .holder()?
            .filter(|holder| holder.role != Role::Command)
        {
            if !std::mem::replace(&mut self.following, true) {
                say(format!(
                    "following {holder}{}",
                    if self.slots.is_some() {
                        ", which has its own -j"
                    } else {
                        ""
                    }
                ));
            }
            return Ok(());
        }
        match Host::open(&self.client.workspace, Role::Run) {
            Err(error) if error.kind() == ErrorKind::Busy => {}
            host => {
                self.station = Some(Station::start(
                    host?,
                    Share {
                        slots: self.slots,
                        within: self.within,
                        only_tagged: false,
                    },
                    None,
                )?)
            }
        }
        Ok(())
    }

    fn activity(&self) -> Result<Activity> {
        self.client.post(
            "/v1/activity",
            json!({ "until": self.until, "within": self.within }),
        )
    }
}
