//! The requests that make one turn, in their order.

use std::env;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, InitializeRequest, LoadSessionRequest, NewSessionRequest, PromptRequest,
    SetSessionConfigOptionRequest, StopReason,
};
use agent_client_protocol::{Agent, Error};
use futures::channel::oneshot;
use futures::future::{Either, select};
use relevo_core::internal::ClientEnding;
use relevo_harness::{AcpSession, BOARD_VARIABLES, ending_of_status, items, text};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::transcript::print;

/// Two of the protocol's codes for errors.
const AUTH_REQUIRED: i32 = -32000;
const INVALID_PARAMS: i32 = -32602;

pub struct Conversation {
    pub session: Arc<AcpSession>,
    pub prompt: String,
    pub is_live: Arc<AtomicBool>,
    pub interrupted: oneshot::Receiver<()>,
}

impl Conversation {
    /// Returns the event that says how the turn ended.
    pub async fn hold(self, agent: &ConnectionTo<Agent>) -> Result<Value, Error> {
        let hello = agent
            .send_request(InitializeRequest::new(ProtocolVersion::V1))
            .block_task()
            .await?;
        let can_load = hello.agent_capabilities.load_session;
        let (id, opened) = self.open_session(agent, can_load).await?;
        if can_load {
            print(json!({ "session": id }));
        }
        self.choose_model(agent, &id, &opened).await?;

        self.is_live.store(true, Ordering::Relaxed);
        let prompt =
            json!({ "sessionId": id, "prompt": [{ "type": "text", "text": self.prompt }] });
        let turn = pin!(
            agent
                .send_request(message::<PromptRequest>(prompt)?)
                .block_task()
        );
        let answer = match select(turn, self.interrupted).await {
            Either::Left((answer, _)) => answer?,
            Either::Right((_, turn)) => {
                agent.send_notification(CancelNotification::new(id))?;
                turn.await?
            }
        };

        let (ending, error) = match answer.stop_reason {
            StopReason::EndTurn => (ClientEnding::Finished, ""),
            StopReason::MaxTokens | StopReason::MaxTurnRequests => (ClientEnding::TurnLimit, ""),
            StopReason::Refusal => (ClientEnding::BadRequest, "the model refused to go on"),
            _ => (ClientEnding::Crash, "its turn was cancelled"),
        };
        Ok(json!({ "ending": ending, "error": error, "usage": answer.usage }))
    }

    /// Returns the session's id, and what the agent says of it.
    async fn open_session(
        &self,
        agent: &ConnectionTo<Agent>,
        can_load: bool,
    ) -> Result<(String, Value), Error> {
        let servers: Vec<_> = self
            .session
            .mcp_servers
            .iter()
            .map(|(name, server)| mcp_server(name, server))
            .collect();
        let mut request = json!({ "cwd": self.session.permissions.dir, "mcpServers": servers });
        if let Some(id) = self.session.resume.clone().filter(|_| can_load) {
            request["sessionId"] = id.as_str().into();
            let loaded = agent
                .send_request(message::<LoadSessionRequest>(request)?)
                .block_task()
                .await?;
            return Ok((id, json!(loaded)));
        }
        let opened = agent
            .send_request(message::<NewSessionRequest>(request)?)
            .block_task()
            .await?;
        Ok((opened.session_id.to_string(), json!(opened)))
    }

    async fn choose_model(
        &self,
        agent: &ConnectionTo<Agent>,
        id: &str,
        opened: &Value,
    ) -> Result<(), Error> {
        let Some(model) = &self.session.model else {
            return Ok(());
        };
        let Some(option) = items(&opened["configOptions"])
            .iter()
            .find(|option| option["category"] == "model")
        else {
            print(
                json!({ "remark": format!("it offers no choice of model, so {model} was not asked for") }),
            );
            return Ok(());
        };
        let request = json!({ "sessionId": id, "configId": option["id"], "value": model });
        agent
            .send_request(message::<SetSessionConfigOptionRequest>(request)?)
            .block_task()
            .await?;
        Ok(())
    }
}

/// The event for a request that the agent refused. Some agents give the service's HTTP status as the code.
pub fn ending_of_error(error: &Error) -> Value {
    let ending = match i32::from(error.code) {
        AUTH_REQUIRED => ClientEnding::SignedOut,
        INVALID_PARAMS => ClientEnding::BadRequest,
        status @ 400..600 => ending_of_status(status as u64),
        _ => ClientEnding::Crash,
    };
    json!({ "ending": ending, "error": error.to_string() })
}

fn message<T: DeserializeOwned>(fields: Value) -> Result<T, Error> {
    serde_json::from_value(fields).map_err(Error::into_internal_error)
}

/// A server as a profile writes it, in the protocol's form.
fn mcp_server(name: &str, server: &Value) -> Value {
    let pair = |name: &str, value: &str| json!({ "name": name, "value": value });
    let pairs = |table: &Value| -> Vec<_> {
        table
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| pair(name, text(value)))
            .collect()
    };
    if let Some(url) = server.get("url") {
        let transport = if server["type"] == "sse" {
            "sse"
        } else {
            "http"
        };
        return json!({ "type": transport, "name": name, "url": url, "headers": pairs(&server["headers"]) });
    }

    let mut variables = pairs(&server["env"]);
    if name == "relevo" {
        variables.extend(
            BOARD_VARIABLES
                .iter()
                .filter_map(|name| Some(pair(name, &env::var(name).ok()?))),
        );
    }
    json!({ "name": name, "command": server["command"], "args": items(&server["args"]), "env": variables })
}
