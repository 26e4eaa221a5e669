"""examples/slurm on a real Slurm of one node, which the test starts on loopback."""

import contextlib
import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from watching import wait_until

SUBMIT = Path(__file__).resolve().parents[2] / "examples/slurm/submit"
PATH = os.environ["PATH"] + ":/usr/sbin"
PROGRAMS = ["slurmctld", "slurmd", "sbatch", "scancel", "scontrol", "squeue"]

# cred_expire is also how long a requeued job waits.
CONFIGURATION = """\
ClusterName=steptune
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
SlurmUser={user}
SlurmdUser={user}
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
KillWait=5
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SlurmdParameters=config_overrides
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=usual Nodes=node PriorityTier=1 Default=YES
PartitionName=urgent Nodes=node PriorityTier=2
"""

# It clears up when its input closes, and so even if pytest is killed.
KEEPER = """
slurmctld -D & controller=$!
slurmd -D -N node & node=$!
read -r
timeout 5 scancel --me
timeout 10 sh -c 'while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done'
kill $controller $node
for _ in {1..50}; do [ -n "$(jobs -r)" ] && sleep 0.1; done
jobs -pr | xargs -r kill -KILL
wait
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.socket()) for _ in range(count)]
        for listener in listeners:
            listener.bind(("127.0.0.1", 0))
        return [listener.getsockname()[1] for listener in listeners]


def listening_addresses(port):
    """In the kernel's hexadecimal."""
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    sockets = [line.split() for t in tables if t.exists() for line in t.read_text().splitlines()]
    return {s[1][:-5] for s in sockets if s[1].endswith(f":{port:04X}") and s[3] == "0A"}


@pytest.fixture
def slurm(tmp_path):
    """Runs a command against the cluster, from the test's folder, and returns its output."""
    if not all(shutil.which(program, path=PATH) for program in PROGRAMS):
        pytest.skip("needs Slurm: slurmctld, slurmd and slurm-client")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SLURM", "SBATCH_", "SCANCEL_", "SCONTROL_", "SQUEUE_"))
    }

    def run(*words, **variables):
        return subprocess.run(
            [str(word) for word in words],
            cwd=tmp_path,
            env={**environment, **variables},
            stdout=subprocess.PIPE,
            text=True,
            timeout=60,
            check=True,
        ).stdout

    # The path of a socket must be short, which tmp_path is not.
    with tempfile.TemporaryDirectory(prefix="slurm-") as home:
        ports = free_ports(2)
        host = socket.gethostname().split(".")[0]
        text = CONFIGURATION.format(home=home, ports=ports, host=host, user=getpass.getuser())
        Path(home, "slurm.conf").write_text(text)
        environment.update(SLURM_CONF=f"{home}/slurm.conf", PATH=PATH)
        with subprocess.Popen(
            ["bash", "-c", KEEPER],
            cwd=home,
            env=environment,
            stdin=subprocess.PIPE,
            start_new_session=True,
        ):
            wait_until(lambda: all(map(listening_addresses, ports)), 20)
            assert [listening_addresses(port) for port in ports] == [{"0100007F"}] * 2
            yield run
        assert not any(map(listening_addresses, ports))


def test_an_array_outlives_preemption_and_its_time_limit(
    slurm, steptune, build, read_csv, tmp_path
):
    """Each attempt measures one case of its three, and then waits at the gate of cards.c."""
    sweep = ["run", "gemm", "m=1,2,3,4,5,6", "n=16", "k=32", "variant=right,library", "timeout=300"]
    sweep += ["--device", "cpu"]
    whole = tmp_path / "100% of a run"
    options = ["--gres=none", "--cpus-per-task=1"]
    program = build / "steptune-planted"
    array = slurm(SUBMIT, *options, 2, whole.name, program, *sweep, PRETEND_GATE="gate").split()[1]

    def lines(shard):
        journal = whole / f"shards/{shard}/rows.jsonl"
        return journal.read_text().splitlines() if journal.exists() else []

    def log(shard):
        return (whole / f"logs/shard-{shard}.log").read_text()

    wait_until(lambda: len(lines(0)) == len(lines(1)) == 2)
    early = lines(0) + lines(1)

    slurm("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
    wait_until(lambda: any("DUE TO PREEMPTION" in log(shard) for shard in (0, 1)))
    preempted = int("DUE TO PREEMPTION" in log(1))
    late = 1 - preempted

    # The signal is now overdue, and Slurm sends it at its next check, of one every 30 seconds.
    slurm("scontrol", "update", f"JobId={array}_{late}", "TimeLimit=2")
    wait_until(lambda: "the time limit is near" in log(late))
    assert not (whole / "run.json").exists()
    (tmp_path / "gate").touch()
    wait_until(lambda: not slurm("squeue", "--noheader"))

    names = steptune(*sweep, "--dry-run", binary=program.name).stdout.splitlines()
    rows = read_csv(whole / "results.csv")
    assert [(row["name"], row["status"]) for row in rows] == [(name, "ok") for name in names]
    assert set(early) < set((whole / "rows.jsonl").read_text().splitlines())
    merged = json.loads((whole / "run.json").read_text())["merged"]
    assert [bool(shard["resumed"]) for shard in merged] == [True, True]
    assert all("2 of 6 rows are safe" in log(shard) for shard in (0, 1))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["0", "out", "true", "run", "gemm"], "usage:"),
        (["2", "out", "true", "report", "gemm"], "expected run or tune"),
        (["2", "out", "./absent", "run", "gemm"], "./absent is not a program"),
        (["2", ".", "true", "run", "gemm"], ". already holds a run"),
    ],
)
def test_submit_refuses_before_it_submits(tmp_path, words, complaint):
    (tmp_path / "run.json").touch()
    environment = {**os.environ, "SLURM_CONF": os.devnull}
    done = subprocess.run(
        [SUBMIT, *words], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 2
    assert complaint in done.stderr
    assert os.listdir(tmp_path) == ["run.json"]


@pytest.mark.parametrize(
    ("program", "status", "output"),
    [
        ("exit 0", 0, ""),
        ("exit 3", 3, ""),
        ("kill -USR1 $PPID; exec sleep 60", 143, "finished nothing within its time limit"),
    ],
)
def test_a_task_that_is_not_requeued_ends_as_steptune_does(tmp_path, program, status, output):
    done = subprocess.run(
        ["bash", SUBMIT.with_name("shard.sbatch"), "2", "out", "sh", "-c", program],
        cwd=tmp_path,
        env={**os.environ, "SLURM_CONF": os.devnull, "SLURM_ARRAY_TASK_ID": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status
    assert output in done.stdout
