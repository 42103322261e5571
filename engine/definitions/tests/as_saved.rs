//! Files as people and their editors save them give the same result, and no text makes a parser panic.

use proptest::prelude::*;
use relevo_core::{Span, Time};
use relevo_definitions::agents::Agent;
use relevo_definitions::flows::{Cron, Flow, Values};
use relevo_definitions::import::parse_import;
use relevo_definitions::inbox::parse_note;
use relevo_definitions::library::Definition;
use relevo_definitions::memory::list::{Mark, items};
use relevo_definitions::settings::Settings;
use relevo_definitions::skills::Skill;
use relevo_definitions::text::decode;
use relevo_definitions::times::{Toward, parse_time};

type Parse = fn(&[u8]) -> relevo_core::Result<String>;

/// `<…>` marks what may be written in any letter case.
const SAMPLES: [(&str, Parse); 7] = [
    (
        "---\n<description>: Año uno\n<tools>: Read, Write\n<permissionMode>: <plan>\n<timeout>: 20 <minutes>\n---\nBe brief.\n",
        |bytes| {
            let agent = Agent::parse("a.md", &decode(bytes, "")?, "")?.unwrap();
            Ok(format!(
                "{:?}",
                (
                    agent.description,
                    agent.tools,
                    agent.permission_mode,
                    agent.card_defaults,
                    agent.instructions,
                    agent.doubts
                )
            ))
        },
    ),
    (
        "---\n<schedule>: 0 8 * * <sun>\n<timezone>: <Europe/Madrid>\n<overlap>: <queue>\n<steps>:\n  one:\n    <run>: echo ñ\n    <max_attempts>: 2\n---\n",
        |bytes| {
            let flow = Flow::parse("f.md", &decode(bytes, "")?, "")?.unwrap();
            let next = flow
                .schedule
                .as_ref()
                .unwrap()
                .after(Default::default(), flow.zone())
                .next();
            Ok(format!("{:?}", (next, flow.overlap, flow.steps)))
        },
    ),
    (
        "---\n<name>: s\n<description>: Año uno\n<disable-model-invocation>: <true>\n---\nDo it.\n",
        |bytes| {
            Ok(format!(
                "{:?}",
                Skill::parse("s/SKILL.md", &decode(bytes, "")?, "")?
            ))
        },
    ),
    (
        "---\n<run>: echo ñ\n<at>: 2027-01-03 08:00\n<tags>: [a]\n---\n# Title\nBody\n",
        |bytes| Ok(format!("{:?}", parse_note("n.md", &decode(bytes, "")?)?)),
    ),
    ("# Plan\n- [<todo>] año\n  how\n- [<x>] two\n", |bytes| {
        Ok(format!(
            "{:?}",
            items(&decode(bytes, "")?)
                .iter()
                .map(|item| (item.in_full(), item.mark))
                .collect::<Vec<_>>()
        ))
    }),
    (
        "<concurrency> = 3\n<harness> = '<codex>'\n[<retention>]\n<done> = '7 <days>'\n[<channels>.phone]\n<kind> = '<slack>'\n<url> = { <env> = 'U' }\n",
        |bytes| Ok(format!("{:?}", Settings::parse(&decode(bytes, "")?)?)),
    ),
    (
        "{\"<title>\": \"año\", \"<wake>\": \"<all>\"}\n{\"<title>\": \"b\", \"<backoff>\": \"1.5<h>\"}\n",
        |bytes| Ok(format!("{:?}", parse_import(bytes, "")?.0)),
    ),
];

