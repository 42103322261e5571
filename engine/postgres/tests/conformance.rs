//! What every store must do, on redb and on PostgreSQL, and what a store must do that several
//! servers share.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use relevo_core::internal::{BlobStore, Blobs, Command, EventLog, Options, Request, Source};
use relevo_core::{
    Actor, CardId, CardSpec, CardState, ClaimRequest, Engine, ErrorKind, Result, Seq, Span,
};
use relevo_postgres::{Address, Database};
use relevo_test_postgres::Postgres;
use tempfile::tempdir;

fn connect(server: &Postgres) -> Arc<Database> {
    let address = Address::parse(&server.url(), Path::new("")).unwrap();
    Arc::new(Database::open(&address, true).unwrap())
}

/// Opens an engine as a server does: it leads if the lead is free, and follows otherwise.
fn engine_on(database: &Arc<Database>, folder: &Path) -> Result<Engine> {
    let options = Options {
        follows: !database.take_lead()?,
        ..Options::default()
    };
    keep_renewing(database);
    Engine::open_on(folder, database.clone(), database.identity.secret, options)
}

/// Renews the lead each second, until it is lost or the database is dropped.
fn keep_renewing(database: &Arc<Database>) {
    let database = Arc::downgrade(database);
    let renew = move || database.upgrade().is_some_and(|it| it.renew(None).is_ok());
    thread::spawn(move || {
        while renew() {
            thread::sleep(Duration::from_secs(1));
        }
    });
}

/// Adds cards in one commit. Their titles are long, so that many of them fill several frames.
fn add(engine: &Engine, count: usize) -> Result<Vec<CardId>> {
    let cards = (0..count).map(|number| CardSpec::titled(format!("{number:>90}")));
    engine.add_all(&Actor::user("ana"), cards.collect())
}

/// Adds 9,200 cards: in one commit of many frames, and then one by one from several threads.
fn fill(engine: &Engine) {
    assert_eq!(add(engine, 9000).unwrap().len(), 9000);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..25 {
                    add(engine, 1).unwrap();
                }
            });
        }
    });
}

