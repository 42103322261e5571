//! Finds out whether a harness that is down works again, and whether one in reserve still does.
//!
//! A probe is a one-line prompt. It belongs to no card, so no card can keep a harness down.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use relevo_core::internal::{
    AgentPlan, Allowance, ClientEnding, Exit, Now, Outage, Plan, Source, Step, StepEnd, outage,
};
use relevo_core::{CardSpec, Change, Code, FileRecord, Intent, Reason, Result, Span, Time};
use relevo_definitions::agents::Agent;
use relevo_harness::{HarnessKind, Style};
use relevo_protocol::holder::Role;
use relevo_runner::{AttemptFolder, Board, Driver, SecretMissing, priced_usage};

use crate::agents::{Choice, PROBE_PROMPT, agent_plan, usable};
use crate::alerts;
use crate::attempt::{Attempts, engine_trouble, mark_down};
use crate::confinement::full_confinement;
use crate::credentials::credentials;
use crate::locking::lock;
use crate::supervisor::{EVERY_SECOND, Service};

const FIRST_DELAY: Span = Span::from_secs(5);
const LONGEST_DELAY: Span = Span::from_secs(600);
const LONGEST_UNUSED: Span = Span::from_secs(7 * 86_400);
const TIME_LIMIT: Span = Span::from_secs(90);
const LOG_LIMIT: u64 = 1 << 20;
/// Set for a probe's processes, whose reports go nowhere.
pub const PROBE_VARIABLE: &str = "RELEVO_PROBE";

/// The service that probes. Clones share what has been tried.
#[derive(Clone)]
pub struct Prober {
    attempts: Arc<Attempts>,
    started: Time,
    looked_for_reserves: Option<Instant>,
    /// By harness. Holding it is the turn to probe.
    probes: Arc<Mutex<BTreeMap<String, Probes>>>,
}

/// Why a harness is probed.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Outage(Code),
    Reserve,
}

/// What a probe found.
enum Probe {
    Sound,
    /// It said why it cannot work, and that has been recorded.
    MarkedDown,
    /// It gave no answer, and this is all that is known.
    Silent(String),
}

/// The probes of one harness.
#[derive(Clone, Copy)]
struct Probes {
    count: u32,
    /// When it was last probed, or else went down.
    last: Time,
}

impl Service for Prober {
    fn name(&self) -> &'static str {
        "prober"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        self.probe_due()?;
        self.probe_reserves()?;
        Ok(EVERY_SECOND)
    }

    /// Several harnesses may each take the whole time limit.
    fn patience(&self) -> Duration {
        Duration::from(TIME_LIMIT) * 10
    }
}

impl Prober {
    /// Any outage from before now is probed at once: whoever restarted the engine may have cured it.
    pub fn new(attempts: Arc<Attempts>) -> Self {
        Self {
            attempts,
            started: Time::now(),
            looked_for_reserves: None,
            probes: Arc::default(),
        }
    }

    /// Probes each harness whose turn has come.
    pub fn probe_due(&self) -> Result<()> {
        let board = &self.attempts.board;
        if board.role == Role::Command {
            return Ok(());
        }
        let mut all_probes = lock(&self.probes);
        let mut outcome = Ok(());
        for (name, outage) in board.engine.look(|state| state.outages().clone())? {
            // One on a remote worker is tried by its cards.
            let is_on_a_worker = outage.harness.contains('@');
            let probes = probes_during(&outage, all_probes.get(&name));
            if is_on_a_worker || !self.is_due(&outage, probes) {
                continue;
            }
            outcome = outcome.and(self.probe_outage(&outage));
            all_probes.insert(
                name,
                Probes {
                    count: probes.count + 1,
                    last: Time::now(),
                },
            );
        }
        outcome
    }

