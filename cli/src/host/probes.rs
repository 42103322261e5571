//! Finding out whether a harness that is down works again. A probe belongs to no card, so no card can keep it down.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;

use relevo_core::Result;
use relevo_core::internal::*;
use relevo_definitions::agents::Agent;
use relevo_runner::{AttemptFolder, Board, Driver};
use relevo_service::agents::{Choice, PROBE_PROMPT, agent_plan};
use relevo_service::{alerts, credentials};

use super::agents::lock;
use super::{Host, Role};

const FIRST_DELAY: Span = Span::from_secs(5);
const LONGEST_DELAY: Span = Span::from_secs(600);
const TIME_LIMIT: Span = Span::from_secs(90);
/// Set for a probe's processes, whose reports go nowhere.
pub const PROBE_VARIABLE: &str = "RELEVO_PROBE";

/// For each harness: how often it was probed, and when last.
#[derive(Default)]
pub struct Probes(Mutex<BTreeMap<String, (u32, Time)>>);

struct NoBoard;

impl Board for NoBoard {
    fn record(&self, _: Change) -> io::Result<()> {
        Ok(())
    }

    fn progress(&self) -> io::Result<(Option<Intent>, bool)> {
        Ok((None, false))
    }

    fn keep(&self, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn work_ended(&self, _: &StepEnd, _: Option<Change>) -> io::Result<()> {
        Ok(())
    }

    fn underived(&self, _: &[FileRecord]) -> io::Result<Option<(String, String)>> {
        Ok(None)
    }
}

impl Host {
    /// Probes each harness whose turn has come.
    pub fn probe_harnesses(&self) -> Result<()> {
        if self.role == Role::Command {
            return Ok(());
        }
        let mut probes = lock(&self.probes.0);
        let first_delay = FIRST_DELAY.min(self.workspace.settings.current().round);
        // One on a remote worker is tried by its cards.
        for (name, outage) in self
            .engine
            .look(|state| state.outages().clone())?
            .into_iter()
            .filter(|(name, _)| !name.contains('@'))
        {
            // A relapse keeps the delay that had been reached, so that a harness that flaps does so ever more slowly.
            let earlier = probes
                .get(&name)
                .copied()
                // A probe that a false clock dated in the future would hold up the next until then.
                .filter(|(_, last)| *last <= Time::now())
                .filter(|(_, last)| outage.since.since(*last) < LONGEST_DELAY);
            let (count, last) = earlier.map_or((0, outage.since), |(count, last)| {
                (count, last.max(outage.since))
            });
            let delay = Span::from_millis(first_delay.millis() << count.min(20)).min(LONGEST_DELAY);
            // An outage from before this engine started is tried at once: whoever restarted it may have cured it.
            let just_reset = outage.until.is_some_and(|reset| reset > last);
            let waits = !just_reset
                && (count > 0 || outage.since >= self.started)
                && Time::now() < last + delay;
            if waits || outage.until.is_some_and(|reset| Time::now() < reset) {
                continue;
            }
            self.probe(&name, &outage)?;
            probes.insert(name, (count + 1, Time::now()));
        }
        Ok(())
    }

    fn probe(&self, name: &str, known: &Outage) -> Result<()> {
        // One that has left the settings can hold nothing up.
        if let Ok(harness) = self.workspace.settings.current().harness_named(name) {
            let (brief, end) = match self.run_probe(
                Choice {
                    name: name.to_owned(),
                    harness,
                    is_fallback: false,
                },
                known,
            ) {
                Ok(ended) => ended,
                Err(error) => return Err(super::attempt::engine_trouble(error)),
            };
            if let Some(reason) = outage(&end) {
                return self.mark_down(&brief, reason, &end);
            }
            let answered = end.report.as_ref().is_some_and(|report| {
                report.worked || report.ending == Some(ClientEnding::BadRequest)
            });
            // A script may well fail on a prompt that is not a card; what matters is that its outage is over.
            let script_ran = matches!(end.exit, Exit::Status(_))
                && known.reason.code != Code::Crash
                && self.is_script(name);
            if !(end.went_well() || answered || script_ran) {
                return Ok(());
            }
        }
        self.engine.command(
            &Actor::engine(),
            Command::Announce(Change::HarnessUp {
                harness: name.to_owned(),
            }),
        )?;
        alerts::update_gates(&self.engine, &self.workspace)
    }

    fn is_script(&self, name: &str) -> bool {
        self.workspace
            .settings
            .current()
            .harness_named(name)
            .is_ok_and(|harness| harness.kind() == HarnessKind::Command)
    }

    fn run_probe(&self, choice: Choice, known: &Outage) -> io::Result<(Brief, StepEnd)> {
        let (workspace, settings) = (&self.workspace, self.workspace.settings.current());
        let folder = AttemptFolder::for_probe(&workspace.store, &choice.name);
        let asker = Agent {
            tools: Some(Vec::new()),
            model_by_harness: known
                .model
                .iter()
                .map(|model| (choice.name.clone(), model.clone()))
                .collect(),
            ..Agent::default()
        };
        let agent = AgentPlan {
            prompt: PROBE_PROMPT.to_owned(),
            ..agent_plan(&asker, &choice, &settings, &self.program.to_string_lossy())
        };
        let (brief, scratch) = (
            agent.brief.clone(),
            folder.path().to_string_lossy().into_owned(),
        );
        let plan = Plan {
            workspace: workspace.root.clone(),
            fields: CardSpec {
                outputs: vec![format!("{scratch}/reply")],
                ..CardSpec::titled("probe")
            },
            card_file: serde_json::json!({ "title": "probe" }),
            env: [(PROBE_VARIABLE.to_owned(), "1".to_owned())].into(),
            agent: Some(agent),
            timeout: TIME_LIMIT,
            log_limit: 1 << 20,
            ..Plan::default()
        };
        let credentials =
            credentials::credentials(&plan, None, self.search_path(), workspace, &settings);
        folder.begin(&plan)?;
        let driver = Driver::new(
            &plan,
            &credentials,
            &NoBoard,
            &self.keepers,
            &workspace.store,
        )
        .in_folder(folder);
        driver
            .prepare()
            .and_then(|_| driver.work())
            .map(|end| (brief, end))
    }
}
