//! The requests that make one turn, in their order.

use std::{env, io};

use relevo_core::internal::ClientEnding;
use relevo_harness::{AcpSession, BOARD_VARIABLES, ending_of_status, items, text};
use serde_json::{Value, json};

use super::asking::{Calls, answer};
use super::connection::{Connection, Incoming};
use super::transcript::print;

const PROTOCOL_VERSION: u32 = 1;

/// Some of the protocol's codes for errors.
const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;

/// One turn with one agent.
pub struct Conversation<'a> {
    agent: Connection,
    session: &'a AcpSession,
    calls: Calls,
    last_request: u64,
    /// The session's id, once the prompt is sent. Until then its updates only repeat an earlier turn.
    prompted: Option<String>,
}

/// Why a request has no result.
enum Halt {
    /// The agent answered with this error.
    Refused(Value),
    /// The keeper asked for the end before the turn had begun.
    Interrupted,
    /// The agent has gone, or does not keep to the protocol.
    Broken(io::Error),
}

impl Halt {
    /// `fault` continues a sentence that begins with the agent.
    fn broken(fault: impl Into<String>) -> Self {
        Self::Broken(io::Error::other(fault.into()))
    }
}

impl<'a> Conversation<'a> {
    pub fn new(agent: Connection, session: &'a AcpSession) -> Self {
        Self {
            agent,
            session,
            calls: Calls::default(),
            last_request: 0,
            prompted: None,
        }
    }

    /// Prints all that happens, and last how the turn ended. It fails if the agent breaks off first.
    pub fn run(mut self, prompt: &str) -> io::Result<()> {
        print(match self.take_turn(prompt) {
            Ok(answer) => ending_of_answer(&answer),
            Err(Halt::Refused(error)) => ending_of_error(&error),
            Err(Halt::Interrupted) => ending_of_answer(&json!({ "stopReason": "cancelled" })),
            Err(Halt::Broken(error)) => return Err(error),
        });
        Ok(())
    }

    fn take_turn(&mut self, prompt: &str) -> Result<Value, Halt> {
        let offered =
            json!({ "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false });
        let hello = self.request(
            "initialize",
            json!({ "protocolVersion": PROTOCOL_VERSION, "clientCapabilities": offered }),
        )?;
        let version = &hello["protocolVersion"];
        if *version != PROTOCOL_VERSION {
            return Err(Halt::broken(format!(
                "speaks version {version} of the protocol, and Relevo version {PROTOCOL_VERSION}"
            )));
        }
        let can_load = hello["agentCapabilities"]["loadSession"] == true;
        let (id, opened) = self.open_session(can_load)?;
        if can_load {
            print(json!({ "session": id }));
        }
        self.choose_model(&id, &opened)?;

        self.prompted = Some(id.clone());
        self.request(
            "session/prompt",
            json!({ "sessionId": id, "prompt": [{ "type": "text", "text": prompt }] }),
        )
    }

    /// Returns the session's id, and what the agent says of it.
    fn open_session(&mut self, can_load: bool) -> Result<(String, Value), Halt> {
        let servers: Vec<_> = self
            .session
            .mcp_servers
            .iter()
            .map(|(name, server)| mcp_server(name, server))
            .collect();
        let mut request = json!({ "cwd": self.session.permissions.dir, "mcpServers": servers });

        if let Some(id) = self.session.resume.clone().filter(|_| can_load) {
            request["sessionId"] = id.as_str().into();
            return Ok((id, self.request("session/load", request)?));
        }
        let opened = self.request("session/new", request)?;
        match opened["sessionId"].as_str() {
            Some(id) => Ok((id.to_owned(), opened)),
            None => Err(Halt::broken("gave its new session no id")),
        }
    }

    fn choose_model(&mut self, id: &str, opened: &Value) -> Result<(), Halt> {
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

        self.request(
            "session/set_config_option",
            json!({ "sessionId": id, "configId": option["id"], "value": model }),
        )?;
        Ok(())
    }

    /// Sends a request, and deals with whatever else happens until its answer comes.
    fn request(&mut self, method: &str, params: Value) -> Result<Value, Halt> {
        self.last_request += 1;
        self.agent
            .send(json!({ "id": self.last_request, "method": method, "params": params }));
        loop {
            match self.agent.receive().map_err(Halt::Broken)? {
                Incoming::Interrupted => self.cancel()?,
                Incoming::Message(message) if message["method"].is_string() => self.serve(&message),
                Incoming::Message(message) if self.is_answer(&message) => {
                    return match &message["error"] {
                        Value::Null => Ok(message["result"].clone()),
                        error => Err(Halt::Refused(error.clone())),
                    };
                }
                // It goes to the log, since it may say why no answer comes.
                Incoming::Message(stray) => eprintln!("{stray}"),
                Incoming::Unreadable(cause) => {
                    return Err(Halt::broken(format!(
                        "sent a message that cannot be read: {cause}"
                    )));
                }
            }
        }
    }

    /// An agent that cannot make sense of a request answers with an error whose id is null.
    fn is_answer(&self, message: &Value) -> bool {
        match message.get("id") {
            Some(Value::Null) => message["error"].is_object(),
            id => id.is_some_and(|id| *id == self.last_request),
        }
    }

    /// The agent still answers a prompt that is cancelled, and so says what it has used.
    fn cancel(&mut self) -> Result<(), Halt> {
        let id = self.prompted.as_ref().ok_or(Halt::Interrupted)?;
        self.agent
            .send(json!({ "method": "session/cancel", "params": { "sessionId": id } }));
        Ok(())
    }

    /// Takes a notification of the agent's, or answers its request.
    fn serve(&mut self, message: &Value) {
        let params = &message["params"];
        match (text(&message["method"]), message.get("id")) {
            ("session/update", None) if self.prompted.is_some() => {
                self.calls.update(&params["update"]);
                print(json!({ "update": params["update"] }));
            }
            ("session/request_permission", Some(id)) => {
                let outcome = answer(self.session, &mut self.calls, params);
                self.agent
                    .send(json!({ "id": id, "result": { "outcome": outcome } }));
            }
            (_, Some(id)) => {
                let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
                self.agent.send(json!({ "id": id, "error": error }));
            }
            (_, None) => {}
        }
    }
}

/// The event for a prompt that was answered.
fn ending_of_answer(answer: &Value) -> Value {
    let (ending, error) = match text(&answer["stopReason"]) {
        "end_turn" => (ClientEnding::Finished, ""),
        "max_tokens" | "max_turn_requests" => (ClientEnding::TurnLimit, ""),
        "refusal" => (ClientEnding::BadRequest, "the model refused to go on"),
        "cancelled" => (ClientEnding::Crash, "its turn was cancelled"),
        _ => (
            ClientEnding::Crash,
            "it ended its turn for no reason that the protocol knows",
        ),
    };
    json!({ "ending": ending, "error": error, "usage": answer["usage"] })
}

/// The event for a request that the agent refused. Some agents give the service's HTTP status as the code.
fn ending_of_error(error: &Value) -> Value {
    let ending = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => ClientEnding::SignedOut,
        Some(INVALID_PARAMS) => ClientEnding::BadRequest,
        Some(status @ 400..600) => ending_of_status(status as u64),
        _ => ClientEnding::Crash,
    };
    let message = text(&error["message"]);
    let cause = match &error["data"] {
        Value::Null => message.to_owned(),
        data => format!("{message}: {data}"),
    };
    json!({ "ending": ending, "error": cause })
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
