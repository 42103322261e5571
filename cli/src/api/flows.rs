//! Starting runs, and how each flow has fared.

use std::collections::BTreeMap;

use relevo_core::internal::Source;
use relevo_core::{Card, CardSpec, CardState, Error, Result, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::Values;
use relevo_service::runs::run_card;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::views::card_now;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub last_run: Option<Time>,
    pub last_card: Option<relevo_core::CardId>,
    pub last_state: Option<CardState>,
    pub last_success: Option<Time>,
    pub paused: bool,
}

pub fn plan(call: &Call) -> Result<CardSpec> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        #[serde(default)]
        params: BTreeMap<String, String>,
        date: Option<String>,
    }
    let Body { mut params, date } = call.json()?;
    let flow = call.host.workspace.flows.get(call.param("flow"))?;
    let parse = |date: String| {
        date.parse()
            .map_err(|_| Error::invalid(format!("`{date}` is not a date")).with_hint("write it like 2027-01-03"))
    };
    let values = Values {
        date: date.map(parse).transpose()?.unwrap_or_else(|| flow.date_at(Time::now())),
        item: params.remove("item"),
        params,
        ..Values::default()
    };
    run_card(&call.host.workspace, &flow, values, Fields::new(), &|path| call.host.exists(path))
}

pub fn start(call: &Call) -> Result<Card> {
    call.require_not_agent()?;
    card_now(call, call.host.add_admitted(&call.asker(), vec![plan(call)?])?[0].into())
}

pub fn records(call: &Call) -> Result<BTreeMap<String, Record>> {
    call.host.engine.look(|state| {
        let mut records = BTreeMap::<_, Record>::new();
        for (name, mark) in state.flow_marks() {
            let (last_card, last_run) = mark.last_run.unzip();
            records.insert(
                name.clone(),
                Record {
                    last_run,
                    last_card,
                    last_state: last_card.map(|run| state.state_of(run)),
                    last_success: mark.last_success,
                    paused: false,
                },
            );
        }
        state
            .pauses()
            .filter_map(|(flow, _)| flow)
            .for_each(|flow| records.entry(flow.to_owned()).or_default().paused = true);
        records
    })
}
