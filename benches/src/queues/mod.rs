//! Relevo and its peers, each as durable as it can be and used as well as it can be.

mod beanstalk;
mod embedded;
mod http;
mod postgres;
mod redis;
mod sqlite;
mod wire;

pub use self::beanstalk::Beanstalk;
pub use self::embedded::Embedded;
pub use self::http::Http;
pub use self::postgres::{SkipLocked, tuned_postgres};
pub use self::redis::Redis;
pub use self::sqlite::Sqlite;
