use std::process::ExitCode;
use std::time::Duration;

use relevo_core::{Code, ErrorKind, Reason, Result};
use relevo_host::health::{Health, Status};
use relevo_host::supervisor::store_failing;

use super::Context;
use crate::output::{one_line, print, say};
use relevo_protocol::client::Client;
use relevo_protocol::holder::Holder;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// If the server is down, tell the channels, once; and once more when it is back
    #[arg(long)]
    notify: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let mut client = context.client()?;
    client.token = None;
    let (health, workspace) = (ask(&client), client.workspace);
    if args.notify {
        health
            .notify(&workspace)
            .iter()
            .for_each(|failure| say(format!("warning: {failure}")));
    }
    let status = health.status;
    context.show(health, |health| print_health(&health));
    Ok(ExitCode::from(match status {
        Status::Ok => 0,
        Status::Degraded => 1,
        Status::Down => 2,
    }))
}

pub fn print_health(health: &Health) {
    print(format!("{:?}", health.status).to_lowercase());
    for problem in &health.problems {
        print(one_line(&format!("  {problem}")));
        problem
            .hint
            .iter()
            .for_each(|hint| print(format!("    hint: {hint}")));
    }
}

/// From a thread that can be left behind, so that it answers in time whatever part of the server has hung.
pub fn ask(client: &Client) -> Health {
    let (shared, (sender, answer)) = (client.clone(), crossbeam_channel::bounded(1));
    std::thread::spawn(move || sender.send(shared.get("/v1/health", ())));
    match answer.recv_timeout(PATIENCE) {
        Ok(Ok(health)) => health,
        Ok(Err(error)) if error.kind() != ErrorKind::Busy => Health::down(store_failing(&error)),
        _ => {
            let holder = Holder::noted(&client.workspace.store)
                .map_or_else(|| "a process".to_owned(), |holder| holder.to_string());
            let message = format!(
                "{holder} holds the store, and has not answered for {} seconds",
                PATIENCE.as_secs()
            );
            Health::down(
                Reason::new(Code::ServerFrozen, message)
                    .with_hint("resume it, or end it and start it again; running attempts survive"),
            )
        }
    }
}
