//! A server's pass over the flows: noticing them, firing schedules, and watching files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use relevo_core::Result;
use relevo_core::internal::*;
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Values, writes};
use relevo_definitions::stamp::Stamp;
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_runner::{describe_file, expand};
use relevo_service::alerts::{Finding, reconcile};
use relevo_service::runs::{broken_flows, queue_behind_others, run_card};
use relevo_service::scheduler::{self, schedule_text};

use super::Host;

/// A file that has not changed for this long has stopped growing.
const SETTLED_AFTER: Duration = Duration::from_secs(2);
const BROKEN: &str = "flow";

#[derive(Default)]
pub struct Triggers {
    /// By flow and path: how the file looked, and since when; no time once it has been dealt with.
    looks: HashMap<String, HashMap<String, (Stamp, Option<Instant>)>>,
    /// Why a watched file could not start its run, by flow.
    refused: BTreeMap<String, relevo_core::Error>,
}

impl Triggers {
    pub fn pass(&mut self, host: &Host) -> Result<()> {
        let exists = |path: &str| host.exists(path);
        let mut broken: BTreeMap<_, _> =
            broken_flows(&host.workspace, &exists).into_iter().collect();
        self.refused.clear();
        let (entries, mut names) = (host.workspace.flows.entries(), HashSet::new());
        // One that parses but cannot run still has its firings, each skipped with that reason.
        for flow in entries
            .iter()
            .filter(|entry| names.insert(&entry.name))
            .flat_map(|entry| &entry.parsed)
        {
            notice(host, flow)?;
            scheduler::pass(&host.engine, &host.workspace, flow, Time::now(), &exists)?;
            if let Some(watch) = watch_of(host, flow).filter(|_| !broken.contains_key(&flow.name)) {
                self.watch(host, flow, &watch)?;
            }
        }
        broken.append(&mut self.refused);
        let finding = |(name, error): (String, relevo_core::Error)| {
            let reason = Reason::new(
                Code::DefinitionBroken,
                format!("the flow `{name}` cannot run: {error}"),
            );
            Finding::attention(
                format!("{BROKEN}:{name}"),
                reason.with_hint(
                    error
                        .hint()
                        .unwrap_or("correct its file; it is read again by itself"),
                ),
            )
        };
        reconcile(
            &host.engine,
            &host.workspace,
            &[BROKEN],
            broken.into_iter().map(finding).collect(),
        )
    }

    fn watch(&mut self, host: &Host, flow: &Flow, watch: &str) -> Result<()> {
        let (root, earlier) = (&host.workspace.root, self.looks.remove(&flow.name));
        let (is_first_look, mut earlier, mut looks) = (
            earlier.is_none(),
            earlier.unwrap_or_default(),
            HashMap::new(),
        );
        for path in watched(host, watch) {
            let Some(stamp) = Stamp::of(&root.join(&path)) else {
                continue;
            };
            let mut since = earlier
                .remove(&path)
                .filter(|(known, _)| *known == stamp)
                .map_or(Some(Instant::now()), |(_, since)| since);
            if since.is_some_and(|since| since.elapsed() >= SETTLED_AFTER)
                && self.deal_with(host, flow, &path, stamp.changed())?
            {
                since = None;
            }
            looks.insert(path, (stamp, since));
        }
        // A file that comes back is new again; but not every file of a disk that was only unplugged.
        if (is_first_look || !earlier.is_empty()) && root.join(fixed_part(watch)).exists() {
            let name = flow.name.clone();
            let known: Vec<_> = host.engine.look(move |state| {
                state
                    .flow_marks()
                    .get(&name)
                    .into_iter()
                    .flat_map(|mark| mark.files.keys().cloned())
                    .collect()
            })?;
            for path in known.into_iter().filter(|path| !host.exists(path)) {
                trigger(
                    host,
                    flow,
                    Change::FileSeen {
                        flow: flow.name.clone(),
                        path,
                        hash: None,
                        run: None,
                    },
                    None,
                )?;
            }
        }
        self.looks.insert(flow.name.clone(), looks);
        Ok(())
    }

