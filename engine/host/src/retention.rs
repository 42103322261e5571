//! Which logs and recorded files are past their retention. Events never are.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::LazyLock;

use relevo_core::internal::{Attempt, Dossier, Now, Source, State};
use relevo_core::{CardId, CardState, Change, Engine, Result, Span, Time};
use relevo_definitions::settings::Retention;

use crate::steady_clock::{LogClock, SteadyClock};

static CLOCK: LazyLock<SteadyClock> = LazyLock::new(SteadyClock::default);

/// File stamps lag the clock by up to a tick of the kernel.
const STAMP_LAG: Span = Span::from_millis(20);

/// Call regularly, so that a jump of the wall clock is known for one when things are next cleaned up.
pub fn watch_clock() {
    CLOCK.read(Now::read());
}

pub struct Expiry {
    pub attempts: Vec<Attempt>,
    /// Content that some card within its retention names.
    pub needed: HashSet<blake3::Hash>,
    /// Content stored after this is kept whatever the log says: its event may be still to come.
    pub stored_before: Time,
}

impl Expiry {
    /// `attempts` are those that still have a log.
    pub fn find(engine: &Engine, retention: Retention, mut attempts: Vec<Attempt>) -> Result<Self> {
        let wall = Time::now();
        let running = engine.look(|state| {
            (&**state.kept() | &**state.in_state(CardState::Running))
                .into_iter()
                .collect()
        })?;
        let mut stored_before = wall;
        for_each_card(engine, running, |card| {
            stored_before =
                stored_before.min(card.claim().map_or(wall, |claim| claim.time) - STAMP_LAG)
        })?;

        let mut named = Vec::<(Option<CardId>, blake3::Hash)>::new();
        let mut log_clock = LogClock::default();
        engine.log().scan(0, |event| {
            log_clock.note(event.time);
            named.extend(
                content_named(&event.change)
                    .filter_map(|hash| Some((event.card, hash.parse().ok()?))),
            );
            ControlFlow::Continue(())
        })?;
        let now = log_clock.read(wall).min(CLOCK.read(Now::read()));
        stored_before = stored_before.min(now - retention.done.min(retention.failed));
        let set_back_to = engine.look(State::clock_set_back_to)?;
        // What is dated in the future has been over since the clock was set back, at the latest.
        let true_time = |time: Time| {
            if time > wall {
                set_back_to.unwrap_or(time)
            } else {
                time
            }
        };
        let (count, mut expired) = (engine.look(State::card_count)?, HashSet::new());
        let mut cards: BTreeSet<_> = named.iter().filter_map(|(card, _)| *card).collect();
        cards.extend(
            attempts
                .iter()
                .map(|attempt| attempt.card)
                .filter(|card| (1..=count).contains(card)),
        );
        // A step is of interest for as long as its run is.
        let settled = |ids: Vec<CardId>| {
            engine.look(move |state| {
                let is_over =
                    |id: CardId| state.state_of(id).has_ended() && !state.kept().contains(id);
                let over = ids
                    .iter()
                    .filter(|&&id| is_over(id) && is_over(state.top(id)));
                over.map(|&id| (id, state.state_of(state.top(id)) == CardState::Done))
                    .collect::<HashMap<_, _>>()
            })
        };
        for ids in cards.into_iter().collect::<Vec<_>>().chunks(1000) {
            let settled = settled(ids.to_vec())?;
            for_each_card(
                engine,
                ids.iter()
                    .copied()
                    .filter(|id| settled.contains_key(id))
                    .collect(),
                |card| {
                    let went_well =
                        card.status.state == CardState::Done && settled[&card.status.id];
                    let kept_for = if went_well {
                        retention.done
                    } else {
                        retention.failed
                    };
                    expired.extend(
                        card.history
                            .last()
                            .filter(|last| true_time(last.time) + kept_for <= now)
                            .map(|_| card.status.id),
                    );
                },
            )?;
        }
        attempts.retain(|attempt| expired.contains(&attempt.card));
        let needed = named
            .into_iter()
            .filter(|(card, _)| card.is_none_or(|card| !expired.contains(&card)));
        Ok(Self {
            attempts,
            needed: needed.map(|(_, hash)| hash).collect(),
            stored_before,
        })
    }
}

fn for_each_card(engine: &Engine, ids: Vec<CardId>, mut visit: impl FnMut(&Dossier)) -> Result<()> {
    ids.chunks(1000).try_for_each(|ids| {
        engine
            .dossiers_of(ids.to_vec())
            .map(|cards| cards.iter().for_each(&mut visit))
    })
}

fn content_named(change: &Change) -> impl Iterator<Item = &String> {
    let brief = if let Change::Briefed { brief } = change {
        Some([&brief.prompt, &brief.profile])
    } else {
        None
    };
    let files = change
        .files()
        .filter(move |_| !matches!(change, Change::FlowNoticed { .. }));
    let skill = if let Change::SkillLoaded { hash, .. } = change {
        Some(hash)
    } else {
        None
    };
    files
        .map(|file| &file.hash)
        .chain(skill)
        .chain(brief.into_iter().flatten())
}
