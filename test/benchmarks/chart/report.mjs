// The table of one shape: each measure for a commit and for this checkout, and their ratio.
import { percentile } from "../load.mjs";
import { total } from "./release.mjs";

const shown = (value) => Number(value.toPrecision(3)).toLocaleString("en");
const warmBursts = ({ bursts }) => bursts.slice(1);
const medianOf = (loads, field) =>
  percentile(
    loads.map((load) => load[field]),
    0.5,
  );
const warmRate = (result) => medianOf(warmBursts(result), "perSecond");

const FIGURES = {
  Pods: ({ pods }) => pods,
  "First burst, allocations/s": ({ bursts }) => bursts[0].perSecond,
  "The next three, their median": warmRate,
  "Their p99, ms": (result) => medianOf(warmBursts(result), "p99Ms"),
  "The first burst against those": (result) => result.bursts[0].perSecond / warmRate(result),
  "Until every object shows a burst, s": (result) => medianOf(warmBursts(result), "lagSeconds"),
  "Held for 30 s, allocations/s": ({ sustained }) => sustained.perSecond,
  "A lone allocation, p50 in ms": ({ lone }) => lone.p50Ms,
  "The same with 100 ms between calls": ({ spaced }) => spaced.p50Ms,
  "Until all 4,200 show Ready, s": ({ readySeconds }) => readySeconds,
  "CPU until then and 45 s more, s": ({ creationCpuSeconds }) => total(creationCpuSeconds),
  "Idle CPU, % of a core": ({ idlePercent }) => total(idlePercent),
  "Private memory, empty, MiB": ({ emptyMemory }) => total(emptyMemory),
  "Private memory with 4,200 servers, MiB": ({ fullMemory }) => total(fullMemory),
};

function details(name, { bursts, lone, spaced, sustained, creationCpuSeconds, idlePercent, fullMemory }) {
  const sum = (loads, field) => loads.reduce((count, load) => count + load[field], 0);
  const byProcess = (figures) =>
    Object.entries(figures)
      .map(([process, figure]) => `${process} ${shown(figure)}`)
      .join(", ");
  // The load of 30 s is given each server again and again, so only its errors count.
  const faults = `${sum([...bursts, lone, spaced, sustained], "errors")} errors, ${sum([...bursts, lone, spaced], "repeats")} handed out twice`;
  return [
    `- ${name}: ${faults}. Bursts of ${bursts.map(({ perSecond }) => shown(perSecond)).join("/s, ")}/s`,
    `  - CPU for making the servers, s: ${byProcess(creationCpuSeconds)}`,
    `  - Idle CPU, %: ${byProcess(idlePercent)}`,
    `  - Memory with them, MiB: ${byProcess(fullMemory)}`,
  ];
}

export function report({ title, commit, before, after }) {
  const rows = Object.entries(FIGURES).map(([measure, figureOf]) => {
    const ratio = figureOf(after) / figureOf(before);
    return `| ${measure} | ${shown(figureOf(before))} | ${shown(figureOf(after))} | ${ratio.toFixed(2)} × |`;
  });
  const table = [`| ${title} | ${commit} | This checkout | Ratio |`, "| --- | --- | --- | --- |", ...rows];
  return ["", ...table, "", ...details(commit, before), ...details("This checkout", after)].join("\n");
}
