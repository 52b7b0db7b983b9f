// Each takes the simulation, does its harm, and arranges its own end.
import { current, previous } from "./releases.ts";

const HOUR_MS = 3_600_000;

const briefly = (set, most) => (simulation) => {
  const process = simulation.pick(simulation.processes);
  const undo = set(process, simulation);
  simulation.clock.after(simulation.below(most), undo);
};

const setting = (field, choose) => (process, simulation) => {
  process[field] = choose(simulation, process);
  return () => {
    process[field] = 0;
  };
};

const anyNode = ({ pick, cloud }) => pick([...cloud.nodes.values()]);

export const FAULTS = {
  crash(simulation) {
    const process = simulation.pick(simulation.processes);
    simulation.kill(process);
    simulation.clock.after(simulation.below(15_000), () => simulation.spawn(process.name));
  },
  double(simulation) {
    const twin = simulation.spawn(simulation.pick(simulation.processes).name);
    simulation.clock.after(simulation.below(30_000), () => twin.alive && simulation.kill(twin));
  },
  pause({ pick, processes, clock, below }) {
    pick(processes).pausedUntilMs = clock.now() + below(25_000);
  },
  lag: briefly(
    setting("lagMs", ({ below }) => below(3_000)),
    15_000,
  ),
  loss: briefly(
    setting("loss", () => 0.4),
    15_000,
  ),
  skew: briefly(
    setting("skewMs", (simulation, { release }) => {
      const { pick, below } = simulation;
      const skewMs = pick([1, -1]) * pick([below(4_000), HOUR_MS]);
      if (release !== current && Math.abs(skewMs) === HOUR_MS) simulation.olderClockJumped = true;
      return skewMs;
    }),
    20_000,
  ),
  /** The clock of NATS is wrong for a record or two, or for long. */
  jump(simulation) {
    const { pick, below, clock, processes } = simulation;
    // The previous release ends reservations early when it meets one.
    if (processes.some(({ release }) => release !== current)) return;
    simulation.count("jump of the stream's clock");
    simulation.hasJumped = true;
    simulation.streamSkewMs = pick([1, -1]) * pick([below(4_000), 600_000, 7_200_000]);
    clock.after(below(pick([1_000, 20_000])), () => {
      simulation.streamSkewMs = 0;
    });
  },
  ...(previous && {
    /** One step of a rolling upgrade, or of a rollback. Few processes are upgraded, so it often takes its own back. */
    swap(simulation) {
      const swapOne = (process) => {
        const release = process.release === current ? previous : current;
        if (release === current || simulation.mayRollBack) return simulation.replace(process, release);
      };
      const swapped = swapOne(simulation.pick(simulation.processes));
      if (!swapped || simulation.chance(0.5)) return;
      simulation.clock.after(simulation.below(3_000), () => swapped.alive && swapOne(swapped));
    },
    upgrade: (simulation) => simulation.finishUpgrade(),
  }),
  blip(simulation) {
    const { cloud, clock, below, chance, policy } = simulation;
    const { name } = anyNode(simulation);
    cloud.setPublicIps(name, ...(chance(0.5) ? ["198.51.100.1"] : []));
    clock.after(below(policy.graceSeconds * 500), () => cloud.setPublicIps(name, cloud.nodes.get(name).publicIp));
  },
  renumber(simulation) {
    const { name } = anyNode(simulation);
    const publicIp = `192.0.2.${simulation.count("new address")}`;
    simulation.cloud.editNode(name, { publicIp });
    simulation.cloud.setPublicIps(name, publicIp);
  },
  replace(simulation) {
    simulation.cloud.editNode(anyNode(simulation).name, { uid: `uid-${simulation.count("new node")}` });
  },
  death({ cloud, pick }) {
    const game = pick([...cloud.games.values()].filter(({ running }) => running));
    if (game) cloud.editPod(game, pick([{ exit: { exitCode: 139 } }, { gone: true }]));
  },
};
