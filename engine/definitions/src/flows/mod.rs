//! A flow: one Markdown file that is a template for a card, and for the cards under it.
//!
//! `parse` reads a file into a [`Flow`]. To start a run, the [`Instantiator`] fills its templates
//! with [`Values`], makes a card of each step, has `wiring` order the steps by their files, and has
//! `checks` refuse a run that could not work. Some values are known only during the run, and
//! `expansion` fills those: the items of an `each`, and the tasks of a plan.

mod checks;
mod data;
mod expansion;
mod flow;
mod instance;
mod parse;
mod paths;
mod result_paths;
mod schema;
mod size;
mod template;
mod variables;
mod webhook;
mod wiring;

pub use crate::cron::Cron;
pub use checks::Need;
pub use data::{elements_of, require_fit_element, steps_named_by, with_results};
pub use expansion::{for_item, for_task};
pub use flow::{CatchUp, Flow, Overlap, REBOOT, Step, machine_zone};
pub use instance::Instantiator;
pub use paths::{reads, writes};
pub use schema::schema;
pub use size::{size_of_card, within_run_limit};
pub use template::Values;
pub use template::has_placeholder;
pub use webhook::Webhook;
