//! A handle on one line of the table of harnesses, which is written and read as that line's name.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

use relevo_core::internal::AgentPlan;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::harness::{Harness, Style};
use crate::kinds;
use crate::launch::{Launch, Setup, anchored};

static NAMES: LazyLock<Vec<&'static str>> =
    LazyLock::new(|| HarnessKind::all().map(|kind| kind.name()).collect());

/// One of the kinds of harness. It has all the methods of [`Harness`].
#[derive(Clone, Copy)]
pub struct HarnessKind(&'static dyn Harness);

impl HarnessKind {
    /// Every kind, in the order in which messages list them.
    pub fn all() -> impl Iterator<Item = Self> {
        kinds::TABLE.iter().copied().map(Self)
    }

    /// The kind with this name, if this version of Relevo has one.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name() == name)
    }

    /// The kind whose login and variables this command needs. That is another one for a bridge to
    /// a client that Relevo knows, as `gemini --acp` and `codex-acp` are.
    pub fn behind(self, command: &[String]) -> Self {
        let names = command.iter().filter_map(|word| word.rsplit('/').next());
        let is_run = |kind: &Self| {
            kind.program()
                .is_some_and(|program| names.clone().any(|name| name.starts_with(program)))
        };
        Self::all()
            .find(|kind| self.abilities().is_bridge && is_run(kind))
            .unwrap_or(self)
    }

    /// What to start for an agent, and what its profile asks for in vain.
    pub fn plan_launch(self, setup: &Setup) -> Launch {
        let mut launch = Launch {
            argv: anchored(setup.workspace, &setup.agent.command),
            ..Launch::default()
        };
        self.configure(setup, &mut launch);
        self.note_missing_abilities(setup.agent, &mut launch);
        launch.argv.extend_from_slice(&setup.agent.arguments);
        launch.argv.append(&mut launch.last_arguments);
        launch
    }

    fn note_missing_abilities(self, agent: &AgentPlan, launch: &mut Launch) {
        let abilities = self.abilities();
        if agent.max_turns.is_some() && !abilities.limits_turns {
            launch.cannot_enforce("maxTurns");
        }
        if !agent
            .mcp_servers
            .values()
            .all(|server| self.can_use(server))
        {
            launch.cannot_enforce("mcpServers");
        }
        if agent.permission_mode.is_some() && !abilities.has_permission_modes {
            launch.cannot_enforce("permissionMode");
        }
        if agent.max_usd.is_some() && !abilities.limits_dollars {
            launch.cannot_enforce("budget within the attempt");
        }
    }

    fn can_use(self, mcp_server: &Value) -> bool {
        let is_spelled_out = !mcp_server.is_null();
        self.style() == Style::Client && (is_spelled_out || self.abilities().finds_mcp_servers)
    }
}

impl Deref for HarnessKind {
    type Target = dyn Harness;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl Default for HarnessKind {
    /// The kind of a harness whose settings name none.
    fn default() -> Self {
        Self(kinds::DEFAULT)
    }
}

impl fmt::Debug for HarnessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for HarnessKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for HarnessKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| de::Error::unknown_variant(&name, &NAMES))
    }
}

impl JsonSchema for HarnessKind {
    fn schema_name() -> Cow<'static, str> {
        "HarnessKind".into()
    }

    fn json_schema(_generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "The sort of client that runs an agent.",
            "type": "string",
            "enum": *NAMES,
        })
    }
}