    /// Probes each harness that some agent would fall back on, and that has not been used for a week.
    fn probe_reserves(&mut self) -> Result<()> {
        let board = &self.attempts.board;
        let settings = board.settings();
        let names: Vec<_> = settings
            .harnesses
            .keys()
            .cloned()
            .chain(HarnessKind::all().map(|kind| kind.name().to_owned()))
            .collect();
        let unused = board.engine.look(move |state| {
            let is_unused = |name: &&String| {
                let since = state.harness_unused_since(name);
                since.is_some_and(|since| Time::now().since(since) > LONGEST_UNUSED)
                    && !state.outages().contains_key(*name)
            };
            names
                .iter()
                .filter(is_unused)
                .cloned()
                .collect::<BTreeSet<_>>()
        })?;
        // Listing the profiles reads the disk.
        if unused.is_empty()
            || self
                .looked_for_reserves
                .is_some_and(|last| last.elapsed() < Duration::from(settings.round))
        {
            return Ok(());
        }
        self.looked_for_reserves = Some(Instant::now());

        let _turn = lock(&self.probes);
        let mut reserves = BTreeMap::new();
        for entry in board.workspace.agents.entries().iter() {
            // A broken profile, or one that no harness can run, falls back on nothing.
            let Ok(agent) = &entry.parsed else { continue };
            for choice in usable(agent, &settings, None).unwrap_or_default() {
                if choice.is_fallback && unused.contains(&choice.name) {
                    reserves.insert(choice.name.clone(), choice.model_for(agent).cloned());
                }
            }
        }
        for (name, model) in reserves {
            if let Probe::Silent(tail) = self.probe(&name, model.as_ref(), Occasion::Reserve)? {
                let reason = Reason::new(
                    Code::Crash,
                    format!("it is in reserve, and failed its weekly probe: {tail}"),
                );
                board.announce(Change::HarnessDown {
                    harness: name,
                    reason,
                    until: None,
                    model,
                    only_model: false,
                })?;
            }
        }
        Ok(())
    }

    fn is_due(&self, outage: &Outage, probes: Probes) -> bool {
        let now = Time::now();
        match outage.until {
            Some(reset) if now < reset => return false,
            Some(reset) if reset > probes.last => return true,
            _ => {}
        }
        if probes.count == 0 && outage.since < self.started {
            return true;
        }
        let first_delay = FIRST_DELAY.min(self.attempts.board.settings().round);
        let delay = Span::from_millis(first_delay.millis() << probes.count.min(20));
        now >= probes.last + delay.min(LONGEST_DELAY)
    }

    fn probe_outage(&self, known: &Outage) -> Result<()> {
        let board = &self.attempts.board;
        let occasion = Occasion::Outage(known.reason.code);
        if !matches!(
            self.probe(&known.harness, known.model.as_ref(), occasion)?,
            Probe::Sound
        ) {
            return Ok(());
        }
        let model = known.held_model().map(str::to_owned);
        board.announce(Change::HarnessUp {
            harness: known.harness.clone(),
            model,
        })?;
        alerts::update_gates(board)
    }

    fn probe(&self, name: &str, model: Option<&String>, occasion: Occasion) -> Result<Probe> {
        let board = &self.attempts.board;
        // One that has left the settings can hold nothing up.
        let Ok(harness) = board.settings().harness_named(name) else {
            return Ok(Probe::Sound);
        };
        let is_script = harness.kind().style() == Style::Script;
        let plan = self.plan(
            Choice {
                name: name.to_owned(),
                harness,
                is_fallback: false,
            },
            model,
        );
        let end = match self
            .run(name, &plan)
            .map_err(io::Error::downcast::<SecretMissing>)
        {
            Ok(end) => end,
            Err(Ok(SecretMissing(reason))) => return Ok(Probe::Silent(reason.message)),
            Err(Err(error)) => return Err(engine_trouble(error)),
        };

        let agent = plan.agent.unwrap_or_default();
        let usage = Some(priced_usage(&agent, end.report.as_deref()))
            .filter(|usage| usage.input_tokens > Some(0));
        // A harness may be down for weeks, and the probes that get nowhere would fill the log.
        if usage.is_some() || occasion == Occasion::Reserve {
            board.announce(Change::Probed {
                harness: name.to_owned(),
                usage: usage.map(Box::new),
            })?;
        }
        if let Some(reason) = outage(&end) {
            mark_down(board, &agent.brief, reason, &end)?;
            return Ok(Probe::MarkedDown);
        }

        // A script may well fail on a prompt that is no card. What matters is that it ran.
        let script_ran = is_script
            && matches!(end.exit, Exit::Status(_))
            && occasion != Occasion::Outage(Code::Crash);
        Ok(if has_answered(&end) || script_ran {
            Probe::Sound
        } else {
            Probe::Silent(end.tail)
        })
    }

