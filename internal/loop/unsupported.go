//go:build !linux

package loop

import (
	"context"
	"errors"
	"net"
	"time"
)

// Loops need epoll. NewSet returns nil here, so nothing below is ever called.
const supported = false

// Socket is a guest's connection.
type Socket int32

// Receive fills some of p.
func (Socket) Receive([]byte) (int, error) { return 0, errors.ErrUnsupported }

// Send writes some of p.
func (Socket) Send([]byte) (int, error) { return 0, errors.ErrUnsupported }

func detach(net.Conn) (Socket, error)                   { return 0, errors.ErrUnsupported }
func (Socket) attach(context.Context) (net.Conn, error) { return nil, errors.ErrUnsupported }
func (Socket) endReading()                              {}

type poller struct{}

func newPoller() (*poller, error) { return nil, errors.ErrUnsupported }
func (*poller) close()            {}
func (*poller) add(Socket) error  { return errors.ErrUnsupported }
func (*poller) remove(Socket)     {}
func (*poller) ready() []Socket   { return nil }
func (*poller) wait(time.Time)    {}
