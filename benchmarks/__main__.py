"""Run benchmark jobs beside their peers, and print a Markdown table."""

import argparse
import fnmatch
import json
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.job import OURS, REFERENCE, Job
from benchmarks.jobs import all_jobs

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "build" / "benchmarks"
LARGE_INPUT = 100e6  # bytes, from which memory is judged

Results = dict[str, dict[str, Any]]


def run(job: Job, reuse_peers: bool) -> Results:
    saved = RESULTS / f"{job.name}.json"
    results = json.loads(saved.read_text()) if reuse_peers and saved.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "data.pickle"
        with data.open("wb") as file:
            pickle.dump(job.data(), file, protocol=4)
        for name in job.contenders:
            if name == OURS or name not in results:
                command = [sys.executable, "-m", "benchmarks.measure", job.name, name, str(data)]
                done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
                last = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
                results[name] = {"absent": f"failed: {last}"} if done.returncode else json.loads(last)
            print(f"  {job.name:28} {name:14} {describe(results[name])}", file=sys.stderr)
    RESULTS.mkdir(parents=True, exist_ok=True)
    saved.write_text(json.dumps(results))
    return {name: results[name] for name in job.contenders}


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def megabytes(result: dict[str, Any]) -> str:
    return "?" if result.get("memory") is None else f"{result['memory'] / 1e6:.0f}"


def describe(result: dict[str, Any]) -> str:
    if "absent" in result:
        return f"absent ({result['absent']})"
    return f"{duration(result['seconds']):>9} {megabytes(result):>6} MB  loss {result['loss']:.10g}"


def worse(job: Job, one: dict[str, Any], other: dict[str, Any]) -> bool:
    return not one["loss"] <= other["loss"] + job.slack * abs(other["loss"])


def too_much_memory(job: Job, ours: dict[str, Any], reference: dict[str, Any] | None) -> bool:
    if ours["memory"] is None or ours["input"] < LARGE_INPUT:
        return False
    over_share = job.memory_share is not None and ours["memory"] > job.memory_share * ours["input"]
    return over_share or (reference is not None and ours["memory"] > reference["memory"])


def judge(job: Job, results: Results) -> tuple[list[str], float | None, float | None]:
    """The job's row in the table, and our speed-up over the fastest peer and over scikit-learn."""
    ours = results[OURS]
    peers = {name: result for name, result in results.items() if name != OURS and "absent" not in result}
    if "absent" in ours or not peers:
        return [job.name, job.about, *["–"] * 6, "not run"], None, None
    # Where no peer reaches our quality, the fastest of them all is the one to beat.
    rivals = {name: result for name, result in peers.items() if not worse(job, result, ours)} or peers
    fastest = min(rivals, key=lambda name: rivals[name]["seconds"])
    ratio = rivals[fastest]["seconds"] / ours["seconds"]
    reference = peers.get(REFERENCE)
    faults = {
        "speed": ratio < job.target,
        "quality": any(worse(job, ours, peer) for peer in peers.values()),
        "memory": too_much_memory(job, ours, reference),
    }
    missed = ", ".join(fault for fault, found in faults.items() if found)
    row = [
        job.name,
        job.about,
        duration(ours["seconds"]),
        duration(reference["seconds"]) if reference else "–",
        f"{fastest} {duration(rivals[fastest]['seconds'])}"
        + " (worse fit)" * worse(job, rivals[fastest], ours),
        f"{ratio:.1f}x",
        f"{job.target:g}x",
        f"{megabytes(ours)} / {megabytes(reference or {})}",
        f"MISSED: {missed}" if missed else "met",
    ]
    return row, ratio, reference and reference["seconds"] / ours["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names of jobs, with wildcards")
    parser.add_argument(
        "--reuse-peers", action="store_true", help="while tuning: take peers from the last run"
    )
    parser.add_argument("--list", action="store_true", help="name the jobs and run none")
    options = parser.parse_args()
    jobs = [
        job for name, job in all_jobs().items() if any(fnmatch.fnmatch(name, p) for p in options.patterns)
    ]
    if options.list or not jobs:
        print("\n".join(f"{job.name:28} {job.about}" for job in all_jobs().values()))
        return

    judged = [(job, *judge(job, run(job, options.reuse_peers))) for job in jobs]
    header = [
        "Job",
        "Input",
        OURS,
        REFERENCE,
        "Fastest peer",
        "Ratio",
        "Target",
        "MB, ours / scikit-learn",
        "Result",
    ]
    for row in [header, ["---"] * len(header), *(row for _, row, _, _ in judged)]:
        print(f"| {' | '.join(row)} |")
    for rival, column in (("the fastest peer", 2), (REFERENCE, 3)):
        if ratios := [entry[column] for entry in judged if entry[0].target > 1 and entry[column]]:
            mean = statistics.geometric_mean(ratios)
            print(f"\nGeometric mean over {rival}, on {len(ratios)} jobs with a target above 1x: {mean:.1f}x")


if __name__ == "__main__":
    main()
