//! Recorded files, by hash.

use std::io;
use std::time::SystemTime;

use relevo_core::internal::BlobStore;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use crate::Database;
use crate::session::{Value, bytes};

/// The size of what is read is not known in advance.
const LARGE: usize = 64 << 20;

fn moment(time: SystemTime) -> Value {
    (Box::new(time), Type::TIMESTAMPTZ)
}

impl Database {
    fn on_files(&self, statement: &'static str, values: Vec<Value>) -> io::Result<Vec<Row>> {
        self.files
            .transfer(statement, values, LARGE)
            .map_err(io::Error::other)
    }
}

impl BlobStore for Database {
    fn put(&self, content: &[u8]) -> io::Result<String> {
        let put = "INSERT INTO relevo_files VALUES ($1, $2, $3) ON CONFLICT (hash) DO UPDATE
            SET stored = $3, bytes = CASE WHEN relevo_files.bytes = $2 THEN relevo_files.bytes ELSE $2 END";
        let hash = blake3::hash(content);
        self.on_files(
            put,
            vec![
                bytes(hash.as_bytes()),
                bytes(content),
                moment(SystemTime::now()),
            ],
        )
        .map(|_| hash.to_string())
    }

    fn get(&self, hash: &str) -> io::Result<Option<Vec<u8>>> {
        let Ok(hash) = hash.parse::<blake3::Hash>() else {
            return Ok(None);
        };
        let row = self
            .on_files(
                "SELECT bytes FROM relevo_files WHERE hash = $1",
                vec![bytes(hash.as_bytes())],
            )?
            .pop();
        Ok(row
            .map(|row| row.get::<_, Vec<u8>>(0))
            .filter(|content| blake3::hash(content) == hash))
    }

    fn hashes(&self) -> io::Result<Vec<blake3::Hash>> {
        let rows = self.on_files("SELECT hash FROM relevo_files", vec![])?;
        Ok(rows
            .iter()
            .filter_map(|row| blake3::Hash::from_slice(row.get(0)).ok())
            .collect())
    }

    fn erase_if_older(
        &self,
        hash: &blake3::Hash,
        cutoff: SystemTime,
        dry_run: bool,
    ) -> io::Result<Option<u64>> {
        let statement = match dry_run {
            true => {
                "SELECT length(bytes) FROM relevo_files WHERE hash = $1 AND stored <= $2 AND $3 > 0"
            }
            false => {
                "DELETE FROM relevo_files WHERE hash = $1 AND stored <= $2 AND $3 = (SELECT epoch FROM relevo_head) RETURNING length(bytes)"
            }
        };
        let values = vec![
            bytes(hash.as_bytes()),
            moment(cutoff),
            self.own_epoch().map_err(io::Error::other)?,
        ];
        Ok(self
            .on_files(statement, values)?
            .pop()
            .map(|row| row.get::<_, i32>(0) as u64))
    }
}
