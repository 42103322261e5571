//! `relevo replay`: runs one past attempt again in a scratch copy, and shows what differs.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use relevo_core::{Error, Result};
use relevo_host::Host;
use relevo_host::replay::{
    Listener, Replay, ReplayRequest, has_passed, is_about_an_output, may_need_whole_copy,
};
use relevo_projections::attempts::AttemptRow;
use relevo_protocol::past::{Difference, Report};

use super::context::{Context, require_good_settings};
use super::signals::stop_requests;
use crate::exit;
use crate::http::{Edge, Server};
use crate::output::{count, one_line, print, say, with_spinner};

/// How many lines of each diff are shown.
const DIFF_LINES: usize = 40;

/// The arguments of `relevo replay`.
#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if the work passes now, and 1 if it fails. It cannot undo what a command \
                  does outside the scratch copy."
)]
pub struct Args {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// Which attempt [default: the last that failed, or else the last]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Use today's profile, flow or fields with the recorded inputs, to test a fix
    #[arg(long)]
    current: bool,
    /// Take this input as it is today, such as a script that you have fixed (repeatable)
    #[arg(long, value_name = "PATH")]
    fresh: Vec<String>,
    /// Run the agent on this harness
    #[arg(long, value_name = "NAME")]
    harness: Option<String>,
    /// Ask for this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Have the card's reviewer judge the work, if that is an agent
    #[arg(long)]
    review: bool,
    /// The most dollars that the agent may spend
    #[arg(long, value_name = "USD")]
    budget: Option<f64>,
    /// Copy all of a large workspace, and not only the folders that the card names
    #[arg(long)]
    whole: bool,
    /// Make the scratch copy in this new or empty folder, and keep it [default: a temporary one]
    #[arg(long)]
    dir: Option<PathBuf>,
}

/// Exits 1 if the work fails in the replay.
pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let client = context.waiting_client()?;
    require_good_settings(&client.workspace)?;
    let as_recorded = |path: &String| context.recorded_path(&client.workspace, path);
    let request = ReplayRequest {
        card: args.card,
        attempt: args.attempt,
        current: args.current,
        fresh: args.fresh.iter().map(as_recorded).collect(),
        harness: args.harness,
        model: args.model,
        dir: args.dir,
        review: args.review,
        budget: args.budget,
        whole: args.whole,
    };
    let stops = OnceCell::new();
    let replay = |request| {
        let replay = with_spinner("copying the workspace", || {
            Replay::prepare(&client, request)
        })?;
        // Until there is an attempt to stop, a signal simply ends this process.
        let stops = stops
            .get_or_init(stop_requests)
            .as_ref()
            .map_err(Error::clone)?;
        with_spinner("replaying", || replay.run::<ScratchListener>(stops))
    };
    let mut report = replay(request.clone())?;
    if may_need_whole_copy(&report) {
        say("it failed in a partial copy, so it is tried in a whole one");
        report = replay(ReplayRequest {
            whole: true,
            ..request
        })?;
    }
    context.show(&report, print_report);
    Ok(exit::success_if(has_passed(&report)))
}

/// The API on the scratch board's socket, and on no network.
struct ScratchListener(Server);

impl Listener for ScratchListener {
    fn start(host: Arc<Host>) -> Result<Self> {
        Server::start(&Edge::new(host), None).map(Self)
    }

    fn stop(self) {
        self.0.stop();
    }
}

fn print_report(report: &Report) {
    let then = &report.then;
    let verdict = if report.same {
        "the same outcome"
    } else {
        "a different outcome"
    };
    print(one_line(&format!(
        "card {} ({}), attempt {}: {verdict}",
        then.card, then.title, then.attempt
    )));
    print(format!("  then  {}", describe_ending(then)));
    print(format!("  now   {}", describe_ending(&report.now)));

    if report.differences.is_empty() {
        print("Nothing that was recorded differs.");
    } else {
        print("What differs:");
    }
    for difference in &report.differences {
        print(format!("  {}", describe_difference(difference)));
        if let Some(diff) = &difference.diff {
            print_start_of(diff);
        }
    }
    if report.is_partial {
        say("folders that the card does not name were linked, and not copied; --whole copies them");
    }
    match &report.dir {
        Some(dir) => say(format!(
            "the scratch copy is {0}; `relevo -C {0} logs 1` shows the replay's output",
            dir.display()
        )),
        None => say(
            "the scratch copy was removed; --dir DIR keeps it, with the replay's log and outputs",
        ),
    }
}

pub(super) fn describe_ending(row: &AttemptRow) -> String {
    let mut text = match row.approved {
        Some(true) => "approved".to_owned(),
        Some(false) => "rejected".to_owned(),
        None => row.outcome.to_string(),
    };
    if let Some(reason) = &row.reason {
        text += &format!(", {reason}");
    } else if let Some(summary) = &row.summary {
        text += &format!(", {summary}");
    }
    one_line(&text)
}

fn describe_difference(difference: &Difference) -> String {
    let what = &difference.what;
    let mut text = match (difference.then.as_deref(), difference.now.as_deref()) {
        (Some(_), None) => format!("{what} is gone"),
        (None, Some(_)) if is_about_an_output(difference) => format!("{what} is new"),
        _ if difference.diff.is_some() => format!("{what} has changed"),
        (then, now) => {
            let then = then.unwrap_or("not set");
            format!("{what} was {then}, and is {}", now.unwrap_or_default())
        }
    };
    if !difference.in_replay {
        text += " (the replay had it as it was)";
    }
    one_line(&text)
}

fn print_start_of(diff: &str) {
    let mut lines = diff.lines();
    for line in lines.by_ref().take(DIFF_LINES) {
        print(format!("      {line}"));
    }
    let left_out = lines.count();
    if left_out > 0 {
        let lines = count(left_out, "line");
        print(format!("      and {lines} more; --json has them all"));
    }
}
