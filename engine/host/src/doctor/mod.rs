//! Checks of a whole set-up, for `relevo doctor`.
//!
//! Each check returns [`Diagnosis`] values and changes nothing. None calls a model, and only
//! [`try_channels`] sends anything.

mod agents;
mod confinement;
mod diagnosis;
mod disk;
mod flows;
mod harnesses;
mod programs;
mod settings;
mod shell;
mod skills;

pub use agents::check_agents;
pub use confinement::check_confinement;
pub use diagnosis::{Diagnosis, Level};
pub use disk::check_disk;
pub use flows::check_flows;
pub use programs::ProgramCheck;
pub use settings::{check_settings, try_channels};
pub use shell::programs_in;
pub use skills::check_skills;
