//! Workers that claim cards by themselves, through the real operations. They report late, twice,
//! or never.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use relevo_core::internal::{Answer, Request};
use relevo_core::{Actor, Card, Engine, Result, Token};
use relevo_host::Host;
use relevo_host::caller::{Caller, Origin};
use relevo_host::operations::runtime::Runtime;
use relevo_host::operations::{claims, reports};
use relevo_protocol::work::{ClaimBody, Claimed, CompleteBody, Words};

use crate::promises::{self, Report};
use crate::workspace::LEASE;
use crate::world::World;

/// Every attempt that was ever handed to one of them.
#[derive(Default)]
pub struct OutsideWorkers(Vec<Job>);

struct Job {
    token: Token,
    /// Set by its first report, which any later one repeats.
    outcome: Option<Outcome>,
}

#[derive(Clone, Copy)]
enum Outcome {
    Complete,
    Fail,
    Ask,
}

impl OutsideWorkers {
    /// A new worker asks for one card.
    pub fn claim(&mut self, world: &mut World) {
        world.look(|_| ());
        let best = world.model.due_in_queue(world.now.wall).first().copied();
        let known_events = world.model.events.len();
        let answer = world.with_retries(|world, id| world.call_slow(move |host| claim(host, id)));
        let Ok(token) = answer else {
            return;
        };
        let granted = token.as_ref().map(Token::attempt);
        promises::the_best_card_was_claimed(&world.model, known_events, best, granted);
        let Some(token) = token else {
            return;
        };
        // The worst moment for the card's last worker to come back. Chance alone seldom finds it.
        let last_worker = self
            .0
            .iter_mut()
            .rfind(|job| job.token.card() == token.card());
        if let Some(job) = last_worker
            && world.random.bool()
        {
            job.act(world);
        }
        self.0.push(Job {
            token,
            outcome: None,
        });
    }

    /// One worker reports or sends a heartbeat. Mostly it is one that is at work, and sometimes one
    /// that should have stopped long ago.
    pub fn act(&mut self, world: &mut World) {
        let wants_current = world.random.u8(0..4) > 0;
        let mut candidates: Vec<_> = self.0.iter_mut().collect();
        candidates.retain(|job| world.model.is_current(job.token.attempt()) == wants_current);
        if let Some(job) = world.random.choice(candidates) {
            job.act(world);
        }
    }

    /// Each worker that is at work reports.
    pub fn finish_all(&mut self, world: &mut World) {
        for job in &mut self.0 {
            if world.model.is_current(job.token.attempt()) {
                job.report(world);
            }
        }
    }
}

impl Job {
    fn act(&mut self, world: &mut World) {
        if world.random.u8(0..4) == 0 {
            self.send_heartbeat(world);
        } else {
            self.report(world);
        }
    }

    fn send_heartbeat(&self, world: &mut World) {
        let attempt = self.token.attempt();
        let was_current = world.model.is_current(attempt);
        let caller = Caller::of_attempt(self.token.clone(), Origin::Network);
        let answer = world.call(|host| reports::heartbeat(&host.attempts, &caller));
        if answer.is_ok() {
            assert!(was_current, "a stale heartbeat was accepted");
            world.note_renewed(attempt.card);
        }
    }

    fn report(&mut self, world: &mut World) {
        let outcome = *self.outcome.get_or_insert_with(|| random_outcome(world));
        let token = &self.token;
        // Each try is checked. After an error the worker reports again in a later step, or never.
        let _ = world.with_retries(|world, id| {
            let caller = Caller {
                request_id: Some(id),
                ..Caller::of_attempt(token.clone(), Origin::Network)
            };
            world.look(|_| ());
            let report = Report::begin(&world.model, token.attempt());
            let answer = world.call_slow(move |host| declare(host, &caller, outcome));
            report.check(&world.model, answer.as_ref().err());
            answer
        });
    }
}

fn random_outcome(world: &mut World) -> Outcome {
    match world.random.u8(0..12) {
        _ if world.is_calm => Outcome::Complete,
        0 | 1 => Outcome::Fail,
        2 => Outcome::Ask,
        _ => Outcome::Complete,
    }
}

fn declare(host: &Host, caller: &Caller, outcome: Outcome) -> Result<Card> {
    let words = |text: &str| Words { text: text.into() };
    match outcome {
        Outcome::Fail => reports::fail(&host.attempts, caller, words("it broke")),
        Outcome::Ask => reports::ask(&host.attempts, caller, words("which?")),
        Outcome::Complete => {
            let body = CompleteBody {
                result: None,
                summary: None,
                outputs: Vec::new(),
            };
            reports::complete(&host.attempts, caller, body)
        }
    }
}

fn claim(host: &Host, request_id: String) -> Result<Option<Token>> {
    let caller = Caller {
        origin: Origin::Network,
        request_id: Some(request_id),
        ..Caller::owner(Actor::worker("outside"))
    };
    let body = ClaimBody {
        queue: None,
        worker: None,
        tags: Vec::new(),
        count: Some(1),
        lease: Some(LEASE),
        wait: None,
        compact: true,
    };
    let runtime = OnThisThread(&host.board.engine);
    let claiming = pin!(claims::claim(&host.attempts, &runtime, &caller, body));
    let Poll::Ready(claimed) = claiming.poll(&mut Context::from_waker(Waker::noop())) else {
        unreachable!("nothing of this runtime is ever pending");
    };
    Ok(claimed?.pop().map(|claimed| match claimed {
        Claimed::Compact { token, .. } => token,
        Claimed::Whole(_) => unreachable!("the claim was for compact cards"),
    }))
}

/// Lets an asynchronous operation do everything on its caller's thread.
struct OnThisThread<'a>(&'a Engine);

impl Runtime for OnThisThread<'_> {
    async fn commit(&self, requests: Vec<Request>) -> Result<Vec<Result<Answer>>> {
        self.0.submit_all(requests)
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        work()
    }
}
