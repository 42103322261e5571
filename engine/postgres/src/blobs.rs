//! Recorded files, one to a row of `relevo_files`, under their hashes.
//!
//! Any server may add a file, since the same hash always means the same content. Only the leader
//! may erase one.

use std::io;
use std::time::SystemTime;

use relevo_core::internal::BlobStore;
use tokio_postgres::Row;

use crate::database::Database;
use crate::durable::durably;
use crate::parameter::Parameter;

/// The size of what is read is not known in advance, so every statement gets time for this much.
const LARGE_FILE_BYTES: usize = 64 << 20;

/// A file that is there already gets a new time. Its content is written again only if it differs,
/// which means that it was damaged.
const PUT: &str = concat!(
    "
    INSERT INTO relevo_files VALUES ($1, $2, $3)
    ON CONFLICT (hash) DO UPDATE
    SET stored = $3, bytes = CASE WHEN relevo_files.bytes = $2 THEN relevo_files.bytes ELSE $2 END
    RETURNING ",
    durably!()
);

const GET: &str = "SELECT bytes FROM relevo_files WHERE hash = $1";

const LIST: &str = "SELECT hash FROM relevo_files";

const ERASE: &str = concat!(
    "
    DELETE FROM relevo_files
    WHERE hash = $1 AND stored <= $2 AND $3 = (SELECT epoch FROM relevo_head)
    RETURNING length(bytes) AS size, ",
    durably!()
);

/// It mentions the epoch only so that it takes the same parameters as `ERASE`.
const ERASE_DRY_RUN: &str = "
    SELECT length(bytes) AS size FROM relevo_files WHERE hash = $1 AND stored <= $2 AND $3 > 0";

impl Database {
    fn query_files(&self, sql: &'static str, parameters: Vec<Parameter>) -> io::Result<Vec<Row>> {
        self.files
            .transfer(sql, parameters, LARGE_FILE_BYTES)
            .map_err(io::Error::other)
    }
}

impl BlobStore for Database {
    fn put(&self, content: &[u8]) -> io::Result<String> {
        let hash = blake3::hash(content);
        let parameters = vec![
            Parameter::bytes(hash.as_bytes()),
            Parameter::bytes(content),
            Parameter::time(SystemTime::now()),
        ];
        self.query_files(PUT, parameters)?;
        Ok(hash.to_string())
    }

    fn get(&self, hash: &str) -> io::Result<Option<Vec<u8>>> {
        // Nothing was ever kept under a name that is no hash.
        let Ok(hash) = hash.parse::<blake3::Hash>() else {
            return Ok(None);
        };
        let rows = self.query_files(GET, vec![Parameter::bytes(hash.as_bytes())])?;
        let Some(row) = rows.first() else {
            return Ok(None);
        };
        let content: Vec<u8> = row.get("bytes");
        Ok((blake3::hash(&content) == hash).then_some(content))
    }

    fn hashes(&self) -> io::Result<Vec<blake3::Hash>> {
        let mut hashes = Vec::new();
        for row in self.query_files(LIST, vec![])? {
            // A row whose key is no hash was not made by `put`.
            if let Ok(hash) = blake3::Hash::from_slice(row.get("hash")) {
                hashes.push(hash);
            }
        }
        Ok(hashes)
    }

    fn erase_if_older(
        &self,
        hash: &blake3::Hash,
        cutoff: SystemTime,
        dry_run: bool,
    ) -> io::Result<Option<u64>> {
        let sql = if dry_run { ERASE_DRY_RUN } else { ERASE };
        let parameters = vec![
            Parameter::bytes(hash.as_bytes()),
            Parameter::time(cutoff),
            self.own_epoch().map_err(io::Error::other)?,
        ];
        let rows = self.query_files(sql, parameters)?;
        Ok(rows.first().map(|row| row.get::<_, i32>("size") as u64))
    }
}
