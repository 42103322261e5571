//! What every store must do, on redb and on PostgreSQL; and what only one that several servers share must.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use relevo_core::internal::{BlobStore, Blobs, Command, EventLog, Options, Request, Source};
use relevo_core::{Actor, CardSpec, CardState, ClaimRequest, Engine, ErrorKind, Result, Span};
use relevo_postgres::{Address, Database};
use relevo_test_postgres::Postgres;
use tempfile::tempdir;

fn database(server: &Postgres) -> Arc<Database> {
    Database::open(&Address::parse(&server.url(), Path::new("")).unwrap(), true)
        .unwrap()
        .into()
}

fn engine_on(database: &Arc<Database>, folder: &Path) -> Result<Engine> {
    let follows = !database.take_lead()?;
    let renewed = Arc::downgrade(database);
    std::thread::spawn(move || {
        while renewed
            .upgrade()
            .is_some_and(|database| database.renew(None).is_ok())
        {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
    });
    Engine::open_on(
        folder,
        database.clone(),
        database.identity.secret,
        Options {
            follows,
            ..Options::default()
        },
    )
}

fn add(engine: &Engine, count: usize) -> Result<Vec<u32>> {
    engine.add_all(
        &Actor::user("ana"),
        (0..count)
            .map(|number| CardSpec::titled(format!("{number:>90}")))
            .collect(),
    )
}

fn conforms(open: impl Fn() -> Engine, blobs: &dyn BlobStore) {
    let (engine, actor) = (open(), Actor::worker("w"));
    assert_eq!(engine.log().verify().unwrap().seq(), 0);
    // Commits of one frame and of many, and from several threads.
    assert_eq!(add(&engine, 9000).unwrap().len(), 9000);
    std::thread::scope(|scope| {
        (0..8).for_each(|_| {
            drop(scope.spawn(|| (0..25).for_each(|_| drop(add(&engine, 1).unwrap()))))
        })
    });
    let mut request = ClaimRequest::default();
    (request.count, request.lease) = (2, Span::from_secs(600));
    let claims = engine.claim(&actor, request).unwrap();
    engine.complete(&claims[0].token, Some("fine")).unwrap();
    let repeated = Request {
        id: Some("once".into()),
        ..Request::new(
            &actor,
            Command::add(vec![CardSpec::titled("t")], None).unwrap(),
        )
    };
    let (answer, head) = (
        engine.submit(repeated.clone()).unwrap(),
        engine.log().verify().unwrap(),
    );
    assert_eq!(head.seq(), 9204);
    for after in [0, 1, 4567, 9000, 9203, 9204] {
        let mut seen = Vec::new();
        let note = |event: relevo_core::Event| {
            seen.push(event.seq);
            ControlFlow::Continue(())
        };
        engine.log().scan(after, note).unwrap();
        assert!(seen.into_iter().eq(after + 1..=9204), "after {after}");
    }
    let live = engine
        .dossiers_of(vec![1, 2, 9201])
        .unwrap()
        .into_iter()
        .map(|card| card.card())
        .collect::<Vec<_>>();
    drop(engine);

    let engine = open();
    assert_eq!(
        (
            engine.submit(repeated).unwrap(),
            engine.log().verify().unwrap()
        ),
        (answer, head)
    );
    engine.rebuild().unwrap();
    assert_eq!(live, [1, 2, 9201].map(|id| engine.card(id).unwrap()));
    engine.complete(&claims[1].token, None).unwrap();
    assert_eq!(
        engine.fail(&claims[0].token, "late").unwrap_err().kind(),
        ErrorKind::Refused
    );
    assert_eq!(engine.card(2).unwrap().state, CardState::Done);

    let (before, content) = (
        SystemTime::now() - std::time::Duration::from_secs(60),
        [0, 255, 10].repeat(500_000),
    );
    let name = blobs.put(&content).unwrap();
    assert_eq!(
        (blobs.put(&content).unwrap(), blobs.get(&name).unwrap()),
        (name.clone(), Some(content.clone()))
    );
    assert_eq!(
        (
            blobs.get(&blobs.put(b"").unwrap()).unwrap(),
            blobs.get("../x").unwrap()
        ),
        (Some(vec![]), None)
    );
    let erase = |cutoff, dry_run| {
        blobs
            .erase_if_older(&name.parse().unwrap(), cutoff, dry_run)
            .unwrap()
    };
    assert_eq!(
        (erase(before, false), erase(SystemTime::now(), true)),
        (None, Some(1_500_000))
    );
    assert_eq!(
        (
            blobs.hashes().unwrap().len(),
            erase(SystemTime::now(), false)
        ),
        (2, Some(1_500_000))
    );
    assert_eq!(
        (blobs.hashes().unwrap().len(), blobs.get(&name).unwrap()),
        (1, None)
    );
}

#[test]
fn redb_conforms() {
    let folder = tempdir().unwrap();
    conforms(
        || Engine::create(folder.path()).unwrap(),
        &Blobs::in_store(folder.path()),
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_conforms() {
    let server = Postgres::start();
    let (folder, database) = (tempdir().unwrap(), database(&server));
    conforms(|| engine_on(&database, folder.path()).unwrap(), &*database);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_leads_the_other_follows_and_a_deposed_leader_writes_nothing() {
    let server = Postgres::start();
    let (folders, databases) = (
        [(); 3].map(|()| tempdir().unwrap()),
        [(); 3].map(|()| database(&server)),
    );
    let [old, follower] = [0, 1].map(|at| engine_on(&databases[at], folders[at].path()).unwrap());
    add(&old, 3).unwrap();
    assert_eq!(
        add(&follower, 1).unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    assert_eq!(
        follower
            .follow()
            .and_then(|()| follower.counts())
            .unwrap()
            .pending,
        3
    );

    // The old one believes that it still leads, so only the database can stop it.
    server
        .client()
        .batch_execute("UPDATE relevo_head SET lease = '-infinity', epoch = epoch + 1")
        .unwrap();
    assert_eq!(add(&old, 1).unwrap_err().kind(), ErrorKind::Unavailable);
    let new = engine_on(&databases[2], folders[2].path()).unwrap();
    assert!(
        databases[0].share_keys("token", "x").is_err()
            && !databases[0].leads()
            && add(&old, 1).is_err()
    );
    assert_eq!(add(&new, 1).unwrap(), [4]);
    assert_eq!(databases[1].frames_from(1, 10).unwrap().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_has_gone_back_in_time_is_refused_even_once_it_has_caught_up() {
    let server = Postgres::start();
    let (folder, stranger) = (tempdir().unwrap(), tempdir().unwrap());
    add(&engine_on(&database(&server), folder.path()).unwrap(), 2).unwrap();
    let earlier = server.copy();
    add(&engine_on(&database(&server), folder.path()).unwrap(), 1).unwrap();
    let refusal = || {
        engine_on(&database(&earlier), folder.path())
            .map(drop)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal().contains("ends at event 2, but once reached 3"));
    add(&engine_on(&database(&earlier), stranger.path()).unwrap(), 5).unwrap();
    assert!(refusal().contains("is not the one it had"));
}
