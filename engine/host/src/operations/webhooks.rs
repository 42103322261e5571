//! Starting a run for a signed delivery.
//!
//! The run's key holds the delivery's id, so a delivery that comes again finds its run, also after a
//! restart. The payload is written to a file, which is the run's item. So it is recorded like any
//! input, and is never part of a command or of a template.

use std::io;

use relevo_core::internal::{Source, create_folder_durably, replace_private_file_durably};
use relevo_core::{Actor, CardRef, Error, ErrorKind, Result, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Overlap, Values, Webhook};
use relevo_protocol::flows::Received;
use serde_json::Value;

use crate::adding::{Author, add_admitted};
use crate::board::OpenBoard;
use crate::confinement::workspace_guard;
use crate::runs::{queue_behind_others, run_card};
use crate::signatures;

/// The folder of the payloads, from the workspace.
const PAYLOADS: &str = ".webhooks";

/// Checks the delivery and starts its run. It fails as `Refused` only for a bad signature.
pub fn receive<'a>(
    board: &OpenBoard,
    name: &str,
    header: impl Fn(&str) -> Option<&'a str>,
    body: &[u8],
) -> Result<Received> {
    // Whoever calls has shown nothing yet, so they learn nothing about the flows.
    let no_webhook = || {
        Error::new(
            ErrorKind::NotFound,
            "no flow of that name is enabled, can be read, and has a `webhook`",
        )
    };
    let flow = board.workspace.flows.get(name).map_err(|_| no_webhook())?;
    let webhook = flow
        .webhook
        .as_ref()
        .filter(|_| !flow.disabled)
        .ok_or_else(no_webhook)?;
    let id = signatures::verify(&secret_of(board, webhook)?, &header, body)?;

    // A payload need not be JSON, and then only fits a flow that has no filter on it.
    let payload: Value = serde_json::from_slice(body).unwrap_or_default();
    if let Some(cause) = webhook.objection(
        header("x-github-event").or(payload["type"].as_str()),
        &payload,
    ) {
        return Ok(Received {
            ignored: Some(cause),
            ..Received::default()
        });
    }
    let key = format!("webhook:{}:{id}", flow.name);
    let earlier = CardRef::Key(key.clone());
    if let Some(run) = board.engine.look(move |state| state.find(None, &earlier))? {
        return Ok(Received {
            run: Some(run),
            repeated: true,
            ignored: None,
        });
    }
    start_run(board, &flow, key, body)
}

fn secret_of(board: &OpenBoard, webhook: &Webhook) -> Result<String> {
    let settings = board.settings();
    let secret = settings
        .secrets
        .get(&webhook.secret)
        .and_then(|source| board.workspace.secrets.value(source).ok());
    secret.filter(|secret| !secret.is_empty()).ok_or_else(|| {
        Error::unavailable("the webhook's secret cannot be read")
            .with_hint("`relevo doctor` says why")
    })
}

fn start_run(board: &OpenBoard, flow: &Flow, key: String, body: &[u8]) -> Result<Received> {
    let item = format!(
        "{PAYLOADS}/{:.20}.json",
        blake3::hash(key.as_bytes()).to_hex()
    );
    let file = board.workspace.root.join(&item);
    let save = || -> io::Result<()> {
        workspace_guard(&board.workspace).require_no_link_out(&file)?;
        create_folder_durably(&board.workspace.root.join(PAYLOADS))?;
        replace_private_file_durably(&file, body)
    };
    save().map_err(|error| Error::io("write", &file, error))?;

    // A flow with a folder of its own reads its paths from there.
    let item = if flow.has_own_folder() {
        file.to_string_lossy().into_owned()
    } else {
        item
    };
    let values = Values {
        date: flow.date_at(Time::now()),
        item: Some(item.clone()),
        ..Values::default()
    };
    let mut card = run_card(&board.workspace, flow, values, Fields::new(), &|path| {
        board.exists(path)
    })?;
    card.key = Some(key);
    if !card.inputs.contains(&item) {
        card.inputs.push(item);
    }
    if flow.overlap == Overlap::Queue {
        queue_behind_others(&mut card, flow);
    }
    let author = Author {
        actor: &Actor::webhook(&flow.name),
        attempt: None,
        request_id: None,
    };
    let added = add_admitted(board, author, vec![card])?;
    Ok(Received {
        run: Some(added.ids[0]),
        repeated: added.added == 0,
        ignored: None,
    })
}
