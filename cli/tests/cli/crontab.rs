//! Moving from cron: each flow does what its line would have done.

use crate::support::{Space, assert_has, column, words};

const CRONTAB: &str = r#"# m h dom mon dow command
GREETING = " hello {{you}} "
CRON_TZ=Asia/Tokyo

# Nightly report
30 2 * * 1-5 echo "$GREETING|$PATH|100\%" > report; relevo --version >> report
@daily cat > letter%Dear Ana,%%it's me
SHELL=/bin/bash
@reboot [[ -n $BASH ]] && echo bash > shell
61 * * * * never
MAILTO=ana@example.org
PATH=bin:/usr/bin:/bin
@hourly /bin/echo mailed
"#;

#[test]
fn each_job_becomes_a_flow_that_is_switched_off_and_does_what_cron_would() {
    let space = Space::new();
    let home = space.root.join("cron-home");
    space.write_program("cron-home/bin/sendmail", "#!/bin/sh\ncat > mail");
    space.write("flows/cat.md", "---\nrun: 'true'\n---\n");
    space.write("crontab", format!("HOME={}\r\n{CRONTAB}", home.display()));

    let import = space.exits(1, &words("import --crontab crontab"));
    assert_has(
        &import.err,
        &[
            "crontab:11",
            "61 * * * * never",
            "wrote 4 flows",
            "enabled: false",
        ],
    );
    assert_eq!(space.read("flows/cat.md"), "---\nrun: 'true'\n---\n");
    assert_has(
        &space.read("flows/nightly-report.md"),
        &["Asia/Tokyo", "30 2 * * 1-5"],
    );
    assert_has(
        &space.exits(1, &words("import --crontab crontab")).err,
        &["wrote 0 flows"],
    );

    let flows = space.lines(&["flows"]);
    let imported: Vec<_> = flows
        .into_iter()
        .filter(|flow| flow["name"] != "cat")
        .collect();
    assert_eq!(
        column(&imported, "enabled"),
        serde_json::json!([false, false, false, false])
    );
    for flow in &imported {
        space.ok(&["run", flow["name"].as_str().unwrap()]);
    }
    assert_has(
        &space.read("cron-home/report"),
        &[" hello {{you}} |/usr/bin:/bin:", "|100%\nrelevo "],
    );
    assert_eq!(space.read("cron-home/letter"), "Dear Ana,\n\nit's me\n");
    assert_eq!(space.read("cron-home/shell"), "bash\n");
    assert_has(
        &space.read("cron-home/mail"),
        &["To: ana@example.org", "\n\nmailed"],
    );
}

#[test]
fn one_line_under_two_variables_is_two_jobs_and_work_in_the_background_is_awaited() {
    let space = Space::new();
    let job = "@daily (sleep 0.2; touch $T) &";
    space.write("crontab", format!("T=one\n{job}\nT=two\n{job}\n"));
    let imported = space.lines(&words("import --crontab crontab"));
    assert_eq!(column(&imported, "new"), serde_json::json!([true, true]));
    for flow in space.lines(&["flows"]) {
        space.ok(&["run", flow["name"].as_str().unwrap()]);
    }
    assert!(space.home().join("one").exists() && space.home().join("two").exists());
}
