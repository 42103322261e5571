//! One connection, made again whenever it fails, on which no statement waits without a limit.
//!
//! The driver is asynchronous and its callers are not. So each statement runs as a task on a small
//! runtime, and the caller waits for it on a channel, with a timeout.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use relevo_core::{Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::{Client, Row};

use crate::address::{Address, describe};
use crate::parameter::Parameter;

/// How long a statement that moves few bytes may take.
const TIME_TO_ANSWER: Duration = Duration::from_secs(5);
/// How long it may take to find a server among those of the address, and to log in.
const TIME_TO_LOG_IN: Duration = Duration::from_secs(10);

/// This crate has a runtime of its own, so that callers may be on any thread, even one of another
/// runtime.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
        .expect("the system can start a thread")
});

type DriverResult<T> = Result<T, tokio_postgres::Error>;

/// Runs statements on one connection.
pub struct Session {
    address: Address,
    /// `None` before the first statement, and after one that failed.
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Session {
    /// Does not connect yet: the first statement does.
    pub fn to(address: &Address) -> Self {
        Self {
            address: address.clone(),
            connection: Mutex::default(),
        }
    }

    /// Runs a statement that moves few bytes.
    pub fn query(&self, sql: &'static str, parameters: Vec<Parameter>) -> Result<Vec<Row>> {
        self.transfer(sql, parameters, 0)
    }

    /// Runs a statement that moves about `bytes`. It gets a second more for each megabyte.
    pub fn transfer(
        &self,
        sql: &'static str,
        parameters: Vec<Parameter>,
        bytes: usize,
    ) -> Result<Vec<Row>> {
        let connection = self.connection()?;
        let limit = TIME_TO_ANSWER + Duration::from_micros(bytes as u64);
        let rows = run_within(
            limit,
            async move { connection.query(sql, parameters).await },
        );
        if rows.is_err() {
            // The server may be gone or no longer the primary, so the next statement looks again.
            *self.slot() = None;
        }
        rows
    }

    /// Runs several statements, as one transaction.
    pub fn script(&self, sql: &'static str) -> Result<()> {
        let connection = self.connection()?;
        run_within(TIME_TO_ANSWER, async move {
            connection.client.batch_execute(sql).await
        })
    }

    fn connection(&self) -> Result<Arc<Connection>> {
        if let Some(connection) = &*self.slot()
            && !connection.client.is_closed()
        {
            return Ok(connection.clone());
        }
        let opening = Connection::open(self.address.clone());
        let connection = Arc::new(run_within(TIME_TO_LOG_IN, opening)?);
        *self.slot() = Some(connection.clone());
        Ok(connection)
    }

    fn slot(&self) -> MutexGuard<'_, Option<Arc<Connection>>> {
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

struct Connection {
    client: Client,
    /// The task that reads and writes the socket.
    traffic: AbortHandle,
}

impl Connection {
    async fn open(address: Address) -> DriverResult<Self> {
        let (client, traffic) = address.config.connect(address.tls).await?;
        Ok(Self {
            client,
            traffic: tokio::spawn(traffic).abort_handle(),
        })
    }

    /// Nothing is prepared under a name, since a pooler may give the next statement to another server process.
    async fn query(&self, sql: &'static str, parameters: Vec<Parameter>) -> DriverResult<Vec<Row>> {
        let values: Vec<_> = parameters
            .iter()
            .map(|parameter| (parameter.value(), parameter.sql_type()))
            .collect();
        self.client.query_typed(sql, &values).await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Otherwise the task would wait for ever for a server that has frozen.
        self.traffic.abort();
    }
}

/// Waits for `work`, and abandons it if it takes longer than `limit`.
fn run_within<T: Send + 'static>(
    limit: Duration,
    work: impl Future<Output = DriverResult<T>> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    let task = RUNTIME.spawn(async move {
        // This fails only if the caller has given up, and has reported that.
        let _ = sender.send(work.await);
    });
    let cause = match receiver.recv_timeout(limit) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => describe(&error),
        Err(_) => {
            task.abort();
            format!("it has not answered for {} seconds", limit.as_secs())
        }
    };
    let hint = "check `store.url` and the database; nothing that was acknowledged is lost";
    Err(Error::unavailable(format!("the database cannot be used: {cause}")).with_hint(hint))
}
