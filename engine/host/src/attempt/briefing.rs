//! What an agent is given for one attempt: its harness, its prompt, its skills and the memory.

use std::path::Path;
use std::sync::Arc;

use relevo_core::internal::{AgentPlan, Dossier, Plan, Source};
use relevo_core::{Brief, Reason, Result};
use relevo_definitions::agents::Agent;
use relevo_definitions::memory::{MEMORY, Recall};
use relevo_harness::{HarnessKind, Style};
use relevo_runner::{guard_of, read_body};

use crate::agents::{Choice, Surroundings, agent_plan, choose, prompt};
use crate::board::OpenBoard;
use crate::skills::{self, SkillSet};

/// The agent's first harness that can run this card here. The inner error says why none can.
pub fn choose_harness(
    board: &OpenBoard,
    agent: &Agent,
    card: &Dossier,
) -> Result<Result<Choice, Reason>> {
    let outages = board.engine.look(|state| state.outages().clone())?;
    Ok(choose(
        agent,
        &board.settings(),
        Some(&card.fields),
        &outages,
    ))
}

/// The agent's part of a plan, on the chosen harness. `program` is the `relevo` that it reports to.
pub fn brief(
    board: &OpenBoard,
    program: &Path,
    agent: &Arc<Agent>,
    choice: &Choice,
    plan: &Plan,
) -> Result<AgentPlan, Reason> {
    let workspace = &board.workspace;
    let kind = choice.harness.kind();
    let skills = SkillSet::of(workspace, agent.clone(), &plan.fields.skills)
        .map_err(|error| skills::missing(&error))?;
    let body = read_body(plan);
    let recall = recall(board, plan, body.as_deref());
    let surroundings = Surroundings {
        body: body.as_deref(),
        skills: skills.text(&workspace.root, kind),
        memory: recall.as_ref().map(|recall| recall.text.as_str()),
        spawns: skills.spawning(workspace, std::iter::empty()).allowed(),
    };
    let mut planned = agent_plan(agent, choice, &board.settings(), &program.to_string_lossy());
    planned.prompt = prompt(agent, kind, plan, surroundings);
    if let Some(recall) = recall {
        planned.brief.memory = recall.loaded;
        planned.brief.memory_left_out = recall.left_out.len() as u32;
    }
    note_skills(&mut planned.brief, &skills, kind);
    Ok(planned)
}

/// What the shared memory holds about the card, or about the work that the card reviews.
fn recall(board: &OpenBoard, plan: &Plan, body: Option<&str>) -> Option<Recall> {
    let root = &board.workspace.root;
    if plan.fields.shared_memory == Some(false) || !root.join(MEMORY).is_dir() {
        return None;
    }
    let reviewed = &plan.card_file["under_review"];
    let texts = [
        Some(plan.fields.title.as_str()),
        body,
        reviewed["title"].as_str(),
        reviewed["body"].as_str(),
    ];
    let task: Vec<_> = texts.into_iter().flatten().collect();
    let guard = guard_of(plan);
    Some(Recall::of(
        &|path| guard.open(path),
        root,
        Some(&task.join("\n")),
        board.settings().memory.budget,
    ))
}

fn note_skills(brief: &mut Brief, skills: &SkillSet, kind: HarnessKind) {
    for skill in &skills.preloaded {
        brief.skills.push(skill.name.clone());
        if skill.has_hooks {
            brief
                .not_enforced
                .push(format!("the hooks of the skill {}", skill.name));
        }
    }
    if kind.style() != Style::BareModel {
        brief.skills_offered = skills.offered.len() as u32;
        brief.skills_routed = skills.is_routed();
    } else if !skills.offered.is_empty() {
        brief
            .not_enforced
            .push("available_skills (a bare model cannot load any)".to_owned());
    }
}
