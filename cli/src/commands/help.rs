//! The examples at the end of each command's help.

use clap::Command;

/// One example a line. A command's help shows those that begin with its name.
const EXAMPLES: &str = r#"
demo /tmp/demo
init --example weekly-article
add "Count words" --run 'wc -w *.md > "$RELEVO_OUTPUT"' --output words.txt
add "Summarise the week" --agent writer --input notes/ --output week.md --review human
import cards.jsonl
import --crontab crontab.txt
digest --since 'yesterday 22:00'
signal 12 paid --data '{"amount": 40}'
done 12 'Signed and sent'
hand-back --until 10m 'The printer is busy'
tokens create resizer --role work --queue photos --expires 90d
run -j 2
run weekly-article --for 2027-01-03 -p beat=gardens
serve --listen 127.0.0.1:7777
worker --server https://a:7777,https://b:7777 --tag gpu
board --at 'yesterday 22:00'
list --state failed --flow digest
show 12 --json
why 12
logs 12 --attempt 1
wait 12
events --since 2h --kind failed
events --file notes/a.md
replay 12 --current
failures --since yesterday
eval writer
eval writer --model haiku --model sonnet --repeat 3 --budget 5
eval keep 12
run digest --from 2027-01-01 --to 2027-01-07
lineage articles/a.md --diff
cat articles/a.md --at yesterday
changes 12 --diff
changes --since 'yesterday 22:00'
changes 12 --before
undo 12 --dry-run
undo --since 'yesterday 22:00'
undo --event 4711
erase notes/passport.md
erase --card 12
stats --by version --agent writer
stats --since 'last month' --until 'this month'
export --table attempts --to attempts.parquet
retry 12
retry 12 --current
cancel 12/draft
hold 12
release 12
approve 12
note 12 'Skip the archive'
retry --since 2h --text 'connection refused' --dry-run
edit 12 --priority 5 --timeout 2h
answer 12 'Use the staging database'
reject 12 'The second source is missing'
pause digest
resume digest
claim --queue photos --lease 2m --wait 30s
milestone 'Resizing the photos'
complete --summary 'Resized 12 photos' --output thumbs/
skip 'No new photos'
fail 'The source is gone'
ask 'Which size?'
handoff editor
heartbeat
agents note writer 'Keep it under 800 words'
skills --agent writer
memory init
memory load --task 'Fix the importer' --budget 4000
memory save decision 'We keep dates in UTC'
memory loop --agent builder --check 'make test'
flows --graph
schedules --next 5
health --notify
doctor --send
alerts
ack
tokens create laptop --role work
tokens revoke laptop
open
service install
service status
service uninstall
verify
rebuild
backup board.tar
restore board.tar
gc --dry-run
store move postgres
"#;

/// Adds the examples to the help of every command under this one.
pub fn with_examples(program: Command) -> Command {
    program.mut_subcommands(|command| add_examples(command, ""))
}

/// `words_before` names the command's parent, like `memory ` for `memory load`.
fn add_examples(command: Command, words_before: &str) -> Command {
    let words = format!("{words_before}{} ", command.get_name());
    let command = command.mut_subcommands(|under| add_examples(under, &words));
    let mut examples = String::new();
    for example in EXAMPLES.lines() {
        if format!("{example} ").starts_with(&words) {
            examples += &format!("\n  relevo {example}");
        }
    }
    if examples.is_empty() {
        return command;
    }
    let after_help = match command.get_after_help() {
        Some(note) => format!("{note}\n\nExamples:{examples}"),
        None => format!("Examples:{examples}"),
    };
    command.after_help(after_help)
}

#[cfg(test)]
mod tests {
    use super::EXAMPLES;
    use crate::commands::Cli;

    #[test]
    fn every_example_is_a_valid_command() {
        for example in EXAMPLES.trim().lines() {
            let words = shlex::split(&format!("relevo {example}")).unwrap();
            Cli::definition()
                .try_get_matches_from(words)
                .unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
