# cython: cdivision=True
# distutils: libraries = m
"""The worker threads. A caller works too, and never waits for a worker that has not joined it."""

from libc.signal cimport SIGBUS, SIGFPE, SIGILL, SIGSEGV
from libc.stdint cimport int64_t, intptr_t
from posix.signal cimport SIG_SETMASK, sigdelset, sigfillset, sigset_t
from posix.time cimport CLOCK_REALTIME, clock_gettime, timespec

from . cimport pthread
from .system cimport (
    CACHE_LINE, atomic_add, atomic_load, atomic_replace, atomic_store, nanoseconds, relax,
)

import operator
import os

from .cpus import usable_cpus


cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)


cdef enum:
    MAX_THREADS = 1024
    STACK_BYTES = 8 << 20

cdef enum:  # nanoseconds
    WAKE_COST = 80_000  # the work that repays waking a worker
    WORKER_SPIN = 200_000
    CALLER_SPIN = 100_000
    IDLE_PERIOD = 10_000_000

cdef enum:
    # The gate is one word, so that a worker joins a team only while that very team is open.
    # From the lowest bit: the workers inside, whether it is open, the width, a serial number.
    INSIDE = (1 << 11) - 1
    OPEN = 1 << 11
    WIDTH_SHIFT = 12
    SERIAL_SHIFT = 24


cdef struct Sleeper:
    int64_t asleep
    pthread.pthread_mutex_t mutex
    pthread.pthread_cond_t condition


cdef struct Seat:
    # Its home range of chunks: the same from call to call, so the data is still in its cache.
    int64_t next_chunk
    int64_t end_chunk
    char gap_after_range[CACHE_LINE]
    Sleeper sleeper
    char gap_after_sleeper[CACHE_LINE]


cdef struct Pool:
    int64_t thread_count
    int64_t reserved
    int64_t started  # seats that have a thread, the caller's included
    int64_t streak_end  # when the last work on offer ended
    double streak_cost  # the work offered since the last pause
    char gap_before_team[CACHE_LINE]
    int64_t gate
    Work work
    void* argument
    int width
    fenv_t environment  # rounding and flush-to-zero must be the caller's for equal bits
    char gap_after_team[CACHE_LINE]
    Seat seats[MAX_THREADS]


cdef Pool pool


cdef void prepare(Sleeper* sleeper) noexcept nogil:
    sleeper.asleep = False
    pthread.pthread_mutex_init(&sleeper.mutex, NULL)
    pthread.pthread_cond_init(&sleeper.condition, NULL)


cdef void wake(int seat) noexcept nogil:
    cdef Sleeper* sleeper = &pool.seats[seat].sleeper
    if atomic_load(&sleeper.asleep):
        pthread.pthread_mutex_lock(&sleeper.mutex)
        atomic_store(&sleeper.asleep, False)
        pthread.pthread_mutex_unlock(&sleeper.mutex)
        pthread.pthread_cond_signal(&sleeper.condition)


cdef inline bint invites(int64_t gate, int seat, int64_t last_serial) noexcept nogil:
    return (
        gate & OPEN and gate >> SERIAL_SHIFT != last_serial and seat < gate >> WIDTH_SHIFT & INSIDE
    )


cdef void sleep_until_woken(int seat, int64_t last_serial) noexcept nogil:
    cdef Sleeper* sleeper = &pool.seats[seat].sleeper
    pthread.pthread_mutex_lock(&sleeper.mutex)
    atomic_store(&sleeper.asleep, True)
    if not invites(atomic_load(&pool.gate), seat, last_serial):
        while atomic_load(&sleeper.asleep):
            pthread.pthread_cond_wait(&sleeper.condition, &sleeper.mutex)
    atomic_store(&sleeper.asleep, False)
    pthread.pthread_mutex_unlock(&sleeper.mutex)


cdef int64_t join_next_team(int seat, int64_t last_serial) noexcept nogil:
    cdef int64_t gate, deadline
    cdef int _
    while True:
        deadline = nanoseconds() + WORKER_SPIN
        while nanoseconds() < deadline:
            for _ in range(256):
                gate = atomic_load(&pool.gate)
                if invites(gate, seat, last_serial) and atomic_replace(&pool.gate, gate, gate + 1):
                    return gate >> SERIAL_SHIFT
                relax()
            pthread.sched_yield()  # this core may have better things to do
        sleep_until_woken(seat, last_serial)


cdef void* serve(void* seat_number) noexcept nogil:
    cdef int seat = <intptr_t>seat_number
    cdef int other
    cdef int64_t serial = -1
    while True:
        serial = join_next_team(seat, serial)
        # Waking spreads as a tree, so the caller pays for one worker only.
        for other in range(2 * seat, min(2 * seat + 2, pool.width)):
            wake(other)
        fesetenv(&pool.environment)
        pool.work(pool.argument, seat)
        if atomic_add(&pool.gate, -1) & (OPEN | INSIDE) == 1:
            wake(0)


