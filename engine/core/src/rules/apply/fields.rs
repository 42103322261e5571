//! Copies from a card's fields into its record what the rules need.
//!
//! The fields fall in two groups. Its *order* says when it may start, and an edit changes that at
//! once. Its *terms* say how it is run and closed, and a running attempt keeps the terms that it
//! was claimed with. The terms also decide the card's lane.

use crate::model::{
    CardId, CardRef, CardSpec, CardState, DEFAULT_MAX_ATTEMPTS, Executor, SERVER_TAG, Seq, Wake,
    gist,
};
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
        if let Some(dependents) = self.early_dependents.remove(&id) {
            self.cards[id].links_mut().dependents = dependents;
        }
        if let Some(parent) = parent {
            self.add_child(parent, id, fields);
        }
        if fields.hold {
            self.cards[id].set(Flag::Held, true);
            self.unsettled.push(id);
        }
        self.take_order(id, fields);
        self.take_terms(id, fields);
    }

    fn add_child(&mut self, parent: CardId, id: CardId, fields: &CardSpec) {
        let family = self.cards[parent].extra_mut();
        family.children.push(id);
        family.child_tally.add(Standing::Open);
        // A review is added by the engine, not by an attempt that may yet fail, so it is not staged.
        if fields.reviews {
            family.reviewer = Some(id);
            self.cards[id].set(Flag::Reviews, true);
        } else {
            family.staged.push(id);
            self.cards[id].set(Flag::Staged, true);
        }
        let extra = self.cards[id].extra_mut();
        extra.key = fields.key.clone();
        extra.subflow = fields.flow.clone();
    }

    pub(super) fn edit(&mut self, id: CardId, seq: Seq, fields: &CardSpec) {
        let record = &mut self.cards[id];
        record.extra_mut().edited = Some(seq);
        // A retry should run what was edited, rather than only wait for its children again.
        if record.state.has_ended() {
            record.set(Flag::Delegated, false);
        }
        // An edit replaces the card's `at`, but does not cut short the wait after a failure.
        let backoff = match record.reason() {
            Some(_) => self.holding_delay(id),
            None => None,
        };
        self.take_order(id, fields);
        self.set_delay(id, Delay::later(backoff, self.delay_of(fields)));
        if self.state_of(id) == CardState::Running {
            self.cards[id].extra_mut().next_fields = Some(Box::new(fields.clone()));
        } else {
            self.take_terms(id, fields);
        }
    }

    /// Takes the fields that say when the card may start.
    fn take_order(&mut self, id: CardId, fields: &CardSpec) {
        // Keys were resolved to ids before the event was written.
        let after = fields.after.iter().filter_map(|card| match card {
            CardRef::Id(id) => Some(*id),
            CardRef::Key(_) => None,
        });
        self.set_dependencies(id, after.collect());
        // Writing would allocate the links, so it is done only for a change.
        if self.cards[id].links().always != fields.always {
            self.cards[id].links_mut().always = fields.always;
        }
        if self.cards[id].extra().awaits != fields.wait_for {
            self.cards[id].extra_mut().awaits = fields.wait_for.clone();
        }
        self.set_deadline(id, fields.deadline);
        if fields.deadline.is_some() {
            self.cards[id].extra_mut().may_be_late = fields.on_deadline.as_deref() == Some("alert");
        }
        self.set_delay(id, self.delay_of(fields));
    }

    /// Takes the fields that say how the card is run and closed.
    pub(super) fn take_terms(&mut self, id: CardId, fields: &CardSpec) {
        self.set_ready(id, false);
        let lane_key = self.lane_key_for(id, fields);
        let record = &mut self.cards[id];
        record.lane = self.root.lanes.number(lane_key);
        record.priority = fields.priority;
        record.job = job_of(fields);
        record.max_attempts = fields.max_attempts.unwrap_or(DEFAULT_MAX_ATTEMPTS);
        record.set(Flag::Timed, fields.timeout.is_some());
        record.set(Flag::FansOut, fields.each.is_some());
        record.set(Flag::Verifies, fields.needs_verifying());

        let locks = lock_names(fields);
        let wake = match fields.wake_policy() {
            Wake::Never => None,
            wake => Some(wake),
        };
        let is_plain = locks.is_empty()
            && wake.is_none()
            && fields.backoff.is_none()
            && fields.review.is_none()
            && fields.escalate.is_none()
            && fields.merge.is_none()
            && fields.parallel.is_none();
        // Most cards are plain, and should not be given an `Extra` to say so.
        if is_plain && record.extra.is_none() {
            return;
        }
        let extra = record.extra_mut();
        extra.locks = locks;
        extra.wake = wake;
        extra.backoff = fields.backoff;
        extra.review = fields.review.clone();
        extra.merge = fields.merge.clone();
        extra.is_in_merge_queue = fields.merges.is_some();
        if let Some(places) = fields.parallel {
            extra.line.get_or_insert_default().places = places;
        }
        extra.escalate = fields.escalate.clone();
        extra.home_lane = None;
        self.reroute(id);
    }

    fn lane_key_for(&self, id: CardId, fields: &CardSpec) -> LaneKey {
        let executor = fields.executor();
        let needs = match executor {
            Executor::Queue(_) => fields.needs.clone(),
            Executor::Command | Executor::Agent(_) if fields.can_travel() => fields.needs.clone(),
            _ => only_the_server(),
        };
        // A step belongs to the flow of its run, even if it runs another flow itself.
        let inherited = self.cards[id]
            .parent()
            .and_then(|parent| self.flow_of(parent));
        let flow = inherited.or(fields.flow.as_deref()).map(str::to_owned);
        // A run only adds its steps, and they are what a limit is for.
        let limited_labels = if executor == Executor::Flow {
            Vec::new()
        } else {
            fields.limited_labels.clone()
        };
        LaneKey {
            executor,
            flow,
            needs,
            limited_labels,
        }
    }

    /// Moves a card to another agent's lane for good.
    pub(super) fn hand_to(&mut self, id: CardId, agent: &str) {
        let lane_key = LaneKey {
            executor: Executor::Agent(agent.to_owned()),
            ..self.lane_of(id).clone()
        };
        let record = &mut self.cards[id];
        record.lane = self.root.lanes.number(lane_key);
        let extra = record.extra_mut();
        extra.home_lane = None;
        extra.handoffs += 1;
    }

    /// Moves a card to the lane of whoever takes its next attempt. That is its home lane, unless it
    /// is closing or escalated.
    pub(super) fn reroute(&mut self, id: CardId) {
        let record = &self.cards[id];
        let stand_in = stand_in_for(record);
        let home_lane = record.extra().home_lane;
        if stand_in.is_none() && home_lane.is_none() {
            return;
        }
        let home = home_lane.unwrap_or(record.lane);
        let Some(executor) = stand_in else {
            self.set_ready(id, false);
            self.cards[id].lane = home;
            self.cards[id].extra_mut().home_lane = None;
            return;
        };
        let mut lane_key = self.root.lanes[home].key.clone();
        lane_key.executor = executor;
        if record.has(Flag::Closing) {
            lane_key.needs = only_the_server();
        }
        self.set_ready(id, false);
        self.cards[id].lane = self.root.lanes.number(lane_key);
        self.cards[id].extra_mut().home_lane = Some(home);
    }
}

/// The cards of a watch have their file's name at the end of their titles, but they are one job.
fn job_of(fields: &CardSpec) -> u32 {
    let without_file = || {
        let name = fields.item()?.rsplit('/').next()?;
        fields.title.strip_suffix(name)?.strip_suffix(' ')
    };
    gist(without_file().unwrap_or(&fields.title))
}

/// Who takes the card's next attempt in place of its own executor, if anyone.
fn stand_in_for(record: &Record) -> Option<Executor> {
    if record.has(Flag::Closing) {
        return Some(Executor::Command);
    }
    if record.failures > 0 && record.is_on_last_attempt() {
        return record.extra().escalate.clone().map(Executor::Agent);
    }
    None
}

/// The needs of a card that no remote worker can take.
fn only_the_server() -> Vec<String> {
    vec![SERVER_TAG.to_owned()]
}
