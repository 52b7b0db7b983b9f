import { readFileSync } from "node:fs";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { AllocationMetrics } from "../../services/allocator/metrics.ts";
import { describeRollouts } from "../../services/archivist/metrics/rollouts.ts";
import { Backlog } from "../../services/kube-resources/backlog.ts";
import { Host } from "../../services/tools/launcher/host.ts";
import { ProcessMetrics } from "../../services/tools/launcher/metrics/process.ts";
import { NEWEST_LEVEL } from "../../shared/domain/format.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { MetricFamilies } from "../../shared/service/metrics.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { restAllocator } from "../support/allocation.ts";
import { exampleFleet, startFleets } from "../support/fleets.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { seriesOf } from "../support/metrics.ts";
import { startNats } from "../support/nats.ts";
import { withCanary } from "../support/rollout-stories.ts";
import { joinLog, serve, silentLogger } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const read = (file) => readFileSync(new URL(`../../${file}`, import.meta.url), "utf8");
const alerts = parse(read("infra/prometheus/alerts.yaml")).groups.flatMap(({ rules }) => rules);
const namesIn = (text) => [...new Set(text.match(/\b(agones(?!_dev_)|matchyard|process)_[a-z\d_]+/g))];
const scrape = async (url) => (await fetch(url)).text();

