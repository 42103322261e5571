//! `relevo acp-session`: one turn with an agent that speaks the Agent Client Protocol.
//!
//! It runs under a keeper like any client, takes the prompt on stdin, and prints a JSON object for each
//! thing that happens. `connection` carries the messages, `conversation` is the order of the requests,
//! and `asking` answers the agent's.

mod asking;
mod connection;
mod conversation;
mod transcript;

use std::path::Path;
use std::{env, fs, io};

use relevo_core::internal::ClientEnding;
use relevo_harness::AcpSession;
use serde_json::json;

use self::connection::Connection;
use self::conversation::Conversation;
use self::transcript::print;

/// `arguments` are the file of an [`AcpSession`], and then the agent's command.
pub fn acp_main(arguments: &[String]) -> io::Result<()> {
    let [file, program, more @ ..] = arguments else {
        return Err(io::Error::other("acp-session takes a file and a command"));
    };
    let session: AcpSession = serde_json::from_slice(&fs::read(file)?)?;
    if !is_installed(program) {
        print(json!({ "ending": ClientEnding::NotInstalled, "error": program }));
        return Ok(());
    }
    let prompt = io::read_to_string(io::stdin())?;
    Connection::start(program, more)
        .and_then(|agent| Conversation::new(agent, &session).run(&prompt))
        .map_err(|error| io::Error::other(format!("the agent `{program}` {error}")))
}

fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    Path::new(program).is_file()
        || env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