cdef void start_workers(int width) noexcept nogil:
    """Starts as many of the missing workers as the system allows."""
    cdef sigset_t blocked, previous
    cdef pthread.pthread_attr_t attributes
    cdef pthread.pthread_t thread
    sigfillset(&blocked)
    sigdelset(&blocked, SIGBUS)  # faults stay visible to faulthandler and sanitizers
    sigdelset(&blocked, SIGFPE)
    sigdelset(&blocked, SIGILL)
    sigdelset(&blocked, SIGSEGV)
    pthread.pthread_sigmask(SIG_SETMASK, &blocked, &previous)
    pthread.pthread_attr_init(&attributes)
    pthread.pthread_attr_setstacksize(&attributes, STACK_BYTES)
    while pool.started < width:
        prepare(&pool.seats[pool.started].sleeper)
        if pthread.pthread_create(&thread, &attributes, serve, <void*><intptr_t>pool.started):
            break
        pthread.pthread_detach(thread)
        pool.started += 1
    pthread.pthread_attr_destroy(&attributes)
    pthread.pthread_sigmask(SIG_SETMASK, &previous, NULL)


cdef bint worth_waking(double cost) noexcept nogil:
    """Whether this work, with the calls that came just before it, repays waking a worker."""
    cdef int64_t now = nanoseconds()
    if now - pool.streak_end > WORKER_SPIN:
        pool.streak_cost = 0
    pool.streak_cost += cost
    pool.streak_end = now + <int64_t>min(cost, <double>WAKE_COST)
    return pool.streak_cost >= WAKE_COST


cdef int thread_count() noexcept nogil:
    return atomic_load(&pool.thread_count)


cdef int reserve_team(int64_t chunks, double cost) noexcept nogil:
    cdef int width = <int>min(<double>min(chunks, thread_count()), cost / <double>SHARE_COST)
    if width < 2 or atomic_load(&pool.reserved) or not atomic_replace(&pool.reserved, False, True):
        return 1
    cdef bint awake = pool.started > 1 and not atomic_load(&pool.seats[1].sleeper.asleep)
    if awake or worth_waking(cost):
        if pool.started < width:
            start_workers(width)
        if pool.started > 1:
            return min(width, pool.started)
    atomic_store(&pool.reserved, False)
    return 1


cdef void wait_for_workers(Idle idle, void* argument) noexcept nogil:
    cdef Sleeper* sleeper = &pool.seats[0].sleeper
    cdef int64_t spin_end = nanoseconds() + CALLER_SPIN
    cdef timespec deadline
    while atomic_load(&pool.gate) & INSIDE:
        if nanoseconds() < spin_end:
            relax()
            continue
        clock_gettime(CLOCK_REALTIME, &deadline)
        deadline.tv_nsec += IDLE_PERIOD
        deadline.tv_sec += deadline.tv_nsec // 1_000_000_000
        deadline.tv_nsec %= 1_000_000_000
        pthread.pthread_mutex_lock(&sleeper.mutex)
        atomic_store(&sleeper.asleep, True)
        if atomic_load(&pool.gate) & INSIDE:
            pthread.pthread_cond_timedwait(&sleeper.condition, &sleeper.mutex, &deadline)
        atomic_store(&sleeper.asleep, False)
        pthread.pthread_mutex_unlock(&sleeper.mutex)
        idle(argument)


cdef void run_team(Work work, Idle idle, void* argument, int64_t chunks, int width) noexcept nogil:
    cdef int64_t start = 0
    cdef int64_t serial = (atomic_load(&pool.gate) >> SERIAL_SHIFT) + 1 & 0x7FFFFFFF
    cdef int seat
    for seat in range(width):
        pool.seats[seat].next_chunk = start
        start += chunks // width + (seat < chunks % width)
        pool.seats[seat].end_chunk = start
    pool.work = work
    pool.argument = argument
    pool.width = width
    fegetenv(&pool.environment)
    atomic_store(&pool.gate, serial << SERIAL_SHIFT | width << WIDTH_SHIFT | OPEN)
    wake(1)
    work(argument, 0)
    if atomic_add(&pool.gate, -<int64_t>OPEN) & INSIDE:
        wait_for_workers(idle, argument)
    pool.streak_end = nanoseconds()
    atomic_store(&pool.reserved, False)


cdef int64_t claim_chunk(int seat, int64_t limit) noexcept nogil:
    cdef Seat* home
    cdef int64_t chunk, end
    cdef int turn
    for turn in range(seat, seat + pool.width):
        home = &pool.seats[turn if turn < pool.width else turn - pool.width]
        end = min(home.end_chunk, limit)
        if atomic_load(&home.next_chunk) < end:
            chunk = atomic_add(&home.next_chunk, 1)
            if chunk < end:
                return chunk
    return -1


cdef void forget_workers() noexcept nogil:
    pool.reserved = False
    pool.started = 1
    pool.gate = 0
    prepare(&pool.seats[0].sleeper)


def get_num_threads():
    """Return the most threads that one call may use, the calling thread included."""
    return thread_count()


def set_num_threads(count):
    """Let each call use up to `count` threads, from 1 to 1024. Results do not depend on it."""
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"the number of threads must be an integer, not {type(count).__name__}")
    count = operator.index(count)
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, not {count}")
    atomic_store(&pool.thread_count, count)


cdef set_default_threads():
    setting = os.environ.get("OPFORGE_NUM_THREADS", "").strip()
    try:
        set_num_threads(int(setting) if setting else min(usable_cpus(), MAX_THREADS))
    except ValueError:
        raise ValueError(
            f"OPFORGE_NUM_THREADS must be an integer from 1 to {MAX_THREADS}, not {setting!r}"
        ) from None


forget_workers()
pthread.pthread_atfork(NULL, NULL, forget_workers)
set_default_threads()