fn numbers_of_events_after(engine: &Engine, after: Seq) -> Vec<Seq> {
    let mut seen = Vec::new();
    let scanned = engine.log().scan(after, |event| {
        seen.push(event.seq);
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    seen
}

/// `open` opens the same board each time, which is empty at first. Returns the last engine.
fn log_conforms(open: impl Fn() -> Engine) -> Engine {
    let engine = open();
    assert_eq!(engine.log().verify().unwrap().seq(), 0);
    fill(&engine);

    let worker = Actor::worker("w");
    let mut request = ClaimRequest::default();
    request.count = 2;
    request.lease = Span::from_secs(600);
    let claims = engine.claim(&worker, request).unwrap();
    engine.complete(&claims[0].token, Some("fine")).unwrap();

    let command = Command::add(vec![CardSpec::titled("t")], None).unwrap();
    let repeated = Request {
        id: Some("once".into()),
        ..Request::new(&worker, command)
    };
    let answer = engine.submit(repeated.clone()).unwrap();

    let head = engine.log().verify().unwrap();
    assert_eq!(head.seq(), 9204);
    for after in [0, 1, 4567, 9000, 9203, 9204] {
        let seen = numbers_of_events_after(&engine, after);
        assert!(seen.into_iter().eq(after + 1..=9204), "after {after}");
    }
    let sample = [1, 2, 9201];
    let dossiers = engine.dossiers_of(sample.to_vec()).unwrap();
    let cards: Vec<_> = dossiers.into_iter().map(|dossier| dossier.card()).collect();
    drop(engine);

    // The answer to a request id, the cards and the tokens all outlast the engine.
    let engine = open();
    assert_eq!(engine.submit(repeated).unwrap(), answer);
    assert_eq!(engine.log().verify().unwrap(), head);
    engine.rebuild().unwrap();
    assert_eq!(cards, sample.map(|id| engine.card(id).unwrap()));
    engine.complete(&claims[1].token, None).unwrap();
    let late = engine.fail(&claims[0].token, "late").unwrap_err();
    assert_eq!(late.kind(), ErrorKind::Refused);
    assert_eq!(engine.card(2).unwrap().state, CardState::Done);
    engine
}

fn recorded_files_conform(blobs: &dyn BlobStore) {
    let a_minute_ago = SystemTime::now() - Duration::from_secs(60);
    let content = [0, 255, 10].repeat(500_000);
    let name = blobs.put(&content).unwrap();
    assert_eq!(blobs.put(&content).unwrap(), name);
    assert_eq!(blobs.get(&name).unwrap(), Some(content));

    let empty = blobs.put(b"").unwrap();
    assert_eq!(blobs.get(&empty).unwrap(), Some(vec![]));
    assert_eq!(blobs.get("../x").unwrap(), None);

    let hash = name.parse().unwrap();
    let erase = |cutoff| blobs.erase_if_older(&hash, cutoff, false).unwrap();
    let dry_run = |cutoff| blobs.erase_if_older(&hash, cutoff, true).unwrap();
    assert_eq!(erase(a_minute_ago), None);
    assert_eq!(dry_run(SystemTime::now()), Some(1_500_000));
    assert_eq!(blobs.hashes().unwrap().len(), 2);
    assert_eq!(erase(SystemTime::now()), Some(1_500_000));
    assert_eq!(blobs.hashes().unwrap().len(), 1);
    assert_eq!(blobs.get(&name).unwrap(), None);
}

#[test]
fn redb_conforms() {
    let folder = tempdir().unwrap();
    log_conforms(|| Engine::create(folder.path()).unwrap());
    recorded_files_conform(&Blobs::in_store(folder.path()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_conforms() {
    let server = Postgres::start();
    let folder = tempdir().unwrap();
    let database = connect(&server);
    // The engine stays open, because only a leader may erase.
    let _leader = log_conforms(|| engine_on(&database, folder.path()).unwrap());
    recorded_files_conform(&*database);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_leads_the_other_follows_and_a_deposed_leader_writes_nothing() {
    let server = Postgres::start();
    let [old_folder, follower_folder, new_folder] = [(); 3].map(|()| tempdir().unwrap());
    let [old_database, follower_database, new_database] = [(); 3].map(|()| connect(&server));
    let old = engine_on(&old_database, old_folder.path()).unwrap();
    let follower = engine_on(&follower_database, follower_folder.path()).unwrap();
    add(&old, 3).unwrap();
    let refusal = add(&follower, 1).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unavailable);
    follower.follow().unwrap();
    assert_eq!(follower.counts().unwrap().pending, 3);

    // The old one believes that it still leads, so only the database can stop it.
    server
        .client()
        .batch_execute("UPDATE relevo_head SET lease = '-infinity', epoch = epoch + 1")
        .unwrap();
    assert_eq!(add(&old, 1).unwrap_err().kind(), ErrorKind::Unavailable);
    let new = engine_on(&new_database, new_folder.path()).unwrap();
    assert!(old_database.share_keys("token", "x").is_err());
    assert!(!old_database.leads());
    assert!(add(&old, 1).is_err());
    assert_eq!(add(&new, 1).unwrap(), [4]);
    assert_eq!(follower_database.frames_from(1, 10).unwrap().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn followers_learn_where_the_leader_listens_and_get_its_keys() {
    let server = Postgres::start();
    let [leader, follower] = [(); 2].map(|()| connect(&server));
    let before = follower.standing().unwrap();
    assert!(!before.is_led);
    assert!(before.keys.is_empty());

    assert!(leader.take_lead().unwrap());
    leader.renew(Some("the leader's URL")).unwrap();
    leader.share_keys("token", "old").unwrap();
    leader.share_keys("token", "new").unwrap();
    let standing = follower.standing().unwrap();
    assert!(standing.is_led);
    assert_eq!(standing.leader.as_deref(), Some("the leader's URL"));
    assert_eq!(standing.keys["token"], "new");

    leader.resign();
    assert!(!follower.standing().unwrap().is_led);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_has_gone_back_in_time_is_refused_even_once_it_has_caught_up() {
    let server = Postgres::start();
    let [folder, other_folder] = [(); 2].map(|()| tempdir().unwrap());
    let open = |server: &Postgres, folder: &Path| engine_on(&connect(server), folder);
    add(&open(&server, folder.path()).unwrap(), 2).unwrap();
    let earlier = server.copy();
    add(&open(&server, folder.path()).unwrap(), 1).unwrap();

    let refusal = || match open(&earlier, folder.path()) {
        Ok(_) => panic!("a log that has lost events was opened"),
        Err(error) => error.to_string(),
    };
    assert!(refusal().contains("ends at event 2, but once reached 3"));
    add(&open(&earlier, other_folder.path()).unwrap(), 5).unwrap();
    assert!(refusal().contains("is not the one it had"));
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn it_conforms_behind_a_pooler_and_commits_durably_where_the_default_is_not_to() {
    let server = Postgres::start();
    server.set("synchronous_commit", "off");
    let pooler = server.pooler();
    let address = Address::parse(&pooler.url(), Path::new("")).unwrap();
    let connect = || Arc::new(Database::open(&address, true).unwrap());
    drop(connect());

    // A deferred trigger runs at the commit, which is when the setting counts.
    let mut witness = "
        CREATE TABLE commits (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO commits VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';"
        .to_owned();
    for table in ["relevo_head", "relevo_files"] {
        witness += &format!(
            "CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON {table}
             INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();"
        );
    }
    server.client().batch_execute(&witness).unwrap();

    let folder = tempdir().unwrap();
    drop(log_conforms(|| {
        engine_on(&connect(), folder.path()).unwrap()
    }));
    let database = connect();
    assert!(database.take_lead().unwrap());
    recorded_files_conform(&*database);

    let settings = server
        .client()
        .query("SELECT DISTINCT setting FROM commits", &[])
        .unwrap();
    assert_eq!(
        Vec::from_iter(settings.iter().map(|row| row.get::<_, &str>(0))),
        ["on"]
    );
}
