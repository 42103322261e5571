//! An HTTP server on loopback that stands in for a notification service or a model.
//!
//! It keeps every request, and answers each as the test's script says. One thread serves them in
//! turn, so their order is the order of arrival.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;
use tiny_http::{Header, Request, Response, Server};

use crate::support::until;

/// A request that arrived.
#[derive(Clone, Debug)]
pub struct Received {
    /// With its query.
    pub path: String,
    /// The header of that name.
    pub authorization: Option<String>,
    /// All of its headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The request's body.
    pub body: String,
    /// The status that it was answered with. It is 0 while the script looks at it.
    pub status: u16,
    /// When it arrived.
    pub time: Instant,
}

impl Received {
    /// The body as JSON, or null if it is something else.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    fn read(request: &mut Request) -> Self {
        let mut headers = request.headers().iter();
        let authorization = headers.find(|header| header.field.equiv("authorization"));
        let authorization = authorization.map(|header| header.value.to_string());
        // What follows a request for a WebSocket is a stream that ends only with the connection.
        let mut headers = request.headers().iter();
        let body = if headers.any(|header| header.field.equiv("upgrade")) {
            String::new()
        } else {
            // A test may kill the sender halfway through a request.
            std::io::read_to_string(request.as_reader()).unwrap_or_default()
        };
        Self {
            path: request.url().to_owned(),
            authorization,
            headers: request
                .headers()
                .iter()
                .map(|header| {
                    (
                        header.field.to_string().to_lowercase(),
                        header.value.to_string(),
                    )
                })
                .collect(),
            body,
            status: 0,
            time: Instant::now(),
        }
    }
}

/// What a script answers.
#[derive(Clone)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The header of that name, in seconds.
    pub retry_after: Option<u32>,
    /// It is sent as an event stream if it begins like one, and otherwise as JSON.
    pub body: String,
}

/// A reply with no special header.
pub fn reply(status: u16, body: &str) -> Reply {
    Reply {
        status,
        retry_after: None,
        body: body.to_owned(),
    }
}

impl Reply {
    fn send(self, request: Request) {
        let is_stream = self.body.starts_with("event:") || self.body.starts_with("data:");
        let content_type = if is_stream {
            "text/event-stream"
        } else {
            "application/json"
        };
        let mut response = Response::from_data(self.body).with_status_code(self.status);
        response.add_header(Header::from_bytes("Content-Type", content_type).unwrap());
        if let Some(seconds) = self.retry_after {
            response.add_header(Header::from_bytes("Retry-After", seconds.to_string()).unwrap());
        }
        // The sender may have been killed meanwhile.
        let _ = request.respond(response);
    }
}

type Script = Box<dyn FnMut(&Received) -> Reply + Send>;

/// The server. It stops when this is dropped.
pub struct Inbox {
    /// Like `http://127.0.0.1:4000`.
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    script: Arc<Mutex<Script>>,
    server: Arc<Server>,
}

impl Inbox {
    /// Starts a server that accepts everything.
    pub fn new() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let script: Arc<Mutex<Script>> = Arc::new(Mutex::new(Box::new(|_| reply(200, "ok"))));
        let all = Arc::new(Mutex::new(Vec::new()));
        let inbox = Self {
            url: format!("http://{}", server.server_addr()),
            received: all.clone(),
            script: script.clone(),
            server: server.clone(),
        };
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let mut received = Received::read(&mut request);
                let reply = script.lock().unwrap()(&received);
                // It is kept before it is answered, so a test that sees its effect also finds it.
                received.status = reply.status;
                all.lock().unwrap().push(received);
                reply.send(request);
            }
        });
        inbox
    }

    /// Settings with quick rounds that send alerts here as webhooks, followed by `more`.
    pub fn settings(&self, more: &str) -> String {
        let url = &self.url;
        format!(
            "round = '100ms'\nchannels.hook = {{ kind = 'webhook', url = '{url}/hook' }}\n{more}\n"
        )
    }

    /// Answers every request from now on as the script says.
    pub fn answer(&self, script: impl FnMut(&Received) -> Reply + Send + 'static) {
        *self.script.lock().unwrap() = Box::new(script);
    }

    /// Every request so far.
    pub fn all(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    /// The body of each request that holds this text.
    pub fn bodies_with(&self, part: &str) -> Vec<String> {
        let bodies = self.all().into_iter().map(|received| received.body);
        bodies.filter(|body| body.contains(part)).collect()
    }

    /// The requests that were answered with 200.
    pub fn accepted(&self) -> Vec<Received> {
        let mut all = self.all();
        all.retain(|received| received.status == 200);
        all
    }

    /// The kind and the code of each accepted webhook, like `alert_raised card_failed`.
    pub fn alerts(&self) -> Vec<String> {
        let mut alerts = Vec::new();
        for received in self.accepted() {
            let json = received.json();
            let Some(kind) = json["kind"].as_str() else {
                continue;
            };
            match json["reason"]["code"].as_str() {
                Some(code) => alerts.push(format!("{kind} {code}")),
                None => alerts.push(kind.to_owned()),
            }
        }
        alerts
    }

    /// Waits for this many alerts, counted from the start of the test. They must be exactly these.
    #[track_caller]
    pub fn expect(&self, alerts: &[&str]) {
        until(&format!("{alerts:?} have arrived"), || {
            self.alerts().len() >= alerts.len()
        });
        assert_eq!(self.alerts(), alerts);
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
