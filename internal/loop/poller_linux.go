package loop

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// poller tells which sockets can be read. The runtime does its waiting, so a loop
// holds no thread. But the runtime wakes one for every event on a file that it
// watches, so it is given only an alarm: a second epoll, armed just for a wait.
type poller struct {
	epoll    int
	alarm    *os.File
	waiter   syscall.RawConn
	deadline time.Time
	armed    bool

	events  [256]unix.EpollEvent
	sockets []Socket
}

func newPoller() (_ *poller, err error) {
	p := new(poller)
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	alarm, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	// If this fails, the runtime will not watch the file, and the deadline says so.
	_ = unix.SetNonblock(alarm, true)
	p.alarm = os.NewFile(uintptr(alarm), "epoll")
	if err = p.alarm.SetReadDeadline(time.Time{}); err != nil {
		return nil, err
	}
	if p.waiter, err = p.alarm.SyscallConn(); err != nil {
		return nil, err
	}
	return p, unix.EpollCtl(alarm, unix.EPOLL_CTL_ADD, p.epoll, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
}

func (p *poller) close() {
	p.alarm.Close()
	unix.Close(p.epoll)
}

func (p *poller) add(s Socket) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, int(s), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(s)})
}

func (p *poller) remove(s Socket) {
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, int(s), nil) // it was added, and is still open
}

// ready returns sockets that can be read now. With more than it has room for, they take turns.
func (p *poller) ready() []Socket {
	n, _ := unix.EpollWait(p.epoll, p.events[:], 0) // it fails only if interrupted
	p.sockets = p.sockets[:0]
	for _, event := range p.events[:max(n, 0)] {
		p.sockets = append(p.sockets, Socket(event.Fd))
	}
	return p.sockets
}

// wait returns when a socket may be ready, or at a deadline.
func (p *poller) wait(deadline time.Time) {
	if !deadline.Equal(p.deadline) {
		p.deadline = deadline
		_ = p.alarm.SetReadDeadline(deadline) // newPoller tried this
	}
	begun := false
	// Whatever ends the wait, the caller looks again.
	_ = p.waiter.Read(func(alarm uintptr) (over bool) {
		// Taking the event disarms the alarm. One left by a wait that timed out would hide the next.
		if p.armed {
			_, _ = unix.EpollWait(int(alarm), p.events[:1], 0)
		}
		if p.armed = !begun; begun {
			return true
		}
		begun = true
		return unix.EpollCtl(int(alarm), unix.EPOLL_CTL_MOD, p.epoll, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT}) != nil
	})
}
