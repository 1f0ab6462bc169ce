"""Other projects' test suites: their Debian packages, the subset that runs, and how to parse each test's result.

The subsets exclude the tests that resolve or contact another host, and those that signal a process which they did not start.
"""

import dataclasses
import re
import shutil


@dataclasses.dataclass
class Suite:
    language: str
    packages: list[str]
    command: str  # a shell script, run in a copy of the directory that `setup` prepared
    result_pattern: str  # matches one test in stdout, with the groups `name` and `result`
    source_package: str | None = None  # `setup` finds it unpacked in $SOURCE
    setup: str = ""  # a shell script, run once in an empty directory

    def parse_results(self, stdout):
        """Returns each test's result by its name. A repeated name gets its occurrence count as a suffix."""
        results, occurrence_counts = {}, {}
        for match in re.finditer(self.result_pattern, stdout, re.MULTILINE):
            name = match["name"]
            occurrence_counts[name] = count = occurrence_counts.get(name, 0) + 1
            result = "skip" if match.groupdict().get("skip") else match["result"] or "ok"
            results[name if count == 1 else f"{name} ({count})"] = result
        return results


TAP_PATTERN = r"^(?P<result>ok|not ok) \d+ (?:- )?(?P<name>\S+)(?P<skip> # SKIP)?"
NODE = shutil.which("node")
PYTEST = "/usr/bin/python3 -B -m pytest -v -p no:cacheprovider --tb=short"
PYTEST_PATTERN = r"^(?P<name>\S+::\S+) (?:<- \S+ )?(?P<result>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)"

