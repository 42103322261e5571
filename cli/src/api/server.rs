//! Serves the router to other processes, from a thread of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::Extension;
use axum::extract::ConnectInfo;
use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use relevo_core::{Error, Result};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::watch;

use super::call::Peer;
use super::{router, socket};
use crate::host::Host;

/// A request that takes longer is cut off, and its client sends it again to the next holder.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

pub struct Server {
    host: Arc<Host>,
    stop: watch::Sender<bool>,
    thread: JoinHandle<()>,
}

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        Self::Local(stream.io().peer_cred().map_or_else(|_| uzers::get_current_uid(), |peer| peer.uid()))
    }
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::unavailable(format!("cannot start: {error}")))
}

impl Server {
    /// `network` is a listener, with the owner's token that it accepts.
    pub fn start(host: &Arc<Host>, network: Option<(std::net::TcpListener, String)>) -> Result<Self> {
        let (runtime, (stop, stopping)) = (runtime()?, watch::channel(false));
        let stopped = move || {
            let mut stopping = stopping.clone();
            async move { _ = stopping.wait_for(|stop| *stop).await }
        };
        let serve = || -> io::Result<_> {
            let _inside = runtime.enter();
            let local = UnixListener::from_std(socket::listen(&host.workspace.store)?)?;
            let service = router(host.clone()).into_make_service_with_connect_info::<Peer>();
            let mut tasks =
                vec![runtime.spawn(axum::serve(local, service).with_graceful_shutdown(stopped()).into_future())];
            if let Some((listener, token)) = network {
                listener.set_nonblocking(true)?;
                let service =
                    router(host.clone()).layer(Extension(ConnectInfo(Peer::Network(blake3::hash(token.as_bytes())))));
                tasks.push(
                    runtime.spawn(
                        axum::serve(TcpListener::from_std(listener)?, service)
                            .with_graceful_shutdown(stopped())
                            .into_future(),
                    ),
                );
            }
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
        Ok(Self { host: host.clone(), stop, thread })
    }

    pub fn stop(self) {
        self.host.closing.store(true, Ordering::Relaxed);
        socket::remove(&self.host.workspace.store);
        let _ = self.stop.send(true);
        let _ = self.thread.join();
    }
}
