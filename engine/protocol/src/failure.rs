//! The answer to a request that was not carried out.

use relevo_core::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The one shape of every error.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub error: Error,
}