SUITES = {
    "libuv": Suite(
        language="C",
        packages=["gcc", "libuv1-dev"],
        source_package="libuv1",
        setup="""
            mkdir test && cp -r "$SOURCE/test/fixtures" test
            sources=$(sed -n '/^  list(APPEND uv_test_sources$/,/)/p' "$SOURCE/CMakeLists.txt" | grep -o 'test/.*\\.c')
            output=$PWD/run-tests && cd "$SOURCE"
            gcc -std=gnu11 -w -D_GNU_SOURCE -Isrc $sources test/runner-unix.c -luv -lutil -lm -o "$output"
        """,
        command="""
            excluded='getaddrinfo|getnameinfo|multicast|udp_connect|udp_send_hang_loop|connect_timeout|close_while_connecting'
            for name in $(./run-tests --list | cut -d' ' -f1 | grep -vE "$excluded"); do ./run-tests "$name"; done
        """,
        result_pattern=TAP_PATTERN,
    ),
    "glib": Suite(
        language="C",
        packages=["libglib2.0-tests"],
        command="""
            for name in asyncqueue cancellable cond fileutils g-file-info gsubprocess io-channel mainloop mappedfile \\
                    mapping pollable readwrite spawn-multithreaded spawn-singlethread testfilemonitor thread timeout \\
                    timer unix unix-fd unix-streams; do
                /usr/libexec/installed-tests/glib/$name --tap --keep-going --seed R02S00000000000000000000000000000001
            done
        """,
        result_pattern=TAP_PATTERN,
    ),
    "fsnotify": Suite(
        language="Go",
        packages=["golang-go", "golang-github-fsnotify-fsnotify-dev"],
        setup="GO111MODULE=off GOPATH=/usr/share/gocode /usr/bin/go test -c github.com/fsnotify/fsnotify",
        command="""
            ./fsnotify.test -test.v -test.parallel 8 -test.run "$(./fsnotify.test -test.list . | grep -v Overflow | paste -sd'|')"
        """,
        result_pattern=r"^ *--- (?P<result>PASS|FAIL|SKIP): (?P<name>\S+)",
    ),
    "chokidar": Suite(
        language="JavaScript",
        packages=[],
        source_package="node-chokidar",
        setup="""
            npm install --prefix . --no-save --silent --ignore-scripts chokidar@3.5.3 \\
                chai@4 mocha@11 rimraf@3 sinon@9 sinon-chai@3 upath@1
            patch -s -R -p1 -d "$SOURCE" <"$SOURCE/debian/patches/disable-some-tests.diff"
            cp -r "$SOURCE/index.js" "$SOURCE/lib" "$SOURCE/package.json" "$SOURCE/test.js" .
        """,
        command=f"{NODE} node_modules/mocha/bin/mocha.js --exit --reporter tap --timeout 8000 --fgrep non-polling",
        result_pattern=r"^(?P<result>ok|not ok) \d+ (?P<name>.*)",
    ),
    "ipc-run": Suite(
        language="Perl",
        packages=["libio-pty-perl", "perl"],
        source_package="libipc-run-perl",
        setup='cp -r "$SOURCE/lib" "$SOURCE/t" .',
        command='for test in t/*.t; do perl -Ilib -I. "$test" | sed -E "s|^((not )?ok [0-9]+)|$test \\1|"; done',
        result_pattern=r"^(?P<name>t/\S+) (?P<result>ok|not ok) \d+(?P<skip> # skip)?",
    ),
    "psutil": Suite(
        language="Python",
        packages=["gcc", "procps", "python3-psutil", "python3-pytest"],
        setup="cp -r /usr/lib/python3/dist-packages/psutil .",
        command=f"""
            cd psutil/tests && PYTHONPATH=$OLDPWD {PYTEST} test_process.py test_posix.py test_connections.py \\
                test_system.py test_linux.py -k 'not test_pid_0 and not test_pid_exists'
        """,
        result_pattern=PYTEST_PATTERN,
    ),
    "tornado": Suite(
        language="Python",
        packages=["python3-pytest", "python3-tornado"],
        setup="cp -r /usr/lib/python3/dist-packages/tornado .",
        command=f"""
            NO_NETWORK=1 {PYTEST} $(printf 'tornado/test/%s_test.py ' autoreload httpserver ioloop iostream process \\
                tcpclient tcpserver websocket) -k 'not Mixin and not gaierror'
        """,
        result_pattern=PYTEST_PATTERN,
    ),
    "ruby": Suite(
        language="Ruby",
        packages=["ruby"],
        source_package="ruby3.1",
        setup="""
            mkdir -p test/ruby tool && cp -r "$SOURCE"/tool/lib "$SOURCE"/tool/test tool
            cp "$SOURCE"/test/runner.rb "$SOURCE"/test/test_pty.rb test
            for name in dir process signal; do cp "$SOURCE/test/ruby/test_$name.rb" test/ruby; done
        """,
        command="ruby test/runner.rb -v --show-skip --seed=1 --test-order=sorted --name='!/memory_leak/'",
        # The failures are listed after all the tests.
        result_pattern=r"^\[ *\d+/\d+\] (?P<name>\S+) = (?=(?s:.*\d\) (?P<result>Failure|Error|Skipped):\n(?P=name)\b)?)",
    ),
    "crossbeam-channel": Suite(
        language="Rust",
        packages=["librust-crossbeam-channel-dev", "rustc"],
        setup="""
            crates=/usr/share/cargo/registry
            compile() { /usr/bin/rustc --edition 2018 --cap-lints allow --cfg 'feature="std"' -L . "$@"; }
            externs=
            for name in cfg_if once_cell crossbeam_utils crossbeam_channel; do
                source=$(echo $crates/$(echo $name | tr _ '?')-[0-9]*/src/lib.rs)
                compile --crate-type lib --crate-name $name $externs "$source"
                externs="$externs --extern $name=lib$name.rlib"
            done
            for name in after ready select tick; do
                compile --test $externs $crates/crossbeam-channel-*/tests/$name.rs -o $name.test
            done
        """,
        command='for test in ./*.test; do "$test" --test-threads 4 --skip stress --skip linearizable --skip fairness; done',
        result_pattern=r"^test (?P<name>\S+) .*\.\.\. (?P<result>ok|FAILED|ignored)",
    ),
    "tcl": Suite(
        language="Tcl",
        packages=["tcl8.6"],
        source_package="tcl8.6",
        setup='cp -r "$SOURCE/tests" .',
        command="""
            for name in event exec fCmd io pid socket timer unixFCmd unixFile; do
                tclsh8.6 tests/$name.test -verbose bpse -skip 'socket_*-1.* socket_inet6-* socket-14.*'
            done
        """,
        result_pattern=r"^(?:\+\+\+\+|====) (?P<name>\S+) (?P<result>PASSED|FAILED|SKIPPED)",
    ),
}
