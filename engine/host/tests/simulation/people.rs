//! What people do to a board, sensible or not.

use relevo_core::internal::*;

use crate::world::World;

impl World<'_> {
    pub fn random_card(&mut self, is_child: bool) -> CardSpec {
        let (known, random) = (self.model.cards.len() as CardId, &mut self.random);
        let mut card = CardSpec {
            priority: random.i32(0..3),
            max_attempts: Some(random.u16(1..4)),
            always: random.u8(0..6) == 0,
            ..CardSpec::titled("card")
        };
        card.after = (0..random.u8(0..3))
            .filter(|_| known > 0 && !is_child)
            .map(|_| random.u32(1..=known).into())
            .collect();
        match random.u8(0..if is_child { 5 } else { 8 }) {
            0 | 1 => card.run = Some("x".into()),
            2 => card.review = Some(HUMAN_REVIEW.into()),
            3 | 4 => {}
            5 => (card.locks, card.run) = (vec!["db".into()], random.bool().then(|| "x".into())),
            _ => {
                (card.agent, card.wake) = (
                    Some("director".into()),
                    random.choice([Wake::Each, Wake::All]),
                )
            }
        }
        card
    }

    pub fn add_card(&mut self) {
        let (card, before) = (self.random_card(false), self.model.cards.len());
        if let Ok(answer) = self.send(Command::add(vec![card], None).unwrap()) {
            let is_stored = answer.into_cards() == [before as CardId + 1]
                && self.model.cards.len() == before + 1;
            assert!(
                is_stored,
                "an acknowledged card is not on the disk exactly once"
            );
        }
    }

    pub fn steer(&mut self) {
        let card = self.random.u32(1..=self.model.cards.len() as CardId + 1);
        let verbs = [
            Steer::Cancel,
            Steer::Retry,
            Steer::Retry,
            Steer::Hold,
            Steer::Release,
            Steer::Approve(Vec::new()),
            Steer::Answer("so".into()),
            Steer::Reject("no".into()),
        ];
        let command = match self.random.u8(0..10) {
            0 => Command::Pause {
                flow: None,
                paused: !self.model.paused && self.random.bool(),
            },
            _ => Command::Steer(card, self.random.choice(verbs).unwrap()),
        };
        let before = self.model.events.len();
        if self.send(command.clone()).is_err() {
            return;
        }
        let (model, stored) = (&self.model, &self.model.events[before..]);
        let has = |kind| stored.iter().any(|event| event.change.kind() == kind);
        let took_effect = match command {
            Command::Pause { paused, .. } => model.paused == paused,
            Command::Steer(_, Steer::Cancel) => model.cards[&card].state.has_ended(),
            Command::Steer(_, Steer::Hold) => model.cards[&card].held,
            Command::Steer(_, Steer::Release) => !model.cards[&card].held,
            Command::Steer(_, Steer::Retry) => has("retried"),
            Command::Steer(_, Steer::Answer(_)) => has("answered"),
            Command::Steer(_, Steer::Approve(_)) => has("approved"),
            _ => has("failed"),
        };
        assert!(
            took_effect,
            "the acknowledged {command:?} is not on the disk"
        );
    }

    pub fn unblock_everything(&mut self) {
        if self.model.paused {
            self.send(Command::Pause {
                flow: None,
                paused: false,
            })
            .unwrap();
        }
        // As its hint asks.
        for card in self.statuses().iter().filter(|card| {
            card.reason
                .as_ref()
                .is_some_and(|why| why.code == Code::Deadlock)
                && card.state == CardState::Blocked
        }) {
            self.send(Command::Steer(card.id, Steer::Cancel)).unwrap();
        }
        let waiting: Vec<_> = self
            .model
            .cards
            .iter()
            .filter(|(_, card)| card.held || card.state == CardState::Blocked)
            .map(|(id, _)| *id)
            .collect();
        for card in waiting {
            [
                Steer::Release,
                Steer::Answer("so".into()),
                Steer::Approve(Vec::new()),
            ]
            .into_iter()
            .for_each(|verb| drop(self.send(Command::Steer(card, verb))));
        }
    }
}
