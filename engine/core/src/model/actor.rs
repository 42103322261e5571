//! Who does things. An actor is a shared text, because every event holds one.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// Who caused an event: `user:NAME`, `agent:NAME`, `worker:NAME`, `schedule:FLOW`, `webhook:FLOW` or `engine`.
#[derive(Clone, Debug, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Actor(pub(crate) Arc<str>);

impl Actor {
    /// A person.
    pub fn user(name: &str) -> Self {
        Self(format!("user:{name}").into())
    }

    /// A program that claims cards.
    pub fn worker(name: &str) -> Self {
        Self(format!("worker:{name}").into())
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

internal!(
    #[doc(hidden)]
    impl Actor {
        /// An agent that the engine runs.
        fn agent(name: &str) -> Self {
            Self(format!("agent:{name}").into())
        }

        /// The schedule of a flow.
        fn schedule(flow: &str) -> Self {
            Self(format!("schedule:{flow}").into())
        }

        /// Whoever has the secret of a flow's webhook.
        fn webhook(flow: &str) -> Self {
            Self(format!("webhook:{flow}").into())
        }

        /// The engine, acting by itself.
        fn engine() -> Self {
            static ENGINE: LazyLock<Actor> = LazyLock::new(|| Actor("engine".into()));
            ENGINE.clone()
        }

        /// The agent's name, if it is an agent.
        fn agent_name(&self) -> Option<&str> {
            self.0.strip_prefix("agent:")
        }
    }
);

/// The events of a batch share one text, and each is compared with the one before.
impl PartialEq for Actor {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Hash for Actor {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
