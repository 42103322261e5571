//! The work of a `notify` card, which the engine does itself.

use std::io;
use std::time::Duration;

use relevo_core::internal::*;
use relevo_definitions::secrets::Patience;
use relevo_runner::{Driver, read_body};
use relevo_service::notify::{Message, Outcome};

use super::Host;

const LOOK_EVERY: Duration = Duration::from_millis(200);

impl Host {
    pub(super) fn send_card(
        &self,
        driver: &Driver,
        plan: &Plan,
        card: &Dossier,
        name: &str,
    ) -> io::Result<Verdict> {
        if let Some(ended) = driver.prepare()? {
            return Ok(judge(card.status.id, ended));
        }
        let mut this_attempt = card
            .history
            .iter()
            .filter(|event| event.attempt == Some(plan.attempt.number));
        if !this_attempt.any(|event| matches!(event.change, Change::Delivered { .. }))
            && let Some(verdict) = self.deliver(plan, card, name).map_err(io::Error::other)?
        {
            return Ok(verdict);
        }
        Ok(judge(
            card.status.id,
            driver.close(Some(format!("sent to {name}")), &[], false)?,
        ))
    }

    /// Returns a verdict unless it was delivered. An outage costs the card nothing: it waits for the channel.
    fn deliver(
        &self,
        plan: &Plan,
        card: &Dossier,
        name: &str,
    ) -> relevo_core::Result<Option<Verdict>> {
        let (fields, created) = (&plan.fields, card.history[0].seq);
        let text = read_body(&self.workspace.root, fields)
            .filter(|text| !text.trim().is_empty())
            .unwrap_or_else(|| fields.title.clone());
        let message = Message::new(
            &self.workspace,
            "card",
            &fields.title,
            &self.redactor_with(Patience::Full).text(&text),
        );
        let message = Message {
            seq: Some(created),
            card: Some(card.status.id),
            ..message
        };
        // It runs again only after another message got through, so a second failure is its own.
        let suspect = card.changes().any(|change| {
            change
                .reason()
                .is_some_and(|reason| reason.code == Code::ChannelFailing)
        });
        while self.folder(plan.attempt).may_run() {
            let settings = self.workspace.settings.current();
            let Some(channel) = settings.channels.get(name) else {
                return Ok(self.preflight(card, false)?.map(Verdict::Blocked));
            };
            match self.notifier.try_once(name, channel, &message, suspect)? {
                Outcome::Delivered => {
                    let delivered = Change::Delivered {
                        event: created,
                        channel: name.to_owned(),
                        reason: None,
                    };
                    return self
                        .engine
                        .command(&Actor::engine(), Command::Record(plan.attempt, delivered))
                        .map(|_| None);
                }
                Outcome::Later(wait) => std::thread::sleep(wait.min(LOOK_EVERY)),
                Outcome::Refused(reason) => return Ok(Some(Verdict::Failed(reason))),
                Outcome::Down(reason) => return Ok(Some(Verdict::Interrupted(reason))),
            }
        }
        Ok(Some(Verdict::Interrupted(Reason::new(
            Code::Interrupted,
            "the engine was told to stop",
        ))))
    }
}
