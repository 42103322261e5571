//! What the busiest operations need from the edge that calls them.
//!
//! Claims, completions and batches are called thousands of times a second, and mostly only wait for
//! a commit. They are asynchronous, so that a server needs no thread for each. Every other
//! operation simply blocks.

use relevo_core::Result;
use relevo_core::internal::{Answer, Request};

/// Lets an operation wait without holding up other requests.
pub trait Runtime: Sync {
    /// Commits the requests together. The outer error is the store's; the inner ones are refusals.
    fn commit(
        &self,
        requests: Vec<Request>,
    ) -> impl Future<Output = Result<Vec<Result<Answer>>>> + Send;

    /// Does work that may take long, on a thread that may block.
    fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send;
}

/// Commits one request.
pub async fn commit_one(runtime: &impl Runtime, request: Request) -> Result<Answer> {
    let mut answers = runtime.commit(vec![request]).await?;
    answers.remove(0)
}
