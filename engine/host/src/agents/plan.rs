//! An agent's part of a plan: its model, its tools and its limits.

use relevo_core::internal::{AgentPlan, Dossier};
use relevo_core::{Brief, Code, Reason};
use relevo_definitions::agents::Agent;
use relevo_definitions::settings::Settings;

use super::choice::Choice;

/// All but the prompt and the card's own budget. `relevo` is the path of this program.
pub fn agent_plan(agent: &Agent, choice: &Choice, settings: &Settings, relevo: &str) -> AgentPlan {
    let brief = Brief {
        agent: agent.name.clone(),
        profile: blake3::hash(agent.text.as_bytes()).to_string(),
        version: agent.version.clone(),
        harness: choice.name.clone(),
        model: choice.model_for(agent).cloned(),
        fallback: choice.is_fallback,
        ..Brief::default()
    };

    AgentPlan {
        brief,
        profile_text: agent.text.clone(),
        kind: choice.harness.kind().name().to_owned(),
        command: choice.harness.command.clone(),
        arguments: choice.harness.args.clone(),
        url: choice.harness.url.clone(),
        tools: agent.tools.clone(),
        disallowed_tools: agent.disallowed_tools.clone(),
        permission_mode: agent.permission_mode.clone(),
        max_turns: agent.max_turns,
        mcp_servers: agent.mcp_servers.clone(),
        hooks: agent.hooks.clone(),
        prices: settings.prices.clone(),
        relevo: relevo.to_owned(),
        ..AgentPlan::default()
    }
}

/// The dollars that are left of the card's own budget, if it has one; or why it cannot go on.
pub fn budget_left(card: &Dossier) -> Result<Option<f64>, Reason> {
    let Some(budget) = card.fields.budget else {
        return Ok(None);
    };
    let spent = card.usage().and_then(|usage| usage.usd).unwrap_or_default();
    if spent >= budget {
        let message = format!("it has spent ${spent:.4} of its budget of ${budget}");
        let hint = format!("`relevo edit {} --budget USD` raises it", card.status.id);
        return Err(Reason::new(Code::Budget, message).with_hint(hint));
    }
    Ok(Some(budget - spent))
}
