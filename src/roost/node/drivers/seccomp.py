"""The system calls that an image's programs may make.

It is a list of what is allowed, so a call that a later kernel adds stays out of reach. What is left
out either acts on the whole machine, or opens a large part of the kernel that services do without:
user namespaces, io_uring, userfaultfd, key rings, and calls that are obsolete.

The profile that distributions ship (containers-common's seccomp.json) is not as strict: it lets any
container make namespaces, mount, use key rings and open every family of socket.
"""

import errno
import os
import socket
from collections.abc import Collection
from typing import Any

# Names that an architecture lacks are skipped by the runtime, so the 32-bit forms are here too.
_FILES = """
    open openat openat2 creat close close_range dup dup2 dup3 fcntl fcntl64 flock ioctl pipe pipe2
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek _llseek
    sendfile sendfile64 splice vmsplice tee copy_file_range readahead cachestat
    truncate truncate64 ftruncate ftruncate64 fallocate fadvise64 fadvise64_64 arm_fadvise64_64
    sync syncfs fsync fdatasync sync_file_range sync_file_range2 arm_sync_file_range
    io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents io_pgetevents_time64
"""
_FOLDERS = """
    getcwd chdir fchdir getdents getdents64 mkdir mkdirat rmdir mknod mknodat umask
    link linkat symlink symlinkat readlink readlinkat unlink unlinkat rename renameat renameat2
    stat stat64 lstat lstat64 fstat fstat64 fstatat64 newfstatat statx name_to_handle_at
    statfs statfs64 fstatfs fstatfs64 statmount listmount access faccessat faccessat2
    chmod fchmod fchmodat fchmodat2 chown chown32 lchown lchown32 fchown fchown32 fchownat
    utime utimes futimesat utimensat utimensat_time64
    getxattr lgetxattr fgetxattr getxattrat setxattr lsetxattr fsetxattr setxattrat
    listxattr llistxattr flistxattr listxattrat removexattr lremovexattr fremovexattr removexattrat
    inotify_init inotify_init1 inotify_add_watch inotify_rm_watch fanotify_mark
"""
_MEMORY = """
    brk mmap mmap2 munmap mremap mprotect mseal msync madvise mincore remap_file_pages membarrier
    mlock mlock2 mlockall munlock munlockall memfd_create memfd_secret map_shadow_stack cacheflush
    pkey_alloc pkey_free pkey_mprotect riscv_flush_icache
"""
_PROCESSES = """
    fork vfork execve execveat exit exit_group wait4 waitid waitpid pidfd_open process_mrelease
    getpid getppid gettid getpgid getpgrp setpgid getsid setsid getrusage times getcpu
    prctl arch_prctl modify_ldt set_tls get_thread_area set_thread_area set_tid_address rseq
    getrlimit ugetrlimit setrlimit prlimit64 getpriority setpriority ioprio_get ioprio_set
    sched_yield sched_getaffinity sched_setaffinity sched_getattr sched_setattr
    sched_getparam sched_setparam sched_getscheduler sched_setscheduler
    sched_get_priority_min sched_get_priority_max sched_rr_get_interval sched_rr_get_interval_time64
    ptrace process_vm_readv process_vm_writev uname sysinfo getrandom riscv_hwprobe
    seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
"""
_USERS = """
    getuid getuid32 geteuid geteuid32 getresuid getresuid32 getgroups getgroups32 capget
    getgid getgid32 getegid getegid32 getresgid getresgid32 setgroups setgroups32 capset
    setuid setuid32 setreuid setreuid32 setresuid setresuid32 setfsuid setfsuid32
    setgid setgid32 setregid setregid32 setresgid setresgid32 setfsgid setfsgid32
"""
_SIGNALS = """
    kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo pause restart_syscall
    rt_sigaction rt_sigprocmask sigprocmask rt_sigpending rt_sigsuspend rt_sigreturn sigreturn
    rt_sigtimedwait rt_sigtimedwait_time64 sigaltstack signalfd signalfd4
"""
_WAITING = """
    select _newselect pselect6 pselect6_time64 poll ppoll ppoll_time64 eventfd eventfd2
    epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    futex futex_time64 futex_wait futex_waitv futex_wake futex_requeue
    get_robust_list set_robust_list
"""
_TIME = """
    time gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64
    adjtimex clock_adjtime clock_adjtime64 nanosleep clock_nanosleep clock_nanosleep_time64
    alarm getitimer setitimer timer_create timer_delete timer_getoverrun
    timer_gettime timer_gettime64 timer_settime timer_settime64
    timerfd_create timerfd_gettime timerfd_gettime64 timerfd_settime timerfd_settime64
"""
_MESSAGES = """
    socketcall socketpair bind listen accept accept4 connect shutdown
    getsockname getpeername getsockopt setsockopt
    send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64
    ipc msgget msgctl msgsnd msgrcv semget semctl semop semtimedop semtimedop_time64
    shmget shmctl shmat shmdt mq_open mq_unlink mq_notify mq_getsetattr
    mq_timedsend mq_timedsend_time64 mq_timedreceive mq_timedreceive_time64
"""
_FOR_ALL = (
    _FILES + _FOLDERS + _MEMORY + _PROCESSES + _USERS + _SIGNALS + _WAITING + _TIME + _MESSAGES
)
_BY_CAPABILITY = {
    "bpf": "bpf",
    "dac_read_search": "open_by_handle_at",
    "perfmon": "perf_event_open",
    "sys_admin": """
        clone clone3 unshare setns sethostname setdomainname quotactl quotactl_fd fanotify_init
        mount umount umount2 mount_setattr move_mount open_tree fsopen fspick fsconfig fsmount
        pivot_root bpf perf_event_open syslog
    """,
    "sys_boot": "reboot",
    "sys_chroot": "chroot",
    "sys_module": "init_module finit_module delete_module",
    "sys_nice": "get_mempolicy set_mempolicy set_mempolicy_home_node mbind",
    "sys_pacct": "acct",
    "sys_ptrace": "kcmp pidfd_getfd process_madvise",
    "sys_rawio": "iopl ioperm",
    "sys_time": "settimeofday stime clock_settime clock_settime64",
    "sys_tty_config": "vhangup",
    "syslog": "syslog",
}
_NEW_NAMESPACES = 0x7E020000  # Every CLONE_NEW flag that clone(2) takes.
# Linux's own, its 32-bit form, either with an old version number, and the question which is set.
_PERSONALITIES = (0, 0x8, 0x20000, 0x20008, 0xFFFFFFFF)
_ARCHITECTURES = {"x86_64": ("X86_64", "X86"), "aarch64": ("AARCH64", "ARM")}


