//! Answers that go on after their first bytes: the event stream, and exports. A slow reader slows only its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use relevo_core::internal::{Source, State};
use relevo_core::{Error, Result, Seq};
use relevo_projections::export::{Format, Selection, Table};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::access::{bearer, identify, text_of};
use super::call::Call;
use super::operation::{Access, Content};
use super::past::EventFilter;
use crate::host::TokenRole;

pub const EVENT_STREAM: &str = "text/event-stream";
pub const EXPORT_TYPES: [&str; 4] = [
    "application/jsonl",
    "text/csv",
    "application/vnd.apache.parquet",
    "application/xml",
];
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// Lets a busy board's events gather, instead of reading the log for each commit.
const PAUSE: Duration = Duration::from_millis(10);
const READER_PATIENCE: Duration = Duration::from_secs(60);

type Chunks = mpsc::Sender<io::Result<Bytes>>;

fn channel(media_type: &'static str) -> (Chunks, Content) {
    let (chunks, mut receiver) = mpsc::channel(1);
    (
        chunks,
        Content {
            media_type,
            body: Body::from_stream(futures_util::stream::poll_fn(move |context| {
                receiver.poll_recv(context)
            })),
        },
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StreamQuery {
    #[serde(flatten)]
    filter: EventFilter,
    /// Start after this sequence number [default: with the next new event]
    after: Option<Seq>,
}

pub fn events(call: &Arc<Call>, query: StreamQuery) -> Result<Content> {
    let resumed = text_of(&call.parts.headers, "last-event-id").map(|id| {
        id.parse()
            .map_err(|_| Error::invalid("Last-Event-ID must be a sequence number"))
    });
    let head = call.host.engine.look(State::seq)?;
    let mut after = resumed.transpose()?.or(query.after).unwrap_or(head);
    if after > head {
        return Err(Error::invalid(format!("the log ends at event {head}"))
            .with_hint("if it was restored from a backup, start again from 0"));
    }
    let (audit, call, (chunks, content)) = (
        query.filter.clone().audit(call)?,
        call.clone(),
        channel(EVENT_STREAM),
    );
    let mut commits = call.host.commits.subscribe();
    tokio::spawn(async move {
        let mut last_sent = None::<Instant>;
        // A token that is revoked ends its stream.
        while !call.host.closing.load(Ordering::Relaxed)
            && identify(
                &call.host,
                &call.peer,
                Access::Role(TokenRole::Read),
                bearer(&call.parts.headers),
            )
            .is_ok()
        {
            let (shared, mut audit, filter) = (call.clone(), audit.clone(), query.filter.clone());
            let read = move || {
                // A run gains cards.
                audit.cards = filter.cards(&shared)?;
                audit.page_in(&shared.host.engine, after, 200)
            };
            let Ok(Ok(page)) = tokio::task::spawn_blocking(read).await else {
                return;
            };
            let mut text: String = page
                .events
                .iter()
                .map(|event| format!("id: {}\ndata: {}\n\n", event.seq, json!(event)))
                .collect();
            text.extend(
                (text.is_empty() && last_sent.is_none_or(|last| last.elapsed() >= KEEP_ALIVE))
                    .then_some(": alive\n\n"),
            );
            if !text.is_empty() {
                last_sent = Some(Instant::now());
                let Ok(()) = chunks.send_timeout(Ok(text.into()), READER_PATIENCE).await else {
                    return;
                };
            }
            after = page.next;
            if !page.more {
                tokio::time::sleep(PAUSE).await;
                tokio::select! { _ = tokio::time::timeout(KEEP_ALIVE, commits.changed()) => {}, () = chunks.closed() => return }
            }
        }
    });
    Ok(content)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportQuery {
    format: Format,
    table: Option<Table>,
    #[serde(flatten)]
    filter: EventFilter,
    /// Only what has an event after this sequence number
    #[serde(default)]
    after: Seq,
    /// Later events are left out [default: where the log ends now]
    upto: Option<Seq>,
}

pub fn export(
    call: &Arc<Call>,
    ExportQuery {
        format,
        table,
        filter,
        after,
        upto,
    }: ExportQuery,
) -> Result<Content> {
    let table = table.unwrap_or(Table::Events);
    format.check(table)?;
    let selection = Selection {
        audit: filter.audit(call)?,
        between: (
            after,
            upto.map_or_else(|| call.host.engine.look(State::seq), Ok)?,
        ),
    };
    let (turn, host, (chunks, content)) = (
        call.long_read()?,
        call.host.clone(),
        channel(EXPORT_TYPES[format as usize]),
    );
    let mut out = Pipe(chunks, tokio::runtime::Handle::current());
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        if let Err(error) = format.write(table, &mut out, |table, cursor| {
            selection.page(&host.engine, table, cursor)
        }) {
            // It breaks the connection, so that no reader takes a part for the whole.
            let _ = out.send(Err(io::Error::other(error)));
        }
    });
    Ok(content)
}

struct Pipe(Chunks, tokio::runtime::Handle);

impl Pipe {
    fn send(&self, chunk: io::Result<Bytes>) -> io::Result<()> {
        let Err(failure) = chunk else {
            return self
                .1
                .block_on(self.0.send_timeout(chunk, READER_PATIENCE))
                .map_err(|_| io::ErrorKind::BrokenPipe.into());
        };
        let chunks = self.0.clone();
        self.1.spawn(async move { chunks.send(Err(failure)).await });
        Ok(())
    }
}

impl io::Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Ok(Bytes::copy_from_slice(bytes)))
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
