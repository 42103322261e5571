//! However people and their editors save a file, it means the same. No text makes a parser panic.

use proptest::prelude::{ProptestConfig, prop_assert, prop_assert_eq, proptest};
use proptest::sample::select;
use relevo_core::{Result, Span, Time};
use relevo_definitions::agents::Agent;
use relevo_definitions::flows::{Cron, Flow, Values};
use relevo_definitions::import::read_import;
use relevo_definitions::inbox::parse_note;
use relevo_definitions::library::Definition;
use relevo_definitions::memory::list::{Mark, items};
use relevo_definitions::settings::Settings;
use relevo_definitions::skills::Skill;
use relevo_definitions::text::decode;
use relevo_definitions::times::{Toward, parse_time};

/// One kind of file.
#[derive(Clone, Debug)]
struct Sample {
    /// `<…>` marks what may be written in any letter case.
    text: &'static str,
    /// Parses the file, and describes what it says.
    meaning: fn(&[u8]) -> Result<String>,
}

const SAMPLES: &[Sample] = &[
    Sample {
        text: "---\n<description>: Año uno\n<tools>: Read, Write\n<permissionMode>: <plan>\n\
               <timeout>: 20 <minutes>\n---\nBe brief.\n",
        meaning: |bytes| {
            let mut agent = Agent::parse("a.md", &decode(bytes, "")?, "")?.unwrap();
            agent.text.clear();
            Ok(format!("{agent:?}"))
        },
    },
    Sample {
        text: "---\n<schedule>: 0 8 * * <sun>\n<timezone>: <Europe/Madrid>\n<overlap>: <queue>\n\
               <steps>:\n  one:\n    <run>: echo ñ\n    <max_attempts>: 2\n---\n",
        meaning: |bytes| {
            let flow = Flow::parse("f.md", &decode(bytes, "")?, "")?.unwrap();
            let schedule = flow.schedule.as_ref().unwrap();
            let next = schedule.after(Time::default(), flow.zone()).next();
            Ok(format!("{next:?} {:?} {:?}", flow.overlap, flow.steps))
        },
    },
    Sample {
        text: "---\n<name>: s\n<description>: Año uno\n<disable-model-invocation>: <true>\n---\n\
               Do it.\n",
        meaning: |bytes| {
            let skill = Skill::parse("s/SKILL.md", &decode(bytes, "")?, "")?;
            Ok(format!("{skill:?}"))
        },
    },
    Sample {
        text: "---\n<run>: echo ñ\n<at>: 2027-01-03 08:00\n<tags>: [a]\n---\n# Title\nBody\n",
        meaning: |bytes| Ok(format!("{:?}", parse_note("n.md", &decode(bytes, "")?)?)),
    },
    Sample {
        text: "# Plan\n- [<todo>] año\n  how\n- [<x>] two\n",
        meaning: |bytes| {
            let items = items(&decode(bytes, "")?);
            let tasks: Vec<_> = items
                .iter()
                .map(|item| (item.in_full(), item.mark))
                .collect();
            Ok(format!("{tasks:?}"))
        },
    },
    Sample {
        text: "<concurrency> = 3\n<harness> = '<codex>'\n[<retention>]\n<done> = '7 <days>'\n\
               [<channels>.phone]\n<kind> = '<slack>'\n<url> = { <env> = 'U' }\n",
        meaning: |bytes| Ok(format!("{:?}", Settings::parse(&decode(bytes, "")?)?)),
    },
    Sample {
        text: "{\"<title>\": \"año\", \"<wake>\": \"<all>\"}\n\
               {\"<title>\": \"b\", \"<backoff>\": \"1.5<h>\"}\n",
        meaning: |bytes| {
            let mut cards = String::new();
            read_import(bytes, "", |card, _| {
                cards += &format!("{card:?}");
                Ok(())
            })?;
            Ok(cards)
        },
    },
];

#[derive(Clone, Copy, Debug)]
enum Case {
    AsWritten,
    Upper,
    Capitalised,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
}

const CASES: &[Case] = &[Case::AsWritten, Case::Upper, Case::Capitalised];
const ENCODINGS: &[Encoding] = &[
    Encoding::Utf8,
    Encoding::Utf8WithMark,
    Encoding::Utf16Le,
    Encoding::Utf16Be,
];

impl Sample {
    fn in_case(&self, case: Case) -> String {
        let mut text = String::new();
        for (index, part) in self.text.split(['<', '>']).enumerate() {
            let is_marked = index % 2 == 1;
            text += &match case {
                Case::Upper if is_marked => part.to_uppercase(),
                Case::Capitalised if is_marked => part[..1].to_uppercase() + &part[1..],
                _ => part.to_owned(),
            };
        }
        text
    }
}

fn encode(text: &str, encoding: Encoding) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        Encoding::Utf8 => text.into(),
        Encoding::Utf8WithMark => marked.into(),
        Encoding::Utf16Le => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Encoding::Utf16Be => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