    fn folder(&self, harness: &str) -> AttemptFolder {
        AttemptFolder::for_probe(&self.attempts.board.workspace.store, harness)
    }

    /// It asks this model, and gives it no tools.
    fn plan(&self, choice: Choice, model: Option<&String>) -> Plan {
        let board = &self.attempts.board;
        let profile = Agent {
            tools: Some(Vec::new()),
            model_by_harness: model
                .into_iter()
                .map(|model| (choice.name.clone(), model.clone()))
                .collect(),
            ..Agent::default()
        };
        let program = self.attempts.machine.program.to_string_lossy();
        let agent = AgentPlan {
            prompt: PROBE_PROMPT.to_owned(),
            ..agent_plan(&profile, &choice, &board.settings(), &program)
        };
        let settings = board.settings();
        let mut confinement =
            full_confinement(&board.workspace, &settings, &self.attempts.machine.program);
        // It runs as a card would, so that a login which the walls keep from the client shows as missing.
        if settings.confine && board.walls_proof.require().is_ok() {
            confinement.steps = vec![Step::Work];
            confinement.grants = vec![Allowance::Read(".".to_owned())];
            confinement.cache_name = "probes".to_owned();
        }
        Plan {
            confinement,
            workspace: board.workspace.root.clone(),
            fields: CardSpec::titled("probe"),
            card_file: serde_json::json!({ "title": "probe" }),
            env: [(PROBE_VARIABLE.to_owned(), "1".to_owned())].into(),
            agent: Some(agent),
            timeout: TIME_LIMIT,
            log_limit: LOG_LIMIT,
            ..Plan::default()
        }
    }

    fn run(&self, harness: &str, plan: &Plan) -> io::Result<StepEnd> {
        let board = &self.attempts.board;
        let workspace = &board.workspace;
        let credentials = credentials(
            plan,
            None,
            self.attempts.search_path(),
            workspace,
            &board.settings(),
        );
        let folder = self.folder(harness);
        folder.begin(plan)?;
        let processes = &*self.attempts.machine.processes;
        let driver = Driver::new(plan, &credentials, &NoBoard, processes, &workspace.store)
            .in_folder(folder);
        driver.prepare()?;
        Ok(driver.work()?.end)
    }
}

/// A relapse keeps the delay that had been reached, so a harness that flaps does so ever more slowly.
fn probes_during(outage: &Outage, earlier: Option<&Probes>) -> Probes {
    // A probe that a false clock dated in the future would hold up the next until then.
    match earlier.filter(|earlier| earlier.last <= Time::now()) {
        Some(earlier) if outage.since.since(earlier.last) < LONGEST_DELAY => Probes {
            count: earlier.count,
            last: earlier.last.max(outage.since),
        },
        _ => Probes {
            count: 0,
            last: outage.since,
        },
    }
}

/// A refusal of the request is an answer too: the model was reached.
fn has_answered(end: &StepEnd) -> bool {
    let was_heard = end
        .report
        .as_ref()
        .is_some_and(|report| report.worked || report.ending == Some(ClientEnding::BadRequest));
    end.went_well() || was_heard
}

/// A probe records nothing.
struct NoBoard;

impl Board for NoBoard {
    fn record(&self, _change: Change) -> io::Result<()> {
        Ok(())
    }

    fn progress(&self) -> io::Result<(Option<Intent>, bool)> {
        Ok((None, false))
    }

    fn keep(&self, _content: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn underived(&self, _outputs: &[FileRecord]) -> io::Result<Option<(String, String)>> {
        Ok(None)
    }
}
