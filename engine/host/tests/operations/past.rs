//! Time travel and rebuilding, on random histories.

use fastrand::Rng;
use relevo_core::{Actor, ClaimRequest, Result, Span, Token};
use relevo_host::caller::{Caller, Origin};
use relevo_host::operations::{cards, events, past, reports, store, views};
use relevo_protocol::cards::Verb;
use serde_json::{Value, json};

use crate::rig::{Rig, request};

/// A board that takes random steps.
struct History {
    rig: Rig,
    random: Rng,
    /// The token of the last claim.
    token: Option<Token>,
}

impl History {
    /// Does one thing at random to a board with this many cards. The rules may refuse it.
    fn step(&mut self, cards: usize) -> Result<()> {
        let card = self.random.usize(1..=cards).to_string();
        let owner = &self.rig.owner;
        match (self.random.u8(0..12), self.token.clone()) {
            (0, _) => self.add(
                owner,
                json!({"title": "plain", "backoff": "0s", "max_attempts": 2}),
            ),
            (1, _) => self.add(
                owner,
                json!({"title": "later", "after": card, "review": "human"}),
            ),
            (2, Some(token)) => self.add(&worker(token), json!({"title": "child"})),
            (3..=5, _) => self.claim(),
            (6 | 7, Some(token)) => self.rig.board().engine.complete(&token, None),
            (8, Some(token)) => {
                let question = request(json!({"text": "which?"}));
                reports::ask(&self.rig.host.attempts, &worker(token), question).map(drop)
            }
            _ => self.steer(&card),
        }
    }

    fn add(&self, caller: &Caller, fields: Value) -> Result<()> {
        cards::add(self.rig.board(), caller, request(fields)).map(drop)
    }

    fn claim(&mut self) -> Result<()> {
        let mut wanted = ClaimRequest::default();
        wanted.lease = Span::from_secs(3600);
        let mut claims = self.rig.board().engine.claim(&Actor::worker("w"), wanted)?;
        if let Some(claim) = claims.pop() {
            self.token = Some(claim.token);
        }
        Ok(())
    }

    fn steer(&mut self, card: &str) -> Result<()> {
        let verbs = [
            Verb::Cancel,
            Verb::Retry,
            Verb::Hold,
            Verb::Release,
            Verb::Approve,
        ];
        let verb = self.random.choice(verbs).unwrap();
        let Rig { host, owner, .. } = &self.rig;
        cards::steer(&host.attempts, owner, card, verb, request(json!({}))).map(drop)
    }

    /// The summary and the list of cards, now or after the event `at`.
    fn view(&self, at: Option<String>) -> Value {
        let board = self.rig.board();
        let summary = views::summary(board, request(json!({"at": at})));
        let list = views::list(board, &self.rig.owner, request(json!({"at": at})));
        json!({"summary": summary.unwrap(), "cards": list.unwrap().cards})
    }

    /// What a rebuild makes again from the log.
    fn derived(&self) -> Value {
        let board = self.rig.board();
        let stats = past::stats(board, request(json!({"by": "run"})));
        let attempts = events::rows(board, request(json!({"table": "attempts"})));
        json!([
            self.view(None),
            stats.unwrap(),
            String::from_utf8(attempts.unwrap().into_bytes()).unwrap()
        ])
    }
}

fn worker(token: Token) -> Caller {
    Caller::of_attempt(token, Origin::Local)
}

#[test]
fn each_past_moment_is_the_board_as_it_was_and_a_rebuild_changes_nothing() {
    for seed in 0..10 {
        let mut history = History {
            rig: Rig::new(),
            random: Rng::with_seed(seed),
            token: None,
        };
        history
            .add(&history.rig.owner, json!({"title": "first"}))
            .unwrap();
        let mut cards = 1;
        let mut accepted = 0;
        let mut moments = Vec::new();
        for _ in 0..40 {
            if history.step(cards).is_ok() {
                accepted += 1;
            }
            let now = history.view(None);
            cards = now["cards"].as_array().unwrap().len();
            moments.push(now);
        }
        assert!(accepted >= 10, "seed {seed} did next to nothing");

        let before = history.derived();
        store::rebuild(history.rig.board(), &history.rig.owner).unwrap();
        assert_eq!(history.derived(), before, "seed {seed}");

        for then in moments {
            let at = then["summary"]["seq"].to_string();
            assert_eq!(history.view(Some(at)), then, "seed {seed}");
        }
    }
}
