package loop

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"cistern/internal/pause"
)

const supported = true

// Socket is a guest's connection. It never waits: it reads or writes what it can, which may be nothing.
type Socket int32

// detach takes conn's socket away from the runtime's poller, which would wake a thread at each request.
func detach(conn net.Conn) (Socket, error) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err = cmp.Or(err, dupErr); err != nil {
		return 0, err
	}
	conn.Close()
	return Socket(fd), nil
}

// attach undoes detach. That takes another descriptor for a moment, which it waits for if need be.
func (s Socket) attach(ctx context.Context) (net.Conn, error) {
	f := os.NewFile(uintptr(s), "socket")
	defer f.Close()
	for {
		conn, err := net.FileConn(f)
		if !errors.Is(err, unix.EMFILE) || !pause.For(ctx, 10*time.Millisecond) {
			return conn, err
		}
	}
}

func (s Socket) endReading() {
	_ = unix.Shutdown(int(s), unix.SHUT_RD) // fails only if the peer has reset it, which wakes the loop too
}

// Receive fills some of p, which is not empty.
func (s Socket) Receive(p []byte) (int, error) {
	n, errno := s.transfer(unix.SYS_RECVFROM, p, 0)
	if n == 0 && errno == 0 {
		return 0, io.EOF
	}
	return n, failure(errno)
}

// Send writes some of p.
func (s Socket) Send(p []byte) (int, error) {
	n, errno := s.transfer(unix.SYS_SENDTO, p, unix.MSG_NOSIGNAL)
	return n, failure(errno)
}

// transfer does not tell the scheduler of its call, which cannot block.
func (s Socket) transfer(call uintptr, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags|unix.MSG_DONTWAIT, 0, 0)
	return max(int(n), 0), errno
}

func failure(errno unix.Errno) error {
	if errno == 0 || errno == unix.EAGAIN || errno == unix.EINTR {
		return nil
	}
	return errno
}
