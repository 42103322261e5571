//! Whether every flow could run.

use relevo_definitions::workspace::Workspace;

use super::diagnosis::Diagnosis;
use crate::runs::{Exists, broken_flows};

/// Each flow that is broken, and each template in a command, where it is never filled.
pub fn check_flows(workspace: &Workspace, exists: Exists) -> Vec<Diagnosis> {
    let entries = workspace.flows.entries();
    let broken = broken_flows(workspace, exists);
    let mut found = Vec::new();
    for (_name, error) in &broken {
        found.push(Diagnosis::of_error("flow_broken", error));
    }
    for flow in entries.iter().flat_map(|entry| &entry.parsed) {
        for doubt in &flow.doubts {
            found.push(Diagnosis::of_doubt("template_in_command", doubt));
        }
    }
    if broken.is_empty() && !entries.is_empty() {
        let message = format!("every flow loads ({})", entries.len());
        found.push(Diagnosis::ok("flows", message));
    }
    found
}
