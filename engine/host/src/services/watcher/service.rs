//! The pass over all watches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use relevo_core::internal::Now;
use relevo_core::{Code, Reason, Result};
use relevo_definitions::flows::Flow;

use super::watch::Watch;
use crate::alerts::{Finding, reconcile};
use crate::board::OpenBoard;
use crate::locking::lock;
use crate::runs::{broken_flows, idle_watch};
use crate::services::flow_checker::{RefusedRuns, Triggers, for_each_flow};
use crate::supervisor::{EVERY_SECOND, Service};
use crate::undo;

const ALERT_KIND: &str = "watch";

/// The service that looks at the watched folders.
pub struct Watcher {
    board: Arc<OpenBoard>,
    refused_runs: RefusedRuns,
    /// By flow.
    watches: HashMap<String, Watch>,
}

impl Service for Watcher {
    fn name(&self) -> &'static str {
        "watcher"
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        // The files that an undo brings back are to start no run, and the log does not know them yet.
        if undo::is_under_way(&self.board) {
            return Ok(EVERY_SECOND);
        }
        let board = self.board.clone();
        let mut earlier = std::mem::take(&mut self.watches);
        let mut broken = None;
        let mut refused = BTreeMap::new();
        let mut findings = Vec::new();
        let outcome = for_each_flow(&board, |flow| {
            let mut troubles = Vec::from_iter(idle_watch(&board.workspace, flow).map(|error| {
                Reason::new(Code::DefinitionBroken, error.to_string())
                    .with_hint(error.hint().unwrap_or_default())
            }));
            let mut outcome = Ok(());
            if let Some(pattern) = Triggers::of(&board, flow).watch {
                let broken = broken.get_or_insert_with(|| {
                    broken_flows(&board.workspace, &|path| board.exists(path))
                });
                let is_broken = broken.iter().any(|(name, _)| *name == flow.name);
                if !is_broken && Triggers::noted(&board, flow)?.watch.as_ref() == Some(&pattern) {
                    let known = earlier
                        .remove(&flow.name)
                        .filter(|watch| watch.pattern == pattern);
                    let mut watch = known.unwrap_or_else(|| Watch::new(pattern));
                    outcome = watch.pass(&board, flow, now);
                    troubles.extend(watch.troubles());
                    refused.extend(
                        watch
                            .refusal()
                            .map(|error| (flow.name.clone(), error.clone())),
                    );
                    self.watches.insert(flow.name.clone(), watch);
                }
            }
            findings.extend(finding(flow, troubles));
            outcome
        });
        *lock(&self.refused_runs) = refused;
        outcome?;
        reconcile(&board.engine, &board.workspace, &[ALERT_KIND], findings)?;
        Ok(EVERY_SECOND)
    }

    /// A burst of new files is hashed in one pass.
    fn patience(&self) -> Duration {
        Duration::from_secs(1800)
    }
}

impl Watcher {
    /// It tells the flow checker, through `refused_runs`, of runs that cannot be made.
    pub fn new(board: Arc<OpenBoard>, refused_runs: RefusedRuns) -> Self {
        Self {
            board,
            refused_runs,
            watches: HashMap::new(),
        }
    }
}

fn finding(flow: &Flow, mut troubles: Vec<Reason>) -> Option<Finding> {
    for trouble in &mut troubles {
        trouble.message = format!("the flow `{}`: {}", flow.name, trouble.message);
    }
    Finding::covering(format!("{ALERT_KIND}:{}", flow.name), troubles)
}
