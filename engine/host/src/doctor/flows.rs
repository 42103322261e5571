//! Whether every flow could run.

use relevo_core::Error;
use relevo_definitions::workspace::Workspace;

use super::diagnosis::Diagnosis;
use crate::alerts::conflict_copies;
use crate::runs::{Exists, broken_flows, idle_watch};

/// Each flow that is broken or watches nothing, each template in a command, and each conflict copy.
pub fn check_flows(workspace: &Workspace, exists: Exists) -> Vec<Diagnosis> {
    let entries = workspace.flows.entries();
    let broken = broken_flows(workspace, exists);
    let mut found = Vec::new();
    for (_name, error) in &broken {
        found.push(Diagnosis::of_error("flow_broken", error));
    }
    for flow in entries.iter().flat_map(|entry| &entry.parsed) {
        found.extend(
            idle_watch(workspace, flow).map(|doubt| Diagnosis::of_doubt("idle_watch", &doubt)),
        );
        for doubt in &flow.doubts {
            found.push(Diagnosis::of_doubt("template_in_command", doubt));
        }
    }
    for copy in conflict_copies(workspace) {
        let doubt = Error::invalid(copy.message).with_hint(copy.hint.unwrap_or_default());
        found.push(Diagnosis::of_doubt("conflict_copy", &doubt));
    }
    if broken.is_empty() && !entries.is_empty() {
        let message = format!("every flow loads ({})", entries.len());
        found.push(Diagnosis::ok("flows", message));
    }
    found
}