test("the runbook has a section for each alert, and for no other", () => {
  const sections = [...read("docs/how-to/runbook.md").matchAll(/^### (Matchyard\w+)$/gm)].map(([, name]) => name);
  expect(sections).toEqual(alerts.map(({ alert }) => alert));
});

test("a Prometheus gets the same labels with the operator and without", () => {
  const operator = read("infra/helm/matchyard/files/relabelings.yaml").replace(/(source|target)L/g, "$1_l");
  const [{ relabel_configs: plain }] = parse(read("infra/prometheus/scrape.yaml")).scrape_configs;
  expect(plain.slice(2)).toEqual(parse(operator));
});

test("a stack's metrics follow a fleet from its first server to its deletion", async () => {
  const { stack, log, run, apply } = await startFleets();
  const series = async () => seriesOf(await scrape(stack.endpoints.metrics));
  const shows = (expected) => expect.poll(series).toMatchObject(expected);
  const fleet = exampleFleet("arena", 1);
  Object.assign(fleet.spec.template.spec, {
    counters: { rooms: { count: 1, capacity: 4 } },
    lists: { seats: { capacity: 3, values: ["a", "b"] } },
    players: { initialCapacity: 8 },
  });
  await apply(fleet, autoscalerManifest({ type: "Buffer", buffer: { bufferSize: 1, maxReplicas: 2 } }));
  await shows({ "agones_gameservers_count{fleet_name=arena,namespace=default,type=Ready}": 1 });
  const { reply } = await restAllocator(stack.endpoints)();
  const scaler = "fleet_name=arena,name=scaler,namespace=default";
  await shows({
    "agones_fleets_replicas_count{name=arena,namespace=default,type=allocated}": 1,
    "agones_fleets_replicas_count{name=arena,namespace=default,type=ready}": 1,
    "agones_fleets_replicas_count{name=arena,namespace=default,type=desired}": 2,
    "agones_fleet_rollout_percent{name=arena,namespace=default,type=current_replicas}": 2,
    "agones_fleet_counters{counter=rooms,name=arena,namespace=default,type=allocated_capacity}": 4,
    "agones_fleet_lists{list=seats,name=arena,namespace=default,type=total_count}": 4,
    [`agones_fleet_autoscalers_able_to_scale{${scaler}}`]: 1,
    [`agones_fleet_autoscalers_buffer_limits{${scaler},type=max}`]: 2,
    [`agones_fleet_autoscalers_buffer_size{${scaler},type=count}`]: 1,
    [`agones_gameserver_player_capacity_total{fleet_name=arena,name=${reply.gameServerName},namespace=default}`]: 8,
    "agones_gameservers_count{fleet_name=arena,namespace=default,type=Scheduled}": 0,
    "agones_gameservers_total{fleet_name=arena,namespace=default,type=Ready}": 2,
    "agones_gameservers_allocations_total{fleet_name=arena,namespace=default}": 1,
    "agones_gameserver_state_duration_count{fleet_name=arena,namespace=default,type=Ready}": 1,
    "agones_gameserver_allocations_retry_total_count{status=Success}": 1,
    "agones_nodes_count{empty=false}": 1,
    "agones_nodes_count{empty=true}": 1,
    "agones_healthcheck_status{check=up}": 0,
    matchyard_reader_current: 1,
    matchyard_reader_lag_records: 0,
  });

  await shows({ "agones_k8s_client_workqueue_depth{queue_name=set}": 0 });
  expect((await series())["agones_k8s_client_workqueue_items_total{queue_name=set}"]).toBeGreaterThan(0);
  await run("node", "address", reply.nodeName, "InternalIP=127.0.1.1");
  await shows({ "matchyard_suspected_servers{kind=missing}": 2, matchyard_migration_suspicions_total: 2 });
  await run("node", "address", reply.nodeName, "InternalIP=127.0.1.1", "ExternalIP=127.0.0.1");
  await shows({ matchyard_suspected_nodes: 0, matchyard_migration_clearings_total: 2 });
  await run("node", "replace", reply.nodeName);
  await shows({
    matchyard_migration_confirmations_total: 2,
    "matchyard_unhealthy_total{cause=NodeMigration,in_match=true}": 1,
    "matchyard_unhealthy_total{cause=NodeMigration,in_match=false}": 1,
    "matchyard_matches_ended_total{fleet_name=arena,namespace=default,outcome=CutShort,reason=NodeMigration}": 1,
    "matchyard_fleet_canary_rolled_back{name=arena,namespace=default}": 0,
  });

  // A canary's counts have series only while there is one.
  const ofCanary = new MetricFamilies();
  describeRollouts(withCanary().world.state, ofCanary);
  // The Kubernetes services do not run here. The cluster tests scrape them.
  const texts = await Promise.all([
    scrape(stack.endpoints.metrics),
    new AllocationMetrics(log.reader).text(),
    new Backlog(systemClock, () => false).registry.metrics(),
    ofCanary.text(),
  ]);
  const kubeRuntime = namesIn(read("services/kube-runtime/pods.ts"));
  const served = [...Object.keys(seriesOf(texts.join(""))).map((key) => key.split("{")[0]), ...kubeRuntime];
  expect(served).toEqual(expect.arrayContaining(namesIn(alerts.map(({ expr }) => expr).join(" "))));
  expect(served).toEqual(expect.arrayContaining(namesIn(read("infra/prometheus/dashboard.json"))));
  const families = [...texts.join("").matchAll(/^# TYPE (\S+)/gm)].map(([, name]) =>
    name.replace(/(?<=^agones_k8s_client_.*)_(sum|count)$/, ""),
  );
  const documented = namesIn(read("docs/reference/metrics.md").split("## Not served")[0]);
  expect(documented.sort()).toEqual([...new Set([...families, ...kubeRuntime])].sort());

  await run("delete", "fas", "scaler");
  await run("delete", "fleet", "arena");
  await expect.poll(() => scrape(stack.endpoints.metrics)).not.toContain("arena");
});

test("a process counts no history, and answers while NATS is away and once the log is damaged", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  await log.given(readyServer("old"));
  const { endpoints } = await serve("archivist", nats);
  const series = async () => seriesOf(await scrape(`${endpoints.health}/metrics`));
  await log.given(readyServer("new"));
  await expect.poll(series).toMatchObject({
    "agones_gameservers_count{fleet_name=none,namespace=default,type=Ready}": 2,
    "agones_gameservers_total{fleet_name=none,namespace=default,type=Ready}": 1,
  });

  const stale = { id: "stale", by: "slow", rule: "given", ruleVersion: 1, read: 0, now: 0 };
  const entity = "gs/default/new";
  const commits = [{ ...stale, events: [{ type: "Readied", entity }], changes: [entity], expect: { [entity]: null } }];
  await log.reader.log.append("r", Buffer.from(JSON.stringify({ format: 1, log: log.state.logId, id: "r", commits })));
  await expect.poll(series).toMatchObject({
    "matchyard_void_commits_total{writer=slow}": 1,
    "matchyard_void_commits_total{writer=test}": 0,
  });

  await nats.stop();
  await expect.poll(series).toMatchObject({
    matchyard_reader_current: 0,
    matchyard_log_damaged: 0,
    "agones_healthcheck_status{check=archivist}": 1,
  });
  expect(await series()).not.toHaveProperty("matchyard_reader_lag_records");
  await nats.start();
  await expect.poll(series).toMatchObject({ matchyard_reader_current: 1, matchyard_reader_lag_records: 0 });

  const connection = await connect({ servers: nats.url, token: nats.token });
  onTestFinished(() => connection.close());
  await (await connection.jetstreamManager()).streams.delete(STREAM);
  await expect.poll(series).toMatchObject({ matchyard_reader_current: 0, matchyard_log_damaged: 1 });
});

test("a process that starts on a damaged log says so", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  for (const name of ["a", "b", "c"]) await log.given(readyServer(name));
  await (await log.reader.log.connection.jetstreamManager()).streams.deleteMessage(STREAM, 2);
  const { health } = (await serve("lifecycle", nats, {}, "starting")).endpoints;
  await expect.poll(async () => (await fetch(`${health}/ready`)).text()).toContain("the log is damaged");
  expect(seriesOf(await scrape(`${health}/metrics`))).toMatchObject({ matchyard_log_damaged: 1 });
});

test("a process that meets a newer log, at work or at its start, stays up and names the release it needs", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  await log.given(readyServer("a"));
  const running = await serve("fleet", nats);
  const series = async ({ endpoints }) => seriesOf(await scrape(`${endpoints.health}/metrics`));
  expect(await series(running)).toMatchObject({
    matchyard_log_too_new: 0,
    matchyard_log_format_level: log.state.level,
    matchyard_readable_format_level: NEWEST_LEVEL,
  });
  const record = { format: NEWEST_LEVEL + 1, needs: "9.0.0", log: log.state.logId, id: "r", commits: [] };
  await log.reader.log.append("r", Buffer.from(JSON.stringify(record)));
  const starting = await serve("fleet", nats, {}, "starting");
  for (const service of [running, starting]) {
    await expect.poll(() => scrape(`${service.endpoints.health}/ready`)).toContain("upgrade it to 9.0.0 or later");
    expect(await series(service)).toMatchObject({ matchyard_log_too_new: 1, matchyard_log_damaged: 0 });
    expect(await service.stop()).toBe(0);
  }
  const settings = { ...DEFAULT_SETTINGS, ...nats.settings };
  await expect(Host.open(settings, silentLogger, new AbortController().signal, { onDamage: "throw" })).rejects.toThrow(
    "9.0.0",
  );
});

test("a process shows that it is starting, and how far its reader is behind", async () => {
  let reader;
  const metrics = new ProcessMetrics({ name: "idle", notReadyReason: () => "starting", reader: () => reader });
  const series = async () => seriesOf(await metrics.text());
  expect(await series()).toMatchObject({ matchyard_reader_current: 0, "agones_healthcheck_status{check=idle}": 1 });
  const nats = await startNats();
  const behind = await joinLog(nats);
  const ahead = await joinLog(nats);
  reader = behind.reader;
  await behind.reader.stop();
  for (const name of ["a", "b"]) await ahead.given(readyServer(name));
  await expect.poll(series).toMatchObject({ matchyard_reader_lag_records: 2 });
});
