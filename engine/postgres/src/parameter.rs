//! The values that a statement takes as `$1`, `$2` and so on.

use std::time::SystemTime;

use tokio_postgres::types::{ToSql, Type};

/// A value with its type in SQL. It owns the value, because statements run on another thread.
pub struct Parameter {
    value: Box<dyn ToSql + Send + Sync>,
    sql_type: Type,
}

impl Parameter {
    /// A `bigint`. A number that is too large for one becomes the largest that fits.
    pub fn number(value: u64) -> Self {
        Self::new(i64::try_from(value).unwrap_or(i64::MAX), Type::INT8)
    }

    pub fn numbers(values: Vec<i64>) -> Self {
        Self::new(values, Type::INT8_ARRAY)
    }

    pub fn bytes(value: &[u8]) -> Self {
        Self::new(value.to_vec(), Type::BYTEA)
    }

    pub fn byte_strings(values: Vec<Vec<u8>>) -> Self {
        Self::new(values, Type::BYTEA_ARRAY)
    }

    pub fn text(value: &str) -> Self {
        Self::text_or_null(Some(value))
    }

    pub fn text_or_null(value: Option<&str>) -> Self {
        Self::new(value.map(str::to_owned), Type::TEXT)
    }

    pub fn boolean(value: bool) -> Self {
        Self::new(value, Type::BOOL)
    }

    pub fn time(value: SystemTime) -> Self {
        Self::new(value, Type::TIMESTAMPTZ)
    }

    fn new(value: impl ToSql + Send + Sync + 'static, sql_type: Type) -> Self {
        Self {
            value: Box::new(value),
            sql_type,
        }
    }

    pub fn value(&self) -> &(dyn ToSql + Sync) {
        &*self.value
    }

    pub fn sql_type(&self) -> Type {
        self.sql_type.clone()
    }
}