fn saved(sample: &str, case: u8, line_end: &str, encoding: u8, lead: &str) -> Vec<u8> {
    let recase = |word: &str| {
        [
            word.to_owned(),
            word.to_uppercase(),
            word[..1].to_uppercase() + &word[1..],
        ][usize::from(case)]
        .clone()
    };
    let text: String = sample
        .split(['<', '>'])
        .enumerate()
        .map(|(at, part)| {
            if at % 2 == 1 {
                recase(part)
            } else {
                part.to_owned()
            }
        })
        .collect();
    let text = format!("{lead}{text}").replace('\n', line_end);
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into_bytes(),
        1 => marked.into_bytes(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, cases: 600, ..ProptestConfig::default() })]

    #[test]
    fn every_way_of_saving_a_file_means_the_same(
        which in 0..SAMPLES.len(), case in 0..3u8, line_end in "[ \t]{0,2}(\n|\r\n|\r|\n\n|\r\n \r\n)", encoding in 0..4u8, lead in "\n{0,2}"
    ) {
        let (sample, parse) = SAMPLES[which];
        prop_assert_eq!(parse(&saved(sample, case, &line_end, encoding, &lead)), Ok(parse(&saved(sample, 0, "\n", 0, "")).unwrap()));
    }

    #[test]
    fn a_mangled_file_is_read_or_refused_with_its_place(which in 0..SAMPLES.len(), at in 4..200usize, cut in 0..6usize, put in "[\\PC\n:\\[\\]{}'\"#&*-]{0,4}") {
        let mut text: Vec<_> = SAMPLES[which].0.replace(['<', '>'], "").chars().collect();
        let at = at % text.len();
        text.splice(at..(at + cut).min(text.len()), put.chars());
        let text: String = text.into_iter().collect();
        let results = [Agent::parse("a.md", &text, "").map(drop), Flow::parse("a.md", &text, "").map(drop), Skill::parse("a/SKILL.md", &text, "").map(drop)];
        let others = [parse_note("a.md", &text).map(drop), Settings::parse(&text).map(drop), parse_import(text.as_bytes(), "a").map(drop)];
        for error in results.into_iter().chain(others).filter_map(Result::err) {
            prop_assert!(error.place().is_some(), "{error}");
        }
    }

    #[test]
    fn marking_one_item_leaves_the_others_and_every_text(list in "(( {0,4}[-*] (\\[( |x|todo|wip)\\] )?)?[a-cñ`<!>-]{0,6}\r?\n){0,8}", pick in 0..8usize) {
        let before = items(&list);
        if let Some(item) = before.get(pick).filter(|item| item.mark.is_some()) {
            let after = items(&item.marked(&list, Mark::Done));
            let expected = before.iter().enumerate().map(|(at, item)| (&item.text, if at == pick { Some(Mark::Done) } else { item.mark }));
            prop_assert_eq!(after.iter().map(|item| (&item.text, item.mark)).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_value_is_never_read_as_a_template(value in "[{}a-z|. ]{0,20}") {
        let values = Values { params: [("p".to_owned(), value.clone())].into(), ..Values::default() };
        prop_assert_eq!(values.fill("<{{ p }}>", false), Ok(format!("<{value}>")));
    }

    #[test]
    fn a_duration_reads_back_and_a_schedule_fires_in_order(millis in 0..1u64 << 40, minute in "\\*|\\*/[1-9]|[0-5]?[0-9]", weekday in "\\*|[0-7]|mon-fri") {
        prop_assert_eq!(Span::from_millis(millis).to_string().parse(), Ok(Span::from_millis(millis)));
        let (cron, start) = (Cron::parse(&format!("{minute} 2 * * {weekday}")).unwrap(), relevo_core::Time::from_millis(millis as i64));
        let times: Vec<_> = [start].into_iter().chain(cron.after(start, chrono_tz::Europe::Madrid).take(3)).collect();
        prop_assert!(times.len() == 4 && times.is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn ordinary_spellings_of_times_agree_and_ambiguous_ones_are_named() {
    for text in [
        "90m",
        "1h30m",
        "1h 30min",
        "1.5h",
        "1,5 h",
        "90 Minutes",
        "1 hour and 30 minutes",
        "1 hour, 30 mins",
        "PT1H30M",
        "1:30:00",
        "5400 SECS",
    ] {
        assert_eq!(text.parse(), Ok(Span::from_secs(5400)), "{text}");
    }
    assert!(["5M", "1:30"].iter().all(|text| {
        text.parse::<Span>()
            .unwrap_err()
            .message()
            .contains("could be")
    }));
    let time = |text| parse_time(text, Toward::Future);
    for text in [
        "2027-01-03T20:00",
        "2027/1/3 20:00",
        "2027.01.03 20:00:00",
        "3 Jan 2027 20:00",
        "January 3, 2027 8pm",
        "2027-01-03 8:00 PM",
        "20270103 20:00",
    ] {
        assert_eq!(time(text), Ok(time("2027-01-03 20:00").unwrap()), "{text}");
    }
    assert!(
        [
            "2027-01-03 20:00 UTC",
            "2027-01-03T21:00+01:00",
            "2027-01-03 20:00z"
        ]
        .iter()
        .all(|text| time(text) == "2027-01-03T20:00:00Z".parse())
    );
    assert_eq!(
        [time("25/01/2027"), time("01/25/2027")],
        [(); 2].map(|()| Ok(time("2027-01-25").unwrap()))
    );
    assert!(
        time("03/01/2027")
            .unwrap_err()
            .message()
            .contains("either way round")
    );
}

#[test]
fn whole_names_of_days_and_spaces_that_do_not_break_are_understood() {
    let first = |text| {
        Cron::parse(text)
            .unwrap()
            .after(Time::from_millis(0), chrono_tz::UTC)
            .take(3)
            .collect::<Vec<_>>()
    };
    assert_eq!(first("0 8 * March Friday-Sunday"), first("0 8 * 3 5-7"));
    assert!(items("-\u{a0}[\u{a0}] A\n")[0].is_open_task());
}
