"""What the benchmark and the compatibility runs share: packages, scratch directories and timed commands."""

import argparse
import contextlib
import dataclasses
import os
import pathlib
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]

# What fixtures/workloads/ needs beyond a script's own PACKAGES comment.
WORKLOAD_PACKAGES = ["gcc", "git", "make", "nodejs", "python3", "sqlite3"]
LANGUAGE_PACKAGES = {".go": ["golang-go"], ".java": ["default-jdk-headless"], ".rs": ["rustc"]}


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="only the rows whose name holds one of these"
    )
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    parser.add_argument(
        "--build", type=pathlib.Path, default=ROOT / "build", help="the directory that holds reprise"
    )
    return parser


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def select(names, options):
    """The names that the command line asks for. It ends the program after --list, or if there are none."""
    for part in options.names:
        if not any(part in name for name in names):
            sys.exit(f"no name holds '{part}': see --list")
    chosen = [name for name in names if not options.names or any(part in name for part in options.names)]
    if options.list:
        print(*chosen, sep="\n")
        sys.exit(0)
    return chosen


def labelled(path, label):
    """What follows `LABEL: ` in the comments of a fixture."""
    return re.findall(rf"^(?:#|//) {label}: (.*)$", path.read_text(), re.MULTILINE)


def packages_for(script):
    common = WORKLOAD_PACKAGES if "workloads" in script.parts[-3:-1] else []
    return common + LANGUAGE_PACKAGES.get(script.suffix, []) + " ".join(labelled(script, "PACKAGES")).split()


def install(packages):
    def is_installed(package):
        query = subprocess.run(["dpkg-query", "-Wf", "${db:Status-Status}", package], capture_output=True)
        return query.stdout.startswith(b"installed")

    missing = sorted(package for package in set(packages) if not is_installed(package))
    if not missing:
        return
    progress(f"installing {' '.join(missing)}")
    apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    for step in (["update"], ["install", "-y", "--no-install-recommends", *missing]):
        if subprocess.run(apt + step, stdout=sys.stderr).returncode:
            sys.exit(f"cannot install {' '.join(missing)}")


def progress(text):
    print(text, file=sys.stderr, flush=True)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |")
    print(flush=True)


def hardware():
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Linux {platform.release()}"


@dataclasses.dataclass
class Result:
    status: int | None  # None if the time limit ended it
    out: str
    err: str
    seconds: float
    peak_mib: float = 0

    def problem(self, expected_out=None):
        if self.status is None:
            return "timed out"
        if self.status != 0:
            return f"exit status {self.status}"
        if expected_out not in (None, self.out):
            return "other output"
        return None

    def tail(self):
        return "\n".join(self.out.splitlines()[-30:] + self.err.splitlines()[-30:])


def peak_memory_until_exit(process):
    """Of the process alone, in MiB: the figure from wait4 would include its descendants."""
    peak_kib = 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{process.pid}/status").read_text()):
            peak_kib = int(found[1])
        time.sleep(0.002)
    return peak_kib / 1024


class Stage(contextlib.AbstractContextManager):
    """A scratch directory with copies of the fixtures and programs, open to the user that lockdown becomes."""

    def __init__(self, build):
        # A shell's background job ignores these, and the programs under test would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        self._build = build
        self._scratch = tempfile.TemporaryDirectory(prefix="reprise-stage-")
        self.path = pathlib.Path(self._scratch.name)
        self.path.chmod(0o777)
        self.fixtures = shutil.copytree(ROOT / "fixtures", self.path / "fixtures")
        subprocess.run(["chmod", "-R", "a+rX", self.fixtures], check=True)

    def __exit__(self, *_):
        self._scratch.cleanup()

    def reprise(self):
        copy = self.path / "reprise"
        if not copy.exists():
            if not (self._build / "reprise").exists():
                sys.exit(f"{self._build / 'reprise'} is missing: build it with ./dev")
            shutil.copy(self._build / "reprise", copy).chmod(0o755)
        return copy

    def compile(self, source, *flags):
        program = self.path / source.stem
        if source.suffix == ".go":
            subprocess.run(["go", "build", "-o", program, source], check=True)
        elif source.suffix == ".rs":
            subprocess.run(["rustc", "--edition=2021", "-O", "-o", program, source], check=True)
        else:
            compiler = ["gcc" if source.suffix == ".c" else "g++", "-O1", "-g", "-pthread"]
            own_flags = " ".join(labelled(source, "CFLAGS")).split()
            subprocess.run([*compiler, source, *own_flags, *flags, "-o", program], check=True)
        program.chmod(0o755)
        return program

    def make_command(self, source):
        """Returns the command that runs `source`, after compiling it if its language needs that."""
        match source.suffix:
            case ".py":
                return ["/usr/bin/python3", "-B", source]
            case ".sh":
                return [source.read_text().splitlines()[0].removeprefix("#!"), source]
            case ".js":
                return [shutil.which("node"), source]
            case ".java":
                subprocess.run(["javac", "-d", self.path, source], check=True)
                return ["java", "-XX:-UsePerfData", "-cp", self.path, source.stem]
        return [self.compile(source)]

    @contextlib.contextmanager
    def empty_directory(self):
        """A working directory, with the command's HOME beside it."""
        with tempfile.TemporaryDirectory(dir=self.path) as name:
            parent = pathlib.Path(name)
            for directory in (parent, parent / "home", parent / "work"):
                directory.mkdir(exist_ok=True)
                directory.chmod(0o777)
            yield parent / "work"

    def run(self, command, limit, directory=None, watch_memory=False):
        if directory is None:
            with self.empty_directory() as empty:
                return self.run(command, limit, empty, watch_memory)
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": directory.parent / "home",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "REPRISE_STATE_DIR": self.path / "state",
        }
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            start = time.perf_counter()
            process = subprocess.Popen(
                command,
                cwd=directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            watchdog = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
            watchdog.start()
            try:
                peak_mib = peak_memory_until_exit(process) if watch_memory else 0
                status = process.wait()
                seconds = time.perf_counter() - start
            finally:
                watchdog.cancel()
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            out.seek(0)
            err.seek(0)
            texts = [stream.read().decode(errors="backslashreplace") for stream in (out, err)]
        return Result(None if seconds >= limit else status, *texts, seconds, peak_mib)
