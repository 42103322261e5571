//! Serves the router to other processes, from a thread of its own.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, io};

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use futures_util::future::join_all;
use relevo_core::{Error, Result};
use relevo_host::caller::system_user;
use relevo_protocol::socket::{ShortPath, socket_file};
use tokio::net::UnixListener;
use tokio::sync::watch;

use super::access::Peer;
use super::edge::Edge;
use super::network::Network;
use super::router::router;

/// A request that takes longer is cut off, and its client sends it again to the next holder.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);
/// The writer gets requests only when none is left to parse. So few are read at a time, and one group
/// is committed while the next is parsed.
const CONNECTIONS_READ_AT_ONCE: usize = 24;

/// The listeners of one host: always the local socket, and for `serve` the network too.
pub struct Server {
    edge: Arc<Edge>,
    /// Never sent on. Dropping it is what tells the listeners to stop.
    running: watch::Sender<()>,
    thread: JoinHandle<()>,
}

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        // Only the owner can enter the store's folder, so that is who it is if the system cannot say.
        let uid = stream
            .io()
            .peer_cred()
            .map_or_else(|_| uzers::get_current_uid(), |peer| peer.uid());
        Self::Local(system_user(uid))
    }
}

impl Server {
    /// Returns once it is listening.
    pub fn start(edge: &Arc<Edge>, network: Option<Network>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_io_events_per_tick(CONNECTIONS_READ_AT_ONCE)
            .build()
            .map_err(|error| Error::unavailable(format!("cannot start the server: {error}")))?;
        let (running, stopping) = watch::channel(());
        let inside = runtime.enter();
        let listeners = start_listeners(edge, network, &stopping).map_err(|error| {
            Error::io("listen in", &edge.host.board.workspace.store, error)
                .with_hint("if that disk cannot hold a socket, set `store.dir` in relevo.toml")
        })?;
        drop(inside);

        let bell = edge.bell.clone();
        edge.host.board.engine.after_commits(Box::new(move |state| {
            bell.ring(state);
            true
        }));
        let thread = std::thread::spawn(move || {
            runtime.block_on(async {
                stopped(stopping).await;
                // Whatever has not finished by then is cut off.
                let _ = tokio::time::timeout(TIME_TO_FINISH, join_all(listeners)).await;
            });
            runtime.shutdown_background();
        });
        Ok(Self {
            edge: edge.clone(),
            running,
            thread,
        })
    }

    /// Stops listening, and lets the requests that are under way finish.
    pub fn stop(self) {
        let board = &self.edge.host.board;
        board.begin_closing();
        // A socket that stays does no harm: nobody answers on it, and the next holder replaces it.
        let _ = remove_socket(&board.workspace.store);
        drop(self.running);
        // The requests that wait now find that the host is closing.
        self.edge.bell.ring(None);
        self.thread.join().expect("a panic ends the process");
    }
}

fn start_listeners(
    edge: &Arc<Edge>,
    network: Option<Network>,
    stopping: &watch::Receiver<()>,
) -> io::Result<Vec<tokio::task::JoinHandle<()>>> {
    let store = &edge.host.board.workspace.store;
    // Only the store's holder gets here, so a socket that is there already is a dead one's.
    remove_socket(store)?;
    let socket = UnixListener::bind(&ShortPath::to_socket_in(store)?.path)?;
    let service = router(edge).into_make_service_with_connect_info::<Peer>();
    let local = axum::serve(socket, service).with_graceful_shutdown(stopped(stopping.clone()));
    let mut listeners = vec![tokio::spawn(async {
        local
            .await
            .expect("axum waits out every error of its listener");
    })];
    if let Some(network) = network {
        listeners.push(tokio::spawn(network.serve(edge, stopping.clone())?));
    }
    Ok(listeners)
}

async fn stopped(mut stopping: watch::Receiver<()>) {
    // The error is the signal: the sender has been dropped.
    let _ = stopping.changed().await;
}

fn remove_socket(store: &Path) -> io::Result<()> {
    match fs::remove_file(socket_file(store)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
