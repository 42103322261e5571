//! The agent's process, and the JSON-RPC messages that pass on its stdin and stdout, one a line.
//!
//! The protocol's own library is not used, because it takes a tenth of the build for five kinds of
//! message.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

/// How often it looks whether the agent has exited. One of its children may keep its stdout open.
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// How long the agent may take to exit once its stdin is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// What happens next on a connection.
pub enum Incoming {
    Message(Value),
    /// A request or an answer that cannot be parsed, for this cause. Somebody now waits in vain.
    Unreadable(serde_json::Error),
    /// The keeper asks for the turn to end.
    Interrupted,
}

/// The one field by which a message shows that an answer is due, or is given.
#[derive(Deserialize)]
struct HasId {
    #[serde(rename = "id")]
    _id: IgnoredAny,
}

/// A running agent. It is ended when this is dropped.
pub struct Connection {
    agent: Child,
    /// `None` comes when the agent's stdout has closed.
    incoming: Receiver<Option<Incoming>>,
}

impl Connection {
    /// Starts the agent. Its stderr is this process's, and so goes to the attempt's log.
    pub fn start(program: &str, arguments: &[String]) -> io::Result<Self> {
        let mut signals = Signals::new([SIGINT])?;
        // In a group of its own it does not get the interruption, and can still report on its turn.
        let mut agent = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot be started: {error}")))?;

        let (messages, incoming) = channel();
        let interruptions = messages.clone();
        let stdout = agent.stdout.take().expect("stdout is piped");
        thread::spawn(move || read_messages(stdout, &messages));
        thread::spawn(move || {
            signals.forever().next();
            // Nobody listens once the turn is over.
            let _ = interruptions.send(Some(Incoming::Interrupted));
        });
        Ok(Self { agent, incoming })
    }

    /// Sends a request, a notification or an answer.
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let stdin = self
            .agent
            .stdin
            .as_mut()
            .expect("it is open until the drop");
        // An agent that has gone is reported by `receive`, which knows how it ended.
        let _ = stdin.write_all(format!("{message}\n").as_bytes());
    }

    /// Waits for what happens next. It fails once the agent can say nothing more.
    pub fn receive(&mut self) -> io::Result<Incoming> {
        let mut exited_at = None;
        while exited_at.is_none_or(|exit: Instant| exit.elapsed() < GRACE) {
            match self.incoming.recv_timeout(LOOK_EVERY) {
                Ok(Some(incoming)) => return Ok(incoming),
                Ok(None) => break,
                Err(_) if exited_at.is_none() && self.agent.try_wait()?.is_some() => {
                    exited_at = Some(Instant::now())
                }
                Err(_) => {}
            }
        }

        self.wait_for_exit();
        Err(io::Error::other(match self.agent.try_wait()? {
            Some(status) => format!("ended before it had answered, with {status}"),
            None => "closed its output before it had answered".to_owned(),
        }))
    }

    fn wait_for_exit(&mut self) {
        let began = Instant::now();
        while matches!(self.agent.try_wait(), Ok(None)) && began.elapsed() < GRACE {
            thread::sleep(LOOK_EVERY);
        }
    }
}

impl Drop for Connection {
    /// The whole group is ended, because the program may only be a launcher such as `npx`.
    fn drop(&mut self) {
        drop(self.agent.stdin.take());
        for signal in [Signal::TERM, Signal::KILL] {
            self.wait_for_exit();
            // It fails if nothing is left of the group.
            let _ = kill_process_group(Pid::from_child(&self.agent), signal);
        }
    }
}

/// A line that is not JSON, such as a launcher's banner, goes to the log.
fn read_messages(stdout: ChildStdout, messages: &Sender<Option<Incoming>>) {
    for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
        let incoming = match serde_json::from_slice(&line) {
            Ok(message) => Incoming::Message(message),
            Err(error) if serde_json::from_slice::<HasId>(&line).is_ok() => {
                Incoming::Unreadable(error)
            }
            Err(_) => {
                eprintln!("{}", String::from_utf8_lossy(&line));
                continue;
            }
        };
        // Nobody listens once the turn is over.
        let _ = messages.send(Some(incoming));
    }
    // The same holds here.
    let _ = messages.send(None);
}
