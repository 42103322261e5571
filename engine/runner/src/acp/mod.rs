//! `relevo acp-session`: one turn with an agent that speaks the Agent Client Protocol.
//!
//! It runs under a keeper like any client, takes the prompt on stdin, and prints a JSON object for each
//! thing that happens. `conversation` is the order of the requests, and `asking` answers the agent's.

mod asking;
mod conversation;
mod transcript;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, io, thread};

use agent_client_protocol::v1::schema::{RequestPermissionRequest, SessionNotification};
use agent_client_protocol::{
    AcpAgent, AcpAgentConfig, Client, on_receive_notification, on_receive_request,
};
use futures::channel::oneshot;
use relevo_core::internal::ClientEnding;
use relevo_harness::AcpSession;
use serde_json::json;
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use self::conversation::{Conversation, ending_of_error};
use self::transcript::print;

/// `arguments` are the file of an [`AcpSession`], and then the agent's command.
pub fn acp_main(arguments: &[String]) -> io::Result<()> {
    let [file, program, more @ ..] = arguments else {
        return Err(io::Error::other("acp-session takes a file and a command"));
    };
    let session: Arc<AcpSession> = Arc::new(serde_json::from_slice(&fs::read(file)?)?);
    if !is_installed(program) {
        print(json!({ "ending": ClientEnding::NotInstalled, "error": program }));
        return Ok(());
    }
    let calls = Arc::new(asking::Calls::default());
    let calls_asked_about = calls.clone();
    // While a session is loaded, the agent repeats all that was said in it.
    let is_live = Arc::new(AtomicBool::new(false));
    let conversation = Conversation {
        session: session.clone(),
        prompt: io::read_to_string(io::stdin())?,
        is_live: is_live.clone(),
        interrupted: on_interrupt()?,
    };

    let connection = Client
        .v1()
        .on_receive_notification(
            async move |notification: SessionNotification, _connection| {
                if is_live.load(Ordering::Relaxed) {
                    let update = json!(notification.update);
                    calls.update(&update);
                    print(json!({ "update": update }));
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _connection| {
                responder.respond(asking::answer(&session, &calls_asked_about, &request))
            },
            on_receive_request!(),
        )
        .connect_with(
            AcpAgent::new(AcpAgentConfig::new(program).args(more)),
            async |agent| {
                // It is printed here, since the agent may fail on its way out.
                print(
                    conversation
                        .hold(&agent)
                        .await
                        .unwrap_or_else(|error| ending_of_error(&error)),
                );
                Ok(true)
            },
        );
    if let Err(error) = futures::executor::block_on(connection) {
        return Err(io::Error::other(format!("{program}: {error}")));
    }
    Ok(())
}

fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    Path::new(program).is_file()
        || env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

fn on_interrupt() -> io::Result<oneshot::Receiver<()>> {
    let mut signals = Signals::new([SIGINT])?;
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || {
        signals.forever().next();
        // Nobody listens once the turn is over.
        let _ = sender.send(());
    });
    Ok(receiver)
}
