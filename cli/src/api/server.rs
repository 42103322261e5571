//! Serves the router to other processes, from a thread of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use relevo_core::{Error, Result};
use tokio::net::UnixListener;
use tokio::sync::watch;

use super::access::Peer;
use super::network::Network;
use super::router::router;
use super::socket;
use crate::host::{Host, user};

/// A request that takes longer is cut off, and its client sends it again to the next holder.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

pub struct Server {
    host: Arc<Host>,
    stop: watch::Sender<bool>,
    thread: JoinHandle<()>,
}

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        Self::Local(user(
            stream
                .io()
                .peer_cred()
                .map_or_else(|_| uzers::get_current_uid(), |peer| peer.uid()),
        ))
    }
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::unavailable(format!("cannot start: {error}")))
}

impl Server {
    pub fn start(host: &Arc<Host>, network: Option<Network>) -> Result<Self> {
        let (runtime, (stop, stopping)) = (runtime()?, watch::channel(false));
        let (commits, bell, for_network) = (
            host.engine.subscribe(),
            host.commits.clone(),
            stopping.clone(),
        );
        std::thread::spawn(move || commits.iter().for_each(|()| bell.send_replace(())));
        let stopped = move || {
            let mut stopping = stopping.clone();
            async move { _ = stopping.wait_for(|stop| *stop).await }
        };
        let serve = || -> io::Result<_> {
            let _inside = runtime.enter();
            let local = UnixListener::from_std(socket::listen(&host.workspace.store)?)?;
            let service = router(host.clone()).into_make_service_with_connect_info::<Peer>();
            let local = axum::serve(local, service).with_graceful_shutdown(stopped());
            let mut tasks = vec![runtime.spawn(async { drop(local.await) })];
            tasks.extend(
                network
                    .map(|network| network.serve(host.clone(), for_network))
                    .transpose()?
                    .map(|serving| runtime.spawn(serving)),
            );
            Ok(tasks)
        };
        let tasks = serve().map_err(|error| {
            Error::io("listen in", &host.workspace.store, error)
                .with_hint("if that disk cannot hold a socket, set `store.dir` in relevo.toml")
        })?;
        let thread = std::thread::spawn(move || {
            runtime.block_on(async {
                stopped().await;
                let finished = async {
                    for task in tasks {
                        let _ = task.await;
                    }
                };
                let _ = tokio::time::timeout(TIME_TO_FINISH, finished).await;
            });
            runtime.shutdown_background();
        });
        Ok(Self {
            host: host.clone(),
            stop,
            thread,
        })
    }

    pub fn stop(self) {
        self.host.closing.store(true, Ordering::Relaxed);
        socket::remove(&self.host.workspace.store);
        let _ = self.stop.send(true);
        self.host.commits.send_replace(());
        let _ = self.thread.join();
    }
}
