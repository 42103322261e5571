//! Why a card is not done.
//!
//! A card's status names the card that it waits for. Following those names gives a chain, whose
//! last link is the root cause.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::dossier::Dossier;
use super::source::Source;
use crate::error::Result;
use crate::model::{CardId, CardRef, CardState, Code, Reason};
use crate::state::{State, Status};

/// Of a longer chain, the start and the root cause are kept.
const LONGEST_CHAIN: usize = 12;

/// Why a card is not done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Why {
    /// The card.
    pub id: CardId,
    /// Its title.
    pub title: String,
    /// Where it is in its life.
    pub state: CardState,
    /// `None` once it is done. The message ends with the root cause, and the hint is the next step.
    pub reason: Option<Reason>,
    /// The cards that it waits for in turn. The last is the root cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<Why>,
}

internal!(
    #[doc(hidden)]
    impl Why {
        /// Explains a card by what the log knows.
        fn of<S: Source>(source: &S, card: CardRef) -> Result<Self> {
            Self::refined(source, card, |_| {})
        }

        /// The same, but `refine` can say more about each reason than the log knows, such as that
        /// no engine is running.
        fn refined<S: Source>(
            source: &S,
            card: CardRef,
            refine: impl Fn(&mut Reason),
        ) -> Result<Self> {
            let statuses = source.look(move |state| chain_from(state, &card))??;
            let mut chain: Vec<_> = source.dossiers(statuses)?.into_iter().map(link).collect();
            for reason in chain.iter_mut().flat_map(|link| &mut link.reason) {
                refine(reason);
            }
            let mut why = chain.remove(0);
            if let (Some(reason), Some(root)) = (&mut why.reason, chain.last()) {
                add_root_cause(reason, root);
            }
            why.chain = chain;
            Ok(why)
        }
    }
);

/// The card, and then those that it waits for in turn.
fn chain_from(state: &State, card: &CardRef) -> Result<Vec<Status>> {
    let id = state.resolve(card)?;
    let mut chain = vec![state.status(id)];
    // Cards that wait for each other's locks form a ring until dispatch notices it.
    let mut seen = HashSet::from([id]);
    while let Some(next) = chain.last().and_then(|link| link.cause) {
        if !seen.insert(next) {
            break;
        }
        chain.truncate(LONGEST_CHAIN);
        chain.push(state.status(next));
    }
    Ok(chain)
}

fn link(card: Dossier) -> Why {
    Why {
        id: card.status.id,
        title: card.fields.title,
        state: card.status.state,
        reason: card.status.reason,
        chain: Vec::new(),
    }
}

/// Ends the message with the root cause, and lets the hint lead there.
fn add_root_cause(reason: &mut Reason, root: &Why) {
    let Why {
        id, title, state, ..
    } = root;
    let Some(cause) = &root.reason else {
        return;
    };
    if !reason.message.contains(&cause.message) {
        reason.message += &format!("; card {id} ({title}) is {state}: {}", cause.message);
    }
    match &mut reason.hint {
        None => reason.hint = cause.hint.clone(),
        Some(hint) if reason.code == Code::ChildFailed && *state == CardState::Failed => {
            *hint = format!("`relevo logs {id}` shows the output of {title}; {hint}");
        }
        Some(_) => {}
    }
}
