# The parts of POSIX threads that the runtime uses.

from posix.signal cimport sigset_t
from posix.time cimport timespec


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_attr_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass

    int pthread_attr_init(pthread_attr_t* attributes)
    int pthread_attr_destroy(pthread_attr_t* attributes)
    int pthread_attr_setstacksize(pthread_attr_t* attributes, size_t size)
    int pthread_create(
        pthread_t* thread, const pthread_attr_t* attributes,
        void* (*start)(void*) noexcept nogil, void* argument,
    )
    int pthread_detach(pthread_t thread)
    int pthread_atfork(
        void (*prepare)() noexcept nogil, void (*parent)() noexcept nogil,
        void (*child)() noexcept nogil,
    )

    int pthread_mutex_init(pthread_mutex_t* mutex, const void* attributes)
    int pthread_mutex_lock(pthread_mutex_t* mutex)
    int pthread_mutex_unlock(pthread_mutex_t* mutex)

    int pthread_cond_init(pthread_cond_t* condition, const void* attributes)
    int pthread_cond_signal(pthread_cond_t* condition)
    int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex)
    int pthread_cond_timedwait(
        pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline
    )


cdef extern from "<signal.h>" nogil:
    int pthread_sigmask(int how, const sigset_t* mask, sigset_t* previous)


cdef extern from "<sched.h>" nogil:
    int sched_yield()
