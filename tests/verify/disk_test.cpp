// After a verification the disk is as if the command had run once.
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("the disk is left as by one native run") {
    const std::string setup_script =
        "mkdir -p d/e gone; for f in log over old target mode doomed d/e/f gone/f cut; do echo $f >$f; done";
    const std::string script =
        "echo more >>log; printf X 1<>over; mv old new; ln target hard; ln -s target soft; chmod 600 "
        "mode\n"
        "rm doomed; rm -r gone; mv d moved; echo x >moved/e/g; mkdir made; truncate -s 2 cut; echo y >>hard\n"
        "mv -n log mode; mv -n over kept; stat -c %h mode\n"  // RENAME_NOREPLACE, which fails and then works
        "echo z >tmp; mv tmp mode2; cat log new target; ls -R";
    check_matches_native(setup_script, script);
}

TEST_CASE("changes through TMPDIR, a hard link or a grown mapping apply once") {
    const std::string setup_script =
        "mkdir empty; for f in over away linked; do echo $f >$f; done; seq 9999 >big; "
        "ln linked twin; truncate -s 2M large";
    for (const std::string script : {
             "sed s/o/oo/ over >$TMPDIR/new; mv $TMPDIR/new over",
             "mkdir -p $TMPDIR/d/e; echo a >$TMPDIR/d/e/f; mv $TMPDIR/d d; echo b >>d/e/f",
             "mkdir $TMPDIR/d; ls empty; ln linked $TMPDIR/d; mv -T $TMPDIR/d empty; echo b >>empty/linked",
             "stat -c %a linked; ln linked $TMPDIR/l; chmod 600 $TMPDIR/l; rm $TMPDIR/l",
             "ln -s $TMPDIR/gone soft",
             "ln large $TMPDIR/backup; rm large $TMPDIR/backup",
             "echo a >>linked; echo b >>twin",
             "rmdir large 2>/dev/null || stat -c %h large",
             "mv away $TMPDIR; echo more >>$TMPDIR/away; mv $TMPDIR/away away",
             ("python3 -Bc 'import mmap; f = open(\"big\", \"r+\"); m = mmap.mmap(f.fileno(), 9)\n"
              "m.resize(48888); m[40000] += 1'"),
         }) {
        check_matches_native(setup_script, script);
    }
}

TEST_CASE("a working directory that is made anew is no divergence") {
    const VerifyFixture fixture("mkdir w");
    CHECK(run_reprise({"run", "--verify", "sh", "-c", "cd ..; rmdir w; mkdir w"},
                      {.cwd = fixture.get_directory() / "w"})
              .status == 0);
}

TEST_CASE("--snapshot isolates a file from host changes") {
    const VerifyFixture fixture("echo one >f");
    const VerifyResult verify_result =
        fixture.verify("cat f; pause; cat f", {"echo other >f"}, {"--snapshot", "f"});
    CAPTURE(verify_result);
    CHECK(verify_result.status == 0);
    CHECK(verify_result.out == "one\none\n");
}

TEST_CASE("what the command writes under --snapshot reaches the disk, and so does what the host wrote") {
    const std::string setup_script =
        "mkdir -p d/e/gone d/kind; for f in same log both host e/gone/f mode file; do echo old >d/$f; done";
    const std::string script =
        "cd d; echo more >>log; rm -r e/gone; mkdir -p new/er; ln -s ../same new/l; chmod 600 mode; chmod "
        "700 e\n"
        "rmdir kind; echo x >kind; rm file; mkdir file";
    const std::string tree_listing = "find . -printf '%p %y %m %l\\n' | sort; grep -r '' . | sort";
    const std::string host_change = "echo host >d/host; echo host >d/both; echo host >d/added";
    const VerifyFixture native(setup_script);
    native.run_on_host(host_change + "; " + script);

    const VerifyFixture fixture(setup_script);
    const VerifyResult verify_result =
        fixture.verify(script + "; echo guest >both; pause", {host_change}, {"--snapshot", "d"});
    CAPTURE(verify_result);
    CHECK(verify_result.status == 0);
    CHECK(contains(verify_result.err, "d/both keeps the host's version"));
    CHECK(fixture.run_on_host("cat d/both.reprise-*; rm d/both.reprise-*") == "guest\n");
    CHECK(fixture.run_on_host(tree_listing) == native.run_on_host(tree_listing));
}

TEST_CASE("a hole that the first run fills does not make the second differ") {
    const VerifyFixture fixture("truncate -s 8K f; echo data >>f; truncate -s 1M f");
    const VerifyResult verify_result = fixture.verify(R"(python3 -Sc 'import os
f = os.open("f", os.O_RDWR)
print(os.lseek(f, 5, os.SEEK_DATA), os.lseek(f, 5, os.SEEK_HOLE), os.lseek(f, 0, os.SEEK_CUR))
os.pwrite(f, b"x", 5)
try: os.lseek(f, 1 << 20, os.SEEK_DATA)
except OSError as error: print(error.errno)')");
    CAPTURE(verify_result);
    CHECK(verify_result.status == 0);
    CHECK(verify_result.out == "8192 5 5\n6\n");
}

TEST_CASE("a run that times out during changes is fully undone, with no cause reported") {
    const std::string script = "perl -e 'for (;;) { mkdir q(d) or die; rmdir q(d) }'";
    for (int round = 0; round < 4; ++round) {
        const VerifyResult verify_result = VerifyFixture().verify(script, {}, {"--timeout", "0.1"});
        CAPTURE(verify_result);
        CHECK(verify_result.status == 124);
        CHECK(verify_result.get_json("/verdict") == "no_result");
    }
}

TEST_CASE("a change to a file that lies too deep to be undone is refused") {
    const auto deep_path = [](const std::string& step) {
        return "python3 -c 'import os\nfor i in range(25): os.makedirs(\"d\" * 200, exist_ok=True); "
               "os.chdir(\"d\" * 200)\n" +
               step + "'";
    };
    const VerifyFixture fixture(deep_path(R"(open("f", "w").write("old"))"));
    const VerifyResult verify_result = fixture.verify(deep_path(R"(open("f", "a").write("new"))"));
    CHECK(verify_result.status == 122);
    CHECK(contains(verify_result.err, "longer than 4095 bytes"));
    CHECK(fixture.run_on_host(deep_path(R"(print(open("f").read()))") + "; rm -r d*") == "old\n");
}

TEST_CASE("files that are mounted over others, as in a container, are listed alike each time") {
    const Arguments with_own_mounts{"unshare", "--map-root-user", "--mount"};
    if (run_native(with_own_mounts + Arguments{"true"}).status != 0) {
        MESSAGE("not tried: this host allows no mount namespace");
        return;
    }
    const VerifyFixture fixture("mkdir d; touch d/a d/b d/c d/d d/e one two");
    const std::string mounts = R"(mount --bind one d/b; mount --bind two d/d; exec "$@")";
    const std::string guest = R"(import os
os.stat("one"); os.stat("two")
first, second = ([entry.inode() for entry in os.scandir("d")] for _ in range(2))
print(first == second, len(set(first))))";
    const CommandResult result = run_native(with_own_mounts + Arguments{"sh", "-ec", mounts, "sh"} +
                                                make_reprise_command({"run", "python3", "-BISc", guest}),
                                            fixture.make_setup());
    CHECK_MESSAGE(result.out == "True 5\n", result);
}

}  // namespace
}  // namespace reprise
