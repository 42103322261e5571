//! One connection, made again whenever it fails, on which no statement waits without a limit.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use relevo_core::{Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, Statement};

use crate::address::{Address, describe};

const PATIENCE: Duration = Duration::from_secs(5);
/// With less, a commit is acknowledged before it is safe.
const DURABLE: &str = "SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') IN ('off', 'local')";

/// Of its own, so that callers may be on any thread, another runtime's included.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
        .expect("a thread")
});

pub type Value = (Box<dyn ToSql + Send + Sync>, Type);

pub fn number(value: u64) -> Value {
    (
        Box::new(i64::try_from(value).unwrap_or(i64::MAX)),
        Type::INT8,
    )
}

pub fn bytes(value: &[u8]) -> Value {
    (Box::new(value.to_vec()), Type::BYTEA)
}

pub fn text(value: Option<&str>) -> Value {
    (Box::new(value.map(str::to_owned)), Type::TEXT)
}

struct Connection {
    client: Client,
    traffic: AbortHandle,
    prepared: Mutex<HashMap<&'static str, Statement>>,
}

impl Connection {
    async fn query(
        &self,
        text: &'static str,
        values: Vec<Value>,
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        let prepared = || self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        let known = prepared().get(text).cloned();
        let statement = match known {
            Some(statement) => statement,
            None => {
                self.client
                    .prepare_typed(
                        text,
                        &values
                            .iter()
                            .map(|(_, kind)| kind.clone())
                            .collect::<Vec<_>>(),
                    )
                    .await?
            }
        };
        prepared().insert(text, statement.clone());
        let values: Vec<_> = values
            .iter()
            .map(|(value, _)| &**value as &(dyn ToSql + Sync))
            .collect();
        self.client.query(&statement, &values).await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.traffic.abort();
    }
}

pub struct Session {
    address: Address,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Session {
    pub fn to(address: &Address) -> Self {
        Self {
            address: address.clone(),
            connection: Mutex::default(),
        }
    }

    pub fn query(&self, statement: &'static str, values: Vec<Value>) -> Result<Vec<Row>> {
        self.transfer(statement, values, 0)
    }

    /// It gets a second more for each megabyte.
    pub fn transfer(
        &self,
        statement: &'static str,
        values: Vec<Value>,
        size: usize,
    ) -> Result<Vec<Row>> {
        let connection = self.connection()?;
        let ask = async move { connection.query(statement, values).await };
        within(PATIENCE + Duration::from_micros(size as u64), ask)
            .inspect_err(|_| *self.slot() = None)
    }

    /// Several statements, as one transaction.
    pub fn script(&self, statements: &'static str) -> Result<()> {
        let connection = self.connection()?;
        within(PATIENCE, async move {
            connection.client.batch_execute(statements).await
        })
    }

    fn connection(&self) -> Result<Arc<Connection>> {
        if let Some(open) = self.slot().as_ref().filter(|open| !open.client.is_closed()) {
            return Ok(open.clone());
        }
        let Address { config, tls } = self.address.clone();
        let connect = async move {
            let (client, traffic) = config.connect(tls).await?;
            let connection = Connection {
                client,
                traffic: tokio::spawn(traffic).abort_handle(),
                prepared: Mutex::default(),
            };
            connection
                .client
                .batch_execute(DURABLE)
                .await
                .map(|()| Arc::new(connection))
        };
        within(2 * PATIENCE, connect).inspect(|open| *self.slot() = Some(open.clone()))
    }

    fn slot(&self) -> std::sync::MutexGuard<'_, Option<Arc<Connection>>> {
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn within<T: Send + 'static>(
    limit: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>> + Send + 'static,
) -> Result<T> {
    let (reply, answer) = crossbeam_channel::bounded(1);
    let task = RUNTIME.spawn(async move { drop(reply.send(work.await)) });
    let cause = match answer.recv_timeout(limit).inspect_err(|_| task.abort()) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => describe(&error),
        Err(_) => format!("it has not answered for {} seconds", limit.as_secs()),
    };
    Err(
        Error::unavailable(format!("the database cannot be used: {cause}"))
            .with_hint("check `store.url` and the database; nothing that was acknowledged is lost"),
    )
}