    /// Returns whether it is done with this file; if not, the next pass looks again.
    fn deal_with(&mut self, host: &Host, flow: &Flow, item: &str, changed: Time) -> Result<bool> {
        let (name, path) = (flow.name.clone(), composed(item));
        let wanted = path.clone();
        let (known, started) = host.engine.look(move |state| {
            let mark = state.flow_marks().get(&name);
            let started = mark
                .into_iter()
                .flat_map(|mark| mark.open_runs.iter())
                .map(|run| state.status(run))
                .filter(|run| run.attempts > 0);
            (
                mark.and_then(|mark| mark.files.get(&wanted).cloned()),
                started.collect(),
            )
        })?;
        let (known_hash, its_run) = known.unzip();
        let may_write = |run: &Dossier| {
            Some(run.status.id) == its_run.flatten()
                || written_by(host, run)
                    .iter()
                    .any(|output| covers(output, &path))
        };
        if host.engine.dossiers(started)?.iter().any(may_write) {
            return Ok(false);
        }
        let Some(file) = describe_file(&host.workspace.root, item) else {
            return Ok(false);
        };
        if known_hash.as_ref() == Some(&file.hash) {
            return Ok(true);
        }
        let its_run = its_run
            .flatten()
            .map(|run| host.engine.dossier(run.into()))
            .transpose()?;
        let seen = Change::FileSeen {
            flow: flow.name.clone(),
            path: path.clone(),
            hash: Some(file.hash),
            run: its_run.as_ref().map(|run| run.status.id),
        };
        if its_run.is_some_and(|run| accounts_for(host, &run, &path, changed))
            || written_by_recent_run(host, flow, &path, changed)?
        {
            return trigger(host, flow, seen, None).map(|()| true);
        }
        let values = Values {
            date: flow.date_at(Time::now()),
            item: Some(item.to_owned()),
            ..Values::default()
        };
        let started = run_card(&host.workspace, flow, values, Fields::new(), &|path| {
            host.exists(path)
        })
        .and_then(|mut card| {
            if flow.overlap != "allow" {
                queue_behind_others(&mut card, flow);
            }
            trigger(host, flow, seen, Some(card))
        });
        Ok(started
            .map_err(|error| self.refused.insert(flow.name.clone(), error))
            .is_ok())
    }
}

/// Whether a change to the file needs no new run: its run has yet to read it, or made that change itself.
fn accounts_for(host: &Host, run: &Dossier, path: &str, changed: Time) -> bool {
    let Some(began) = run
        .history
        .iter()
        .find(|event| matches!(event.change, Change::Claimed { .. }))
    else {
        return !run.status.state.has_ended();
    };
    let ended = run.history.iter().rfind(|event| {
        matches!(
            event.change,
            Change::Completed { .. } | Change::Failed { .. } | Change::Cancelled { .. }
        )
    });
    // A run that declares its outputs is taken at its word, so a person's edit meanwhile gets a run of its own.
    let outputs = written_by(host, run);
    ended.is_some_and(|ended| (began.time - Span::from_millis(10)..=ended.time).contains(&changed))
        && (outputs.is_empty() || outputs.iter().any(|output| covers(output, path)))
}

/// The outputs of a run that failed are in no event, and must not start the next.
fn written_by_recent_run(host: &Host, flow: &Flow, path: &str, changed: Time) -> Result<bool> {
    const RECENT: usize = 50;
    let name = flow.name.clone();
    let unfinished = host.engine.look(move |state| {
        let ended = [CardState::Failed, CardState::Cancelled]
            .into_iter()
            .flat_map(|ending| state.in_state(ending).iter().rev().take(RECENT));
        ended
            .filter(|&card| state.flow_of(card) == Some(&name))
            .map(|card| state.status(card))
            .collect()
    })?;
    let declares_it = |run: &&Dossier| {
        written_by(host, run)
            .iter()
            .any(|output| covers(output, path))
    };
    Ok(host
        .engine
        .dossiers(unfinished)?
        .iter()
        .filter(declares_it)
        .any(|run| accounts_for(host, run, path, changed)))
}

fn watch_of(host: &Host, flow: &Flow) -> Option<String> {
    flow.watch
        .as_ref()
        .filter(|_| !flow.disabled)
        .map(|watch| host.workspace.as_recorded(watch))
}

fn written_by(host: &Host, run: &Dossier) -> Vec<String> {
    writes(&run.fields)
        .iter()
        .map(|output| host.workspace.as_recorded(output))
        .collect()
}

fn watched(host: &Host, watch: &str) -> Vec<String> {
    let is_hidden = |path: &String| {
        path.rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with('.'))
    };
    // Each run would write a note, and each note start a run.
    let mirror = host.workspace.settings.current().mirror;
    let is_mirrored = |path: &String| mirror && covers(BOARD_FOLDER, path);
    expand(&host.workspace.root, None, watch)
        .into_iter()
        .filter(|path| !is_hidden(path) && !is_mirrored(path))
        .collect()
}

/// Notes a new or changed trigger. From then on, and not before, firings and files count.
fn notice(host: &Host, flow: &Flow) -> Result<()> {
    let (name, schedule, watch) = (flow.name.clone(), schedule_text(flow), watch_of(host, flow));
    let known = host
        .engine
        .look(move |state| {
            state
                .flow_marks()
                .get(&name)
                .map(|mark| (mark.schedule.clone(), mark.watch.clone()))
        })?
        .unwrap_or_default();
    if (&known.0, &known.1) == (&schedule, &watch) {
        return Ok(());
    }
    let present = watch
        .iter()
        .filter(|_| known.1 != watch && !flow.process_existing)
        .flat_map(|watch| watched(host, watch));
    let files = present
        .filter_map(|path| describe_file(&host.workspace.root, &composed(&path)))
        .collect();
    trigger(
        host,
        flow,
        Change::FlowNoticed {
            flow: flow.name.clone(),
            schedule,
            watch,
            files,
        },
        None,
    )
}

fn trigger(host: &Host, flow: &Flow, change: Change, card: Option<CardSpec>) -> Result<()> {
    host.engine
        .command(
            &Actor::schedule(&flow.name),
            Command::trigger(change, card)?,
        )
        .map(drop)
}
