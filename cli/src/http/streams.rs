//! Answers that go on after their first bytes: the event stream, and exports.
//!
//! Each is written by a task of its own into a channel with room for one chunk. A slow reader
//! therefore slows only its own answer, and holds nothing that others need while it does.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use relevo_core::internal::{Source, State};
use relevo_core::{Error, Result, Seq};
use relevo_host::operations::events;
use relevo_projections::export::Table;
use relevo_projections::{Audit, AuditPage};
use relevo_protocol::past::{EventFilter, ExportQuery, StreamQuery};
use relevo_protocol::tokens::TokenRole;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::access::{Access, identify, text_of};
use super::call::Call;
use super::load::Load;
use super::route::Content;

/// The media type of the event stream.
pub const EVENT_STREAM: &str = "text/event-stream";
/// The media type of each export format, in the order of their enum.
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
const EVENTS_A_CHUNK: usize = 200;

type Chunks = mpsc::Sender<io::Result<Bytes>>;

fn channel(media_type: &'static str) -> (Chunks, Content) {
    let (chunks, mut receiver) = mpsc::channel(1);
    let stream = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
    (
        chunks,
        Content {
            media_type,
            body: Body::from_stream(stream),
        },
    )
}

/// Follows the events that match, as server-sent events.
pub fn follow_events(call: &Arc<Call>, query: StreamQuery) -> Result<Content> {
    let board = &call.edge.host.board;
    let resumed = text_of(&call.parts.headers, "last-event-id")
        .map(str::parse)
        .transpose();
    let resumed = resumed.map_err(|_| Error::invalid("Last-Event-ID must be a sequence number"))?;
    let head = board.engine.look(State::seq)?;
    let after = resumed.or(query.after).unwrap_or(head);
    if after > head {
        return Err(Error::invalid(format!("the log ends at event {head}"))
            .with_hint("if it was restored from a backup, start again from 0"));
    }
    let follower = Follower {
        call: call.clone(),
        audit: events::audit(board, query.filter.clone())?,
        filter: query.filter,
    };
    let (chunks, content) = channel(EVENT_STREAM);
    tokio::spawn(follower.send_events(after, chunks));
    Ok(content)
}

#[derive(Clone)]
struct Follower {
    call: Arc<Call>,
    audit: Audit,
    filter: EventFilter,
}

impl Follower {
    /// On any failure the stream just ends. Its reader connects again, and then gets the error.
    async fn send_events(self, mut after: Seq, chunks: Chunks) {
        let mut listener = self.call.edge.bell.listen();
        let mut last_sent = None::<Instant>;
        while self.may_go_on() {
            let reader = self.clone();
            let Ok(Ok(page)) = tokio::task::spawn_blocking(move || reader.read(after)).await else {
                return;
            };
            let mut text: String = page
                .events
                .iter()
                .map(|event| format!("id: {}\ndata: {}\n\n", event.seq, json!(event)))
                .collect();
            if text.is_empty() && last_sent.is_none_or(|last| last.elapsed() >= KEEP_ALIVE) {
                text = ": alive\n\n".to_owned();
            }
            if !text.is_empty() {
                last_sent = Some(Instant::now());
                if chunks
                    .send_timeout(Ok(text.into()), READER_PATIENCE)
                    .await
                    .is_err()
                {
                    return;
                }
            }
            after = page.next;
            if !page.more {
                tokio::time::sleep(PAUSE).await;
                tokio::select! {
                    _ = tokio::time::timeout(KEEP_ALIVE, listener.any_ring()) => {}
                    () = chunks.closed() => return,
                }
            }
        }
    }

    /// A token that is revoked ends its stream.
    fn may_go_on(&self) -> bool {
        let call = &self.call;
        let host = &call.edge.host;
        !host.board.is_closing()
            && identify(
                host,
                &call.peer,
                Access::Role(TokenRole::Read),
                &call.parts.headers,
            )
            .is_ok()
    }

    fn read(mut self, after: Seq) -> Result<AuditPage> {
        let board = &self.call.edge.host.board;
        // A run gains cards.
        self.audit.cards = events::cards_of(board, &self.filter)?;
        self.audit.page_in(&board.engine, after, EVENTS_A_CHUNK)
    }
}

/// Sends events, cards or attempts as one file.
pub fn export(call: &Arc<Call>, query: ExportQuery) -> Result<Content> {
    let board = call.edge.host.board.clone();
    let format = query.format;
    let table = query.table.unwrap_or(Table::Events);
    format.check(table)?;
    let upto = query
        .upto
        .map_or_else(|| board.engine.look(State::seq), Ok)?;
    let selection = events::selection(&board, query.filter, query.after, upto)?;
    let place = call.peer.load().map(Load::export).transpose()?;
    let (chunks, content) = channel(EXPORT_TYPES[format as usize]);
    let mut out = ChunkWriter {
        chunks,
        runtime: Handle::current(),
    };
    let peer = call.peer.clone();
    tokio::task::spawn_blocking(move || {
        let _place = place;
        let read_page = |table, cursor| {
            // Only while the page is read: its reader may take any time over it.
            let _turn = peer.load().map(Load::page_of_export).transpose()?;
            selection.page(&board.engine, table, cursor)
        };
        if let Err(error) = format.write(table, &mut out, read_page) {
            out.break_off(io::Error::other(error));
        }
    });
    Ok(content)
}

/// Lets a thread that may block write an answer.
struct ChunkWriter {
    chunks: Chunks,
    runtime: Handle,
}

impl ChunkWriter {
    /// Breaks the connection, so that no reader takes a part for the whole.
    fn break_off(self, cause: io::Error) {
        // It waits for the reader without holding this thread.
        self.runtime
            .spawn(async move { self.chunks.send(Err(cause)).await });
    }
}

impl io::Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sending = self
            .chunks
            .send_timeout(Ok(Bytes::copy_from_slice(bytes)), READER_PATIENCE);
        self.runtime
            .block_on(sending)
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