fn config() -> ProptestConfig {
    ProptestConfig {
        failure_persistence: None,
        cases: 600,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_way_of_saving_a_file_means_the_same(
        sample in select(SAMPLES),
        case in select(CASES),
        encoding in select(ENCODINGS),
        line_end in "[ \t]{0,2}(\n|\r\n|\r|\n\n|\r\n \r\n)",
        blank_lines in "\n{0,2}",
    ) {
        let expected = (sample.meaning)(sample.in_case(Case::AsWritten).as_bytes()).unwrap();
        let text = (blank_lines + &sample.in_case(case)).replace('\n', &line_end);
        prop_assert_eq!((sample.meaning)(&encode(&text, encoding)), Ok(expected));
    }

    #[test]
    fn a_mangled_file_is_read_or_refused_with_its_place(
        sample in select(SAMPLES),
        position in 4..200usize,
        removed in 0..6usize,
        inserted in "[\\PC\n:\\[\\]{}'\"#&*-]{0,4}",
    ) {
        let mut characters: Vec<_> = sample.in_case(Case::AsWritten).chars().collect();
        let start = position % characters.len();
        let end = (start + removed).min(characters.len());
        characters.splice(start..end, inserted.chars());
        let text = String::from_iter(characters);
        let errors = [
            Agent::parse("a.md", &text, "").err(),
            Flow::parse("a.md", &text, "").err(),
            Skill::parse("a/SKILL.md", &text, "").err(),
            parse_note("a.md", &text).err(),
            Settings::parse(&text).err(),
            read_import(text.as_bytes(), "a", |_, _| Ok(())).err(),
        ];
        for error in errors.into_iter().flatten() {
            prop_assert!(error.place().is_some(), "{error}");
        }
    }

    #[test]
    fn marking_one_item_leaves_the_others_and_every_text(
        list in "(( {0,4}[-*] (\\[( |x|todo|wip)\\] )?)?[a-cñ`<!>-]{0,6}\r?\n){0,8}",
        pick in 0..8usize,
    ) {
        let texts_and_marks = |list: &str| -> Vec<_> {
            items(list).into_iter().map(|item| (item.text, item.mark)).collect()
        };
        if let Some(item) = items(&list).get(pick).filter(|item| item.mark.is_some()) {
            let mut expected = texts_and_marks(&list);
            expected[pick] = (item.text.clone(), Some(Mark::Done));
            prop_assert_eq!(texts_and_marks(&item.marked(&list, Mark::Done)), expected);
        }
    }

    #[test]
    fn no_markup_makes_a_list_or_a_note_panic(
        text in "(```|~~~|<!--|-->|%%|---|# |> |- \\[ \\] |    |\t|\r|\n|\n|`|ñ|a){0,30}",
    ) {
        for item in items(&text) {
            item.marked(&text, Mark::Done);
        }
        if let Err(error) = parse_note("a.md", &text) {
            prop_assert!(error.place().is_some(), "{error}");
        }
    }

    #[test]
    fn a_value_is_never_read_as_a_template(value in "[{}a-z|. ]{0,20}") {
        let params = [("p".to_owned(), value.clone())].into();
        let values = Values { params, ..Values::default() };
        prop_assert_eq!(values.fill("<{{ p }}>"), Ok(format!("<{value}>")));
    }

    #[test]
    fn a_duration_reads_back(millis in 0..1u64 << 40) {
        let span = Span::from_millis(millis);
        prop_assert_eq!(span.to_string().parse(), Ok(span));
    }

    #[test]
    fn a_schedule_fires_in_order(
        millis in 0..1i64 << 40,
        minute in "\\*|\\*/[1-9]|[0-5]?[0-9]",
        weekday in "\\*|[0-7]|mon-fri",
    ) {
        let cron = Cron::parse(&format!("{minute} 2 * * {weekday}")).unwrap();
        let start = Time::from_millis(millis);
        let mut times = vec![start];
        times.extend(cron.after(start, chrono_tz::Europe::Madrid).take(3));
        prop_assert_eq!(times.len(), 4);
        prop_assert!(times.is_sorted_by(|earlier, later| earlier < later));
    }
}

#[test]
fn ordinary_spellings_of_a_duration_agree_and_ambiguous_ones_are_named() {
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
    for text in ["5M", "1:30"] {
        let error = text.parse::<Span>().unwrap_err();
        assert!(error.message().contains("could be"), "{error}");
    }
}

#[test]
fn ordinary_spellings_of_a_time_agree_and_ambiguous_ones_are_named() {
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
    for text in [
        "2027-01-03 20:00 UTC",
        "2027-01-03T21:00+01:00",
        "2027-01-03 20:00z",
    ] {
        assert_eq!(time(text), "2027-01-03T20:00:00Z".parse(), "{text}");
    }
    for text in ["25/01/2027", "01/25/2027"] {
        assert_eq!(time(text), Ok(time("2027-01-25").unwrap()), "{text}");
    }
    let error = time("03/01/2027").unwrap_err();
    assert!(error.message().contains("either way round"), "{error}");
}

#[test]
fn whole_names_of_days_and_spaces_that_do_not_break_are_understood() {
    let first_three = |text| -> Vec<_> {
        let cron = Cron::parse(text).unwrap();
        cron.after(Time::from_millis(0), chrono_tz::UTC)
            .take(3)
            .collect()
    };
    assert_eq!(
        first_three("0 8 * March Friday-Sunday"),
        first_three("0 8 * 3 5-7")
    );
    assert!(items("-\u{a0}[\u{a0}] A\n")[0].is_open_task());
}
