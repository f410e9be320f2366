package pause

import "syscall"

// Thread lets other threads run on this core: one that wakes on a busy core would otherwise wait there for milliseconds.
func Thread() {
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
}
