//! The user's own script. All that it prints counts as the agent's words, so only its exit status
//! can say how it ended.

use relevo_core::internal::ClientEnding;
use serde_json::Value;

use crate::harness::{Harness, ProcessEnd, Style};
use crate::launch::{Launch, Setup};
use crate::transcript::Transcript;

/// `EX_TEMPFAIL` in sysexits.h.
const USAGE_LIMIT_STATUS: i32 = 75;
/// `EX_NOPERM` in sysexits.h.
const SIGNED_OUT_STATUS: i32 = 77;

pub struct Command;

impl Harness for Command {
    fn name(&self) -> &'static str {
        "command"
    }

    fn style(&self) -> Style {
        Style::Script
    }

    fn program(&self) -> Option<&'static str> {
        None
    }

    fn configure(&self, setup: &Setup, launch: &mut Launch) {
        if let Some(model) = setup.model() {
            launch.set_variable("RELEVO_MODEL", model);
        }
        if setup.limits_tools() {
            launch.cannot_enforce("tools");
        }
    }

    /// A script has no events.
    fn read_event(&self, _transcript: &mut Transcript, _event: &Value) {}

    fn read_end(&self, transcript: &mut Transcript, end: ProcessEnd) {
        let stderr = transcript.stderr().to_owned();
        match end {
            ProcessEnd::Status(0) => transcript.end(ClientEnding::Finished, ""),
            ProcessEnd::Status(USAGE_LIMIT_STATUS) => {
                transcript.end(ClientEnding::UsageLimit, &stderr);
            }
            ProcessEnd::Status(SIGNED_OUT_STATUS) => {
                transcript.end(ClientEnding::SignedOut, &stderr);
            }
            ProcessEnd::Status(_) | ProcessEnd::Faulted => {}
            // A harness that dies before it has worked is suspected of being down. A script that
            // was ended from outside gives no grounds for that.
            ProcessEnd::Stopped | ProcessEnd::Prevented => transcript.report.worked = true,
        }
    }
}
