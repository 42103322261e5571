//! Giving a repeated request its first answer.
//!
//! A request that is one command of the log needs nothing from here: the log keeps a receipt for its id. The others
//! write files, start programs or make several commits. Their answers are kept in memory for a while, and a repeat
//! that arrives while the first is still at work waits for it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::response::Response;
use futures_util::FutureExt;
use relevo_core::Result;

use relevo_host::caller::Caller;
use relevo_host::locking::lock;

/// Far longer than a command goes on asking.
const KEPT_FOR: Duration = Duration::from_secs(600);
const MOST_KEPT: usize = 64;

type FirstAnswer = Arc<Mutex<Option<Response<Bytes>>>>;

struct Entry {
    /// The actor and the request's id.
    name: String,
    last_wanted: Instant,
    answer: FirstAnswer,
}

/// The latest answers of one operation.
#[derive(Default)]
pub struct FirstAnswers(Mutex<VecDeque<Entry>>);

impl FirstAnswers {
    /// Calls `act`, unless this request has succeeded before. It may block.
    pub fn once(
        &self,
        caller: &Caller,
        act: impl FnOnce() -> Result<Response>,
    ) -> Result<Response> {
        let Some(id) = &caller.request_id else {
            return act();
        };
        let first = self.entry(format!("{} {id}", caller.actor));
        let mut first = lock(&first);
        if let Some(answer) = &*first {
            return Ok(answer.clone().map(Body::from));
        }
        let (parts, body) = act()?.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX)
            .now_or_never()
            .and_then(Result::ok);
        let answer = Response::from_parts(parts, body.expect("JSON is in memory"));
        Ok(first.insert(answer).clone().map(Body::from))
    }

    fn entry(&self, name: String) -> FirstAnswer {
        let mut entries = lock(&self.0);
        let earlier = entries
            .iter()
            .position(|entry| entry.name == name)
            .and_then(|at| entries.remove(at));
        let answer = earlier.map(|entry| entry.answer).unwrap_or_default();
        entries.retain(|entry| {
            entry.last_wanted.elapsed() < KEPT_FOR || Arc::strong_count(&entry.answer) > 1
        });
        entries.truncate(MOST_KEPT);
        entries.push_front(Entry {
            name,
            last_wanted: Instant::now(),
            answer: answer.clone(),
        });
        answer
    }
}