def seccomp_profile(capabilities: Collection[str]) -> dict[str, Any]:
    granted = (calls for name, calls in _BY_CAPABILITY.items() if name in capabilities)
    rules = [
        _allow(*sorted(set(" ".join([_FOR_ALL, *granted]).split()))),
        *(_allow("personality") | _first("EQ", each) for each in _PERSONALITIES),
        # The families from here on lead to the kernel's ciphers, or to a virtual machine's host.
        _allow("socket") | _first("LT", socket.AF_ALG),
    ]
    if "sys_admin" not in capabilities:
        rules += [
            _allow("clone") | _first("MASKED_EQ", _NEW_NAMESPACES),
            # No filter can read its flags. This answer makes a C library fall back on `clone`.
            {"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": errno.ENOSYS},
        ]
    names = _ARCHITECTURES.get(os.uname().machine, ())
    return {
        "defaultAction": "SCMP_ACT_ERRNO",
        "architectures": [f"SCMP_ARCH_{name}" for name in names],
        "syscalls": rules,
    }


def _allow(*names: str) -> dict[str, Any]:
    return {"names": list(names), "action": "SCMP_ACT_ALLOW"}


def _first(comparison: str, value: int) -> dict[str, Any]:
    """A condition on the call's first argument."""
    return {"args": [{"index": 0, "op": f"SCMP_CMP_{comparison}", "value": value}]}
