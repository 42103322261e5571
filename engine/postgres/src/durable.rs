//! Making each write's commit durable, whatever the database's default is.

/// An expression for every statement that writes. With `off` or `local`, a commit would be acknowledged
/// before it is safe. The setting is made for each transaction, since behind a pooler the next one may
/// run on another connection.
macro_rules! durably {
    () => {
        "set_config('synchronous_commit',
            CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN 'on'
                 ELSE current_setting('synchronous_commit') END, true)"
    };
}

pub(crate) use durably;
