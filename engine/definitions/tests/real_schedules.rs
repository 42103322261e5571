//! Schedules from real crontabs, against the firings that Debian's cron gives them.

use std::path::Path;

use relevo_core::Time;
use relevo_definitions::flows::Flow;
use relevo_definitions::library::Definition;

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn schedules_in_the_real_data_fire_when_debians_cron_would() {
    let folder = std::env::var_os("RELEVO_TEST_DATA")
        .expect("RELEVO_TEST_DATA must name the folder of real data");
    let table = std::fs::read_to_string(Path::new(&folder).join("cron.tsv")).unwrap();
    let rows: Vec<_> = table.lines().skip(1).collect();
    assert!(!rows.is_empty());

    for row in rows {
        let cells: Vec<_> = row.split('\t').collect();
        let [schedule, zone, start, firings @ ..] = &cells[..] else {
            panic!("{row} is too short");
        };
        let text = format!("---\nschedule: '{schedule}'\ntimezone: {zone}\nrun: x\n---\n");
        let flow = Flow::parse("f.md", &text, "").unwrap().unwrap();
        let cron = flow.schedule.as_ref().unwrap();

        let next: Vec<_> = cron.after(time(start), flow.zone()).take(5).collect();
        let expected: Vec<_> = firings[..5].iter().map(|firing| time(firing)).collect();
        assert_eq!(next, expected, "{row}");
    }
}

fn time(text: &str) -> Time {
    text.parse().unwrap()
}
