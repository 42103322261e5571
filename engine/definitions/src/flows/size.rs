//! Bounds the memory that one run takes.
//!
//! Every step gets the flow's body and params, and `each` copies a step for each item. So a small
//! file can make a huge run.

use relevo_core::{CardSpec, Error, Result};
use serde_json::json;

const RUN_LIMIT: usize = 256 << 20;

/// About how many bytes a card takes in memory.
pub fn size_of_card(card: &CardSpec) -> usize {
    size_of::<CardSpec>() + json!(card).to_string().len()
}

/// Fails if the steps of a run, which take this many bytes, are too large.
pub fn within_run_limit(size: usize) -> Result<()> {
    if size > RUN_LIMIT {
        return Err(
            Error::invalid("the steps of this run pass the limit of 256 MiB")
                .with_hint("put long text in a `body_file`"),
        );
    }
    Ok(())
}
