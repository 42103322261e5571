// Figures for a period, at `#/charts`: four bar charts by day, and a table by agent.
//
// The server does the counting. Each chart is described by a `Chart`, and its bars are
// plain elements whose heights are shares of the highest.

import { href } from "../address.js";
import { getCostly } from "../api.js";
import { h } from "../dom.js";
import { DAY, dayOf, dollars, number, percent, serverNow } from "../format.js";
import { choiceLinks, emptyState, pageHead, section } from "../parts.js";
import { agentLink, statsTable, totalCost } from "../stats-parts.js";

const PERIODS_IN_DAYS = [7, 30, 90];
const DEFAULT_PERIOD = 30;

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} tone The state whose colour the bars take.
 * @property {(days: Stats[]) => string} headline Sums up the whole period.
 * @property {(day: Stats) => number} measure Gives the value of one day's bar.
 * @property {(value: number) => string} format
 */

/** @typedef {{date: string, value: number}} Point */

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Throughput",
    tone: "done",
    headline: (days) => `${number(sum(days, (day) => day.done))} done`,
    measure: (day) => day.done,
    format: number,
  },
  {
    title: "Failures and rescues",
    tone: "failed",
    headline: (days) => number(sum(days, failuresAndRescues)),
    measure: failuresAndRescues,
    format: number,
  },
  {
    title: "Fallback share",
    tone: "blocked",
    headline: worstFallback,
    measure: fallbackShare,
    format: percent,
  },
  {
    title: "Cost",
    tone: "running",
    headline: totalCost,
    measure: (day) => day.usd,
    format: dollars,
  },
];

/**
 * Loads the page.
 * @param {Route} route `days` in its query is the period.
 * @returns {Promise<Page>}
 */
export async function chartsPage({ query }) {
  const requested = Number(query.days);
  const period = PERIODS_IN_DAYS.includes(requested)
    ? requested
    : DEFAULT_PERIOD;
  const since = `${period}d`;
  /** @type {Stats[]} */
  const days = await getCostly("stats", { by: "day", since });
  /** @type {Stats[]} */
  const agents = await getCostly("stats", { by: "agent", since });
  return {
    title: "Charts",
    content: [
      pageHead("Charts", periodLinks(period)),
      dailyCharts(days, period),
      agents.length > 0 &&
        section("By agent", statsTable("Agent", agents, agentLink)),
    ],
  };
}

/**
 * @param {Stats[]} groups
 * @param {(group: Stats) => number} measure
 */
function sum(groups, measure) {
  return groups.reduce((total, group) => total + measure(group), 0);
}

/** @param {Stats} day */
function failuresAndRescues(day) {
  return day.failed + day.rescues;
}

/** @param {Stats} day */
function fallbackShare(day) {
  return day.fallback_share ?? 0;
}

/** @param {Stats[]} days */
function worstFallback(days) {
  const worst = Math.max(0, ...days.map(fallbackShare));
  return worst ? `up to ${percent(worst)}` : "None";
}

/** @param {number} chosenPeriod */
function periodLinks(chosenPeriod) {
  const choices = PERIODS_IN_DAYS.map((days) => ({
    text: `${days} days`,
    address: href("charts", { days }),
    isCurrent: days === chosenPeriod,
  }));
  return choiceLinks("Period", choices);
}

/**
 * @param {Stats[]} days
 * @param {number} period
 */
function dailyCharts(days, period) {
  if (days.length === 0) {
    return emptyState(
      "Nothing ran in this period",
      "Throughput, failures, fallback and cost are drawn here by day.",
    );
  }
  const dates = datesToDraw(days, period);
  const figures = CHARTS.map((chart) => figure(chart, days, dates));
  return h("div.pair", {}, figures);
}

/**
 * Every date of the period, so that idle days show as gaps. The period begins in the middle
 * of a day, which is drawn only if something ran then.
 * @param {Stats[]} days
 * @param {number} period
 */
function datesToDraw(days, period) {
  const dates = new Set(days.map((day) => day.group));
  for (let daysAgo = 0; daysAgo < period; daysAgo++) {
    dates.add(dayOf(serverNow() - daysAgo * DAY));
  }
  return [...dates].sort();
}

/**
 * @param {Chart} chart
 * @param {Stats[]} days
 * @param {string[]} dates
 */
function figure(chart, days, dates) {
  const values = new Map(days.map((day) => [day.group, chart.measure(day)]));
  const points = dates.map((date) => ({ date, value: values.get(date) ?? 0 }));
  const title = h("span", {}, chart.title);
  const headline = h("strong", {}, chart.headline(days));
  return h(
    `figure.chart.panel.padded.is-${chart.tone}`,
    {},
    h("figcaption", {}, title, headline),
    plot(chart, points),
    h("div.axis", {}, h("span", {}, dates[0]), h("span", {}, dates.at(-1))),
  );
}

/**
 * @param {Chart} chart
 * @param {Point[]} points
 */
function plot(chart, points) {
  const highest = Math.max(...points.map((point) => point.value));
  const bars = points.map(({ date, value }) => {
    const height = `${(100 * value) / highest}%`;
    const bar = value > 0 && h("span", { style: { height } });
    return h("div", { title: `${date}: ${chart.format(value)}` }, bar);
  });
  const scale = h("small", {}, highest > 0 && chart.format(highest));
  const label = describePlot(chart, points);
  return h("div.plot", { role: "img", "aria-label": label }, scale, bars);
}

/**
 * The bars in words, for screen readers.
 * @param {Chart} chart
 * @param {Point[]} points
 */
function describePlot(chart, points) {
  const readings = points
    .filter((point) => point.value)
    .map((point) => `${point.date} ${chart.format(point.value)}`);
  return `${chart.title} by day: ${readings.join(", ") || "none"}`;
}
