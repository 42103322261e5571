//! Which of a channel's waiting messages is tried next.
//!
//! Messages go oldest first. But when the oldest keeps failing, the answer alone does not say
//! whether the channel is down or refuses only that message. So it then takes turns with a probe: a
//! later message about another alert. If a probe gets through, the oldest is a suspect, and is
//! given up if it fails again. Messages about one alert never overtake each other.

use std::collections::HashSet;

use relevo_core::Seq;
use relevo_core::internal::Delivery;

/// A message in the outbox.
pub(super) struct Queued {
    /// The event that called for it.
    pub event: Seq,
    pub delivery: Delivery,
}

/// Whether a failure of this message should be blamed on the message itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suspicion {
    /// Nothing speaks against it.
    None,
    /// The channel failed on it, and has taken another message since.
    Suspect,
}

/// How one channel's queue is getting on. After a restart it is simply found out again.
#[derive(Clone, Copy, Default)]
pub(super) enum Order {
    /// The oldest message is next.
    #[default]
    OldestFirst,
    /// The channel has been found down this many times since it last took a message.
    Stalled { failures: usize },
    /// The channel has just taken a probe, so the oldest message is a suspect.
    Overtaken,
}

impl Order {
    /// The index of the message to try. `own_key` is that of the alert about the channel itself.
    pub fn next(self, queue: &[Queued], own_key: &str) -> usize {
        match self {
            Self::Stalled { failures } if failures % 2 == 1 => {
                // The probes take turns too, since the channel may refuse several messages.
                let probes = probes(queue, own_key);
                let turn = failures / 2;
                turn.checked_rem(probes.len()).map_or(0, |at| probes[at])
            }
            _ => 0,
        }
    }

    /// Whether the message that is next is a suspect.
    pub fn suspicion(self) -> Suspicion {
        match self {
            Self::Overtaken => Suspicion::Suspect,
            _ => Suspicion::None,
        }
    }

    /// Notes that the message at this index has been delivered or given up.
    pub fn note_settled(&mut self, index: usize) {
        *self = if index == 0 {
            Self::OldestFirst
        } else {
            Self::Overtaken
        };
    }

    /// Notes that a try found the channel down.
    pub fn note_down(&mut self) {
        let earlier = match *self {
            Self::Stalled { failures } => failures,
            _ => 0,
        };
        *self = Self::Stalled {
            failures: earlier + 1,
        };
    }
}

/// The index of the first message about each alert, other than the oldest message's.
fn probes(queue: &[Queued], own_key: &str) -> Vec<usize> {
    let mut keys = HashSet::new();
    let mut probes = Vec::new();
    for (index, queued) in queue.iter().enumerate() {
        let is_first_of_its_alert = keys.insert(&queued.delivery.key);
        if is_first_of_its_alert && index > 0 {
            probes.push(index);
        }
    }
    // The channel's own alert is short and quotes no card, so it is the likeliest to be taken.
    probes.sort_by_key(|&index| queue[index].delivery.key != own_key);
    probes
}
