// IPC objects belong to the run. fixtures/guests/ has their system calls.
#include <doctest/doctest.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

#include "tests/machine/shell.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

TEST_CASE("IPC objects that a guest leaks do not exist on the host") {
    // The second run of a verification would find the first one's.
    const std::string guest = compile_c_guest(R"(
        #include <fcntl.h>
        #include <mqueue.h>
        #include <semaphore.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/msg.h>
        #include <sys/sem.h>
        #include <sys/shm.h>
        int main(int argc, char** argv) {
            int key = atoi(argv[1] + 1), flags = IPC_CREAT | IPC_EXCL | 0600;
            printf("%d %d %d %d %d", msgget(key, flags), semget(key, 1, flags), shmget(key, 1, flags),
                   mq_open(argv[1], O_CREAT | O_EXCL, 0600, NULL),
                   sem_open(argv[1], O_CREAT | O_EXCL, 0600, 0) != SEM_FAILED);
        })");
    const key_t key = 0x52000000 + ::getpid();
    CHECK(verify_script(guest + " /" + std::to_string(key)) == "0 0 0 3 1");
    CHECK(::msgget(key, 0) == -1);
    CHECK(::semget(key, 0, 0) == -1);
    CHECK(::shmget(key, 0, 0) == -1);
    CHECK(::unlink(("/dev/shm/sem." + std::to_string(key)).c_str()) == -1);
}

TEST_CASE("ipcs lists the guest's objects and none of the host's") {
    const int host_queue = ::msgget(IPC_PRIVATE, 0600);
    const std::string out = verify_script(
        "{ ipcmk -Q; ipcmk -Q; ipcmk -S 3; ipcmk -M 8192; ipcrm -q 0; } >/dev/null; ipcs | awk '/^0x/ { "
        "print $2, $5 }'");
    ::msgctl(host_queue, IPC_RMID, nullptr);
    CHECK(out == "1 0\n0 8192\n0 3\n");
}

TEST_CASE("Python's multiprocessing shares locks and memory") {
    const std::string program = R"(
import multiprocessing as mp
from multiprocessing.shared_memory import SharedMemory
def add():
    for _ in range(50):
        with lock: memory.buf[0] += 1
lock, memory = mp.Lock(), SharedMemory(create=True, size=1)
workers = [mp.get_context('fork').Process(target=add) for _ in range(3)]
for worker in workers: worker.start()
for worker in workers: worker.join()
print(memory.buf[0])
memory.unlink()
)";
    CHECK(verify_script("python3", {.input = program}) == "150\n");
}

}  // namespace reprise
