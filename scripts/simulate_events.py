"""Simulate the power events of `lmos bench paper`: three-phase faults on the Illinois 200-bus grid.

ANDES is under the GPL and is no dependency of lmos, so give it an environment of its own:

    python -m venv andes && andes/bin/pip install "andes>=2"
    andes/bin/python scripts/simulate_events.py ACTIVSg200.RAW ACTIVSg200_dynamics.dyr events.npz

The grid is Texas A&M's ACTIVSg200 (Birchfield et al. 2017). The package's own file is src/lmos/datasets/events.npz.
"""

import argparse

import andes
import numpy as np

CHANNELS = (
    *("voltage", "voltage_angle", "current", "current_angle", "frequency", "rocof"),
    *("rotor_speed", "rotor_angle", "active_power", "reactive_power"),
)
TIME = np.arange(100) / 30
FAULT_TIME, SETTLING = 0.1, 0.1
"""When a fault strikes, and how long after its clearing the record starts, in seconds."""
MACHINES, MACHINES_WATCHED = 49, 5
TRAINING_SHARE = 0.8


def grid(case: str, dynamics: str) -> andes.System:
    # With `input_format` given, ANDES would drop the dynamics without a word.
    system = andes.load(case, addfile=dynamics, setup=False, no_output=True, default_config=True)
    if system.GENROU.n != MACHINES:
        raise SystemExit(f"Expected {MACHINES} GENROU machines in {dynamics}, but found {system.GENROU.n}.")
    return system


def event(system: andes.System, rng: np.random.Generator) -> np.ndarray:
    """One random fault as some running machines see it, shaped (machine, time, channel)."""
    bus = rng.choice([bus for bus, kilovolts in zip(system.Bus.idx.v, system.Bus.Vn.v, strict=True) if kilovolts > 100])
    cleared, reactance = FAULT_TIME + rng.uniform(0.05, 0.12), rng.uniform(0.005, 0.05)
    system.add("Fault", {"bus": int(bus), "tf": FAULT_TIME, "tc": cleared, "xf": reactance})
    for terminal in system.GENROU.bus.v:
        system.add("BusROCOF", {"bus": terminal})
    system.setup()

    times = cleared + SETTLING + TIME
    system.TDS.config.update(tf=times[-1], tstep=1 / 120, no_tqdm=1)
    if not (system.PFlow.run() and system.TDS.run()):
        raise SystemExit(f"The simulation of a fault at bus {bus} failed. Try another --seed.")
    watched = rng.choice(np.flatnonzero(system.GENROU.Pe.v > 1e-3), MACHINES_WATCHED, replace=False)
    return measure(system, times)[watched]


def measure(system: andes.System, times: np.ndarray) -> np.ndarray:
    """Every machine's channels, in per unit, degrees, Hz, Hz/s, MW and Mvar. Angles are in the 60 Hz frame."""
    machines, meters, record = system.GENROU, system.BusROCOF, system.dae.ts

    def sampled(variable: andes.core.BaseVar) -> np.ndarray:
        return np.array([np.interp(times, record.t, column) for column in record.get_data(variable).T])

    voltage, angle = sampled(machines.v), sampled(machines.a)
    power = sampled(machines.Pe) + 1j * sampled(machines.Qe)
    hertz, base = system.config.freq, system.config.mva
    channels = [
        *(voltage, np.degrees(angle), np.abs(power) / voltage, np.degrees(angle - np.angle(power))),
        *(hertz * sampled(meters.f), hertz * sampled(meters.Wf_y)),
        *(sampled(machines.omega), np.degrees(sampled(machines.delta))),
        *(base * power.real, base * power.imag),
    ]
    return np.stack(channels, axis=-1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", help="the .RAW file")
    parser.add_argument("dynamics", help="the .dyr file")
    parser.add_argument("output", help="the .npz file to write")
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    rng = np.random.default_rng(arguments.seed)
    events = [event(grid(arguments.case, arguments.dynamics), rng) for _ in range(arguments.faults)]
    # The machines of one fault swing together, so a fault is either all in training or all in test.
    train, test = np.split(np.concatenate(events), [MACHINES_WATCHED * int(TRAINING_SHARE * len(events))])
    np.savez_compressed(arguments.output, train=train, test=test, time=TIME, channels=CHANNELS)


if __name__ == "__main__":
    main()
