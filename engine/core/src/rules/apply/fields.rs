//! Taking from a card's fields what the rules need.

use crate::model::*;
use crate::state::{Delay, Flag, LaneKey, Record, Standing, State, lock_names};

impl State {
    pub(super) fn create(
        &mut self,
        id: CardId,
        seq: Seq,
        fields: &CardSpec,
        parent: Option<CardId>,
    ) {
        assert_eq!(id, self.card_count() + 1, "ids are dense");
        self.cards.push(Record {
            created: seq,
            last: seq,
            parent: parent.unwrap_or(0),
            ..Record::default()
        });
        self.root.by_state[CardState::Pending as usize].insert(id);
        if let Some(key) = &fields.key {
            self.index.set_card(parent, key, Some(id));
        }
        if let Some(dependents) = self.awaited.remove(&id) {
            self.cards[id].links_mut().dependents = dependents;
        }
        if let Some(parent) = parent {
            let family = self.cards[parent].extra_mut();
            family.children.push(id);
            // A review is added by the engine, not by an attempt that may yet fail.
            if fields.reviews {
                family.reviewer = Some(id)
            } else {
                family.staged.push(id)
            }
            family.child_tally.shift(Standing::Done, Standing::Open);
            self.cards[id].set(
                if fields.reviews {
                    Flag::Reviews
                } else {
                    Flag::Staged
                },
                true,
            );
            self.cards[id].extra_mut().key = fields.key.clone();
            self.cards[id].extra_mut().subflow = fields.flow.clone();
        }
        if fields.hold {
            self.cards[id].set(Flag::Held, true);
            self.unsettled.push(id);
        }
        self.take_order(id, fields);
        self.take_terms(id, fields);
    }

    pub(super) fn edit(&mut self, id: CardId, seq: Seq, fields: &CardSpec) {
        self.cards[id].extra_mut().edited = Some(seq);
        let backoff = match self.cards[id].extra().reason {
            Some(_) => self.holding_delay(id),
            None => None,
        };
        let record = &mut self.cards[id];
        // So that a retry runs what was edited, rather than only its children.
        record.set(
            Flag::Delegated,
            record.has(Flag::Delegated) && !record.state.has_ended(),
        );
        self.take_order(id, fields);
        self.delay(id, Delay::later(backoff, self.delay_of(fields)));
        match self.state_of(id) {
            CardState::Running => {
                self.cards[id].extra_mut().next_fields = Some(Box::new(fields.clone()))
            }
            _ => self.take_terms(id, fields),
        }
    }

    /// When it may start.
    fn take_order(&mut self, id: CardId, fields: &CardSpec) {
        let after = fields.after.iter().filter_map(|card| {
            if let CardRef::Id(id) = card {
                Some(*id)
            } else {
                None
            }
        });
        self.set_dependencies(id, after.collect());
        if self.cards[id].links().always != fields.always {
            self.cards[id].links_mut().always = fields.always;
        }
        self.delay(id, self.delay_of(fields));
    }

    /// How it is run and closed. A running attempt keeps the terms that it was claimed with.
    pub(super) fn take_terms(&mut self, id: CardId, fields: &CardSpec) {
        self.file(id, false);
        let inherited = self.cards[id]
            .parent()
            .and_then(|parent| self.lane_of(parent).flow.clone());
        let executor = fields.executor();
        let needs = match executor {
            Executor::Queue(_) => fields.needs.clone(),
            Executor::Command | Executor::Agent(_) if fields.can_travel() => fields.needs.clone(),
            _ => vec![SERVER_TAG.to_owned()],
        };
        let lane = self.root.lanes.number(LaneKey {
            executor,
            flow: inherited.or_else(|| fields.flow.clone()),
            needs,
        });
        let record = &mut self.cards[id];
        record.lane = lane;
        record.priority = fields.priority;
        record.job = gist(&fields.title);
        record.max_attempts = fields.max_attempts.unwrap_or(DEFAULT_MAX_ATTEMPTS);
        record.set(Flag::Timed, fields.timeout.is_some());
        record.set(Flag::FansOut, fields.each.is_some());
        record.set(Flag::Verifies, fields.needs_verifying());
        let (locks, wake) = (
            lock_names(fields),
            Some(fields.wake_policy()).filter(|&wake| wake != Wake::Never),
        );
        let plain = locks.is_empty()
            && wake.is_none()
            && fields.backoff.is_none()
            && fields.review.is_none()
            && fields.escalate.is_none();
        if !plain || record.extra.is_some() {
            let extra = record.extra_mut();
            (extra.locks, extra.wake, extra.backoff, extra.home_lane) =
                (locks, wake, fields.backoff, None);
            (extra.review, extra.escalate) = (fields.review.clone(), fields.escalate.clone());
            self.reroute(id);
        }
    }

    pub(super) fn hand_to(&mut self, id: CardId, agent: &str) {
        let lane = self.root.lanes.number(LaneKey {
            executor: Executor::Agent(agent.to_owned()),
            ..self.lane_of(id).clone()
        });
        let record = &mut self.cards[id];
        record.lane = lane;
        let extra = record.extra_mut();
        (extra.home_lane, extra.handoffs) = (None, extra.handoffs + 1);
    }

    /// Moves a card to the lane of whoever takes its next attempt.
    pub(super) fn reroute(&mut self, id: CardId) {
        let record = &self.cards[id];
        let last_try =
            record.failures > 0 && record.failures.saturating_add(1) >= record.max_attempts;
        let executor = match &record.extra().escalate {
            _ if record.has(Flag::Closing) => Some(Executor::Command),
            Some(agent) if last_try => Some(Executor::Agent(agent.clone())),
            _ => None,
        };
        let away_from = record.extra().home_lane;
        if executor.is_none() && away_from.is_none() {
            return;
        }
        let home = away_from.unwrap_or(record.lane);
        let LaneKey { flow, needs, .. } = self.root.lanes[home].key.clone();
        let needs = if record.has(Flag::Closing) {
            vec![SERVER_TAG.to_owned()]
        } else {
            needs
        };
        let away = executor.map(|executor| {
            self.root.lanes.number(LaneKey {
                executor,
                flow,
                needs,
            })
        });
        self.file(id, false);
        self.cards[id].lane = away.unwrap_or(home);
        self.cards[id].extra_mut().home_lane = away.map(|_| home);
    }
}
