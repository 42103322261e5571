//! The environment variables that hold a run's values. Commands read these in place of templates.

pub const DATE: &str = "RELEVO_DATE";
pub const ITEM: &str = "RELEVO_ITEM";
pub const TASK: &str = "RELEVO_TASK";
pub const TASK_DETAILS: &str = "RELEVO_TASK_DETAILS";

/// The variable that holds this param.
pub fn for_param(name: &str) -> String {
    format!("RELEVO_PARAM_{}", name.to_uppercase().replace('-', "_"))
}
