use serde::{Deserialize, Serialize};

use super::Source;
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

internal! {
    impl Why {
        fn of<S: Source>(source: &S, card: CardRef) -> Result<Self> {
            Self::refined(source, card, |_| {})
        }

        /// `refine` can say more about a reason than the log knows, such as that no engine is running.
        fn refined<S: Source>(source: &S, card: CardRef, refine: impl Fn(&mut Reason)) -> Result<Self> {
            let statuses = source.look(move |state| state.resolve(&card).map(|id| chain(state, id)))??;
            let links = source.dossiers(statuses)?.into_iter().map(|mut link| {
                link.status.reason.iter_mut().for_each(&refine);
                Why { id: link.status.id, title: link.fields.title, state: link.status.state, reason: link.status.reason, chain: Vec::new() }
            });
            let mut chain: Vec<_> = links.collect();
            let mut why = chain.remove(0);
            if let (Some(reason), Some(Why { id, title, state, reason: Some(cause), .. })) = (&mut why.reason, chain.last()) {
                if !reason.message.contains(&cause.message) {
                    reason.message = format!("{}; card {id} ({title}) is {state}: {}", reason.message, cause.message);
                }
                reason.hint = match reason.hint.take() {
                    Some(own) if reason.code == Code::ChildFailed && *state == CardState::Failed => Some(format!("`relevo logs {id}` shows the output of {title}; {own}")),
                    own => own.or_else(|| cause.hint.clone()),
                };
            }
            Ok(Why { chain, ..why })
        }
    }
}

fn chain(state: &State, id: CardId) -> Vec<Status> {
    let mut chain = vec![state.status(id)];
    // Cards that wait for each other's locks form a ring until dispatch notices it.
    let mut seen = std::collections::HashSet::from([id]);
    while let Some(next) = chain
        .last()
        .and_then(|link| link.cause)
        .filter(|&next| seen.insert(next))
    {
        chain.truncate(LONGEST_CHAIN);
        chain.push(state.status(next));
    }
    chain
}
