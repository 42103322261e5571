//! A redb file that is opened for writing only once something is written.
//!
//! To open and close a file for writing, redb syncs it about ten times. Most commands only read,
//! and on a Mac each sync takes many milliseconds.

use std::fs::File;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use redb::{
    Builder, Database, Error, ReadOnlyDatabase, ReadTransaction, ReadableDatabase, StorageBackend,
    WriteTransaction,
};

use super::backend::LogFile;

/// One redb file. Each call may panic on damage, so make it under a `guard`.
pub struct RedbFile {
    opener: Box<dyn Fn(Purpose) -> Result<Handle, Error> + Send + Sync>,
    handle: RwLock<Handle>,
}

enum Purpose {
    Reading,
    Writing,
}

enum Handle {
    Closed,
    Reading(ReadOnlyDatabase),
    Writing(Database),
}

impl RedbFile {
    /// A file on a real disk, which `open` has yet to open.
    pub fn in_file(file: File, cache_bytes: usize) -> Self {
        // redb's own backend would sync in a way that network shares refuse.
        Self::on(move || Ok(LogFile::new(file.try_clone()?)), cache_bytes)
    }

    /// The same for any backend. `backend` gives a new handle on the same bytes each time.
    pub fn on<B: StorageBackend>(
        backend: impl Fn() -> Result<B, Error> + Send + Sync + 'static,
        cache_bytes: usize,
    ) -> Self {
        let opener = move |purpose| {
            let mut builder = Builder::new();
            builder.set_cache_size(cache_bytes);
            Ok(match purpose {
                Purpose::Reading => {
                    Handle::Reading(builder.open_read_only_with_backend(backend()?)?)
                }
                Purpose::Writing => Handle::Writing(builder.create_with_backend(backend()?)?),
            })
        };
        Self {
            opener: Box::new(opener),
            handle: RwLock::new(Handle::Closed),
        }
    }

    /// Opens it afresh. An empty file becomes an empty database.
    pub fn open(&self) -> Result<(), Error> {
        let mut handle = self.handle_mut();
        // After a failed write the old handle cannot close cleanly, which the new one repairs.
        let _ = handle.close();
        // Only a writer can create the file, or repair it after a crash.
        *handle = (self.opener)(Purpose::Reading).or_else(|_| (self.opener)(Purpose::Writing))?;
        Ok(())
    }

    /// Lends a view of the last commit.
    pub fn read<T>(
        &self,
        read: impl FnOnce(&ReadTransaction) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let handle = self.handle();
        let transaction = match &*handle {
            Handle::Closed => return Err(Error::DatabaseClosed),
            Handle::Reading(database) => database.begin_read()?,
            Handle::Writing(database) => database.begin_read()?,
        };
        read(&transaction)
    }

    /// Commits what `write` does, durably.
    pub fn write(
        &self,
        write: impl FnOnce(&WriteTransaction) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.make_writable()?;
        let handle = self.handle();
        let Handle::Writing(database) = &*handle else {
            return Err(Error::DatabaseClosed);
        };
        let transaction = database.begin_write()?;
        write(&transaction)?;
        Ok(transaction.commit()?)
    }

    /// After this, every call but `open` fails.
    pub fn close(&self) -> Result<(), Error> {
        self.handle_mut().close()
    }

    /// If this fails, the file can still be read. For a moment it is open twice, which works because
    /// the backend takes no lock and the reader writes nothing.
    fn make_writable(&self) -> Result<(), Error> {
        if !matches!(*self.handle(), Handle::Reading(_)) {
            return Ok(());
        }
        let mut handle = self.handle_mut();
        // Another thread may have been here in between.
        if matches!(*handle, Handle::Reading(_)) {
            *handle = (self.opener)(Purpose::Writing)?;
        }
        Ok(())
    }

    fn handle(&self) -> RwLockReadGuard<'_, Handle> {
        self.handle.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle_mut(&self) -> RwLockWriteGuard<'_, Handle> {
        self.handle.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Handle {
    fn close(&mut self) -> Result<(), Error> {
        match std::mem::replace(self, Self::Closed) {
            Self::Closed => Ok(()),
            Self::Reading(database) => Ok(database.close()?),
            Self::Writing(database) => Ok(database.close()?),
        }
    }
}
