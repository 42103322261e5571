//! Proves on this machine what the engine relies on, with this very program in a scratch workspace.
//!
//! The project's tests have run only on Linux. These proofs are how a Mac, or an unusual disk, shows
//! that it behaves as they assume.

mod proofs;
mod scratch;

use relevo_core::Result;
use relevo_definitions::workspace::Workspace;

use crate::doctor::{Diagnosis, Level};
use proofs::Finding;
use scratch::Scratch;
pub use scratch::own_command;

/// The code of the one proof that a workspace without agents can do without.
pub const CONFINEMENT: &str = "self_test_confinement";

type Proof = fn(&mut Scratch) -> Result<Finding>;

const PROOFS: [(&str, &str, Proof); 5] = [
    (
        "self_test_store",
        "the store",
        proofs::store_survives_a_kill,
    ),
    (
        "self_test_processes",
        "ending processes",
        proofs::process_tree_is_ended,
    ),
    ("self_test_adoption", "adoption", proofs::attempt_is_adopted),
    (CONFINEMENT, "confinement", proofs::confinement_holds),
    (
        "self_test_service",
        "the service's files",
        proofs::service_files_are_valid,
    ),
];

/// A line about the machine, and then one for each proof. The workspace's own board is not touched.
pub fn run(workspace: &Workspace) -> Vec<Diagnosis> {
    let system = rustix::system::uname();
    let [name, release, processor] =
        [system.sysname(), system.release(), system.machine()].map(|part| part.to_string_lossy());
    let machine = format!(
        "relevo {} on {name} {release}, {processor}",
        env!("CARGO_PKG_VERSION")
    );

    let mut report = vec![Diagnosis::new(Level::Ok, "self_test_machine", machine)];
    for (code, subject, proof) in PROOFS {
        report.push(
            match Scratch::inside(workspace).and_then(|mut scratch| proof(&mut scratch)) {
                Ok(Finding::Proved(shown)) => {
                    Diagnosis::new(Level::Ok, code, format!("{subject}: {shown}"))
                }
                Ok(Finding::NotChecked(cause)) => Diagnosis::new(
                    Level::Warning,
                    code,
                    format!("{subject}: not checked, since {cause}"),
                ),
                Err(error) => Diagnosis::new(
                    Level::Error,
                    code,
                    format!("{subject}: {}", error.message()),
                ),
            },
        );
    }
    report
}
