package transfer

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"cistern/engine"
	"cistern/internal/resp/respwire"
	"cistern/internal/transfer/piece"
)

const (
	connectLimit = 15 * time.Second
	replyLimit   = 2 * time.Minute
)

// Redis is a running server to read from.
type Redis struct {
	Addr           string
	User, Password string
	Database       piece.Database
	TLS            bool
	// Roots, unless nil, replaces the system's certificate authorities.
	Roots *x509.CertPool
}

// ParseRedis reads redis://[[user]:password@]host[:port][/database], or the same
// with rediss for TLS. Its errors quote nothing of the URL.
func ParseRedis(address string) (Redis, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || u.RawQuery+u.Fragment != "" {
		return Redis{}, errors.New("the URL must look like redis://host:6379/0, or rediss:// for TLS, with no options, and with any of / ? # % in a password percent-encoded")
	}
	r := Redis{Addr: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), TLS: u.Scheme == "rediss", User: u.User.Username()}
	var hasPassword bool
	if r.Password, hasPassword = u.User.Password(); !hasPassword {
		r.User, r.Password = "", r.User // as redis-cli reads it
	}
	if path := strings.Trim(u.Path, "/"); path != "" {
		number, err := strconv.ParseUint(path, 10, 31)
		if err != nil {
			return Redis{}, errors.New("the URL's path must be a database number")
		}
		r.Database = piece.Database{Number: int(number), Chosen: true}
	}
	return r, nil
}

// Read is a Source. It sends only commands that read, and what it passes on is
// not one moment unless nothing writes meanwhile.
func (r Redis) Read(ctx context.Context, to piece.Receiver) error {
	conn, err := r.dial(ctx)
	if err != nil {
		return fmt.Errorf("connecting to Redis: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return walk(ctx, newConnection(conn, r.Addr), to, func(w *walker) {
		r.signIn(w)
		r.survey(w)
	})
}

func (r Redis) dial(ctx context.Context) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: connectLimit}
	if !r.TLS {
		return dialer.DialContext(ctx, "tcp", r.Addr)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: &tls.Config{RootCAs: r.Roots}}).DialContext(ctx, "tcp", r.Addr)
}

func (r Redis) signIn(w *walker) {
	if r.User != "" || r.Password != "" {
		auth := []string{"AUTH", r.User, r.Password}
		if r.User == "" {
			auth = []string{"AUTH", r.Password}
		}
		// A server that lacks AUTH quotes the arguments, so only the error's class is shown.
		if reply := w.do(auth)[0]; reply.Kind == engine.KindError {
			class, _, _ := strings.Cut(reply.Str, " ")
			w.fail(fmt.Errorf("%s did not accept the user name and password (%s)", r.Addr, class))
		}
	}
	if strings.HasPrefix(w.do([]string{"DBSIZE"})[0].Str, "NOAUTH") {
		w.fail(fmt.Errorf("%s needs a password", r.Addr))
	}
	if r.Database.Number != 0 {
		w.one("SELECT", strconv.Itoa(r.Database.Number))
	}
}

// survey names what the server has beyond the chosen database.
func (r Redis) survey(w *walker) {
	info := w.do([]string{"INFO"})[0]
	if info.Kind == engine.KindError {
		w.To.Omit(piece.Omission{What: "refusal of INFO, which hides any other databases", Count: 1, Minor: true})
	}
	for line := range strings.Lines(info.Str) {
		var number int
		var keys int64
		if _, err := fmt.Sscanf(line, "db%d:keys=%d", &number, &keys); err == nil && number != r.Database.Number && keys > 0 {
			w.To.Omit(r.Database.Other(number, keys))
		}
		if strings.TrimSpace(line) == "cluster_enabled:1" {
			w.To.Omit(piece.Omission{What: "cluster of which this is one node: import each of its primaries", Count: 1})
		}
	}
}

// connection is a server reached over the Redis protocol.
type connection struct {
	conn     net.Conn
	in       *bufio.Reader
	addr     string
	request  []byte
	answered bool
}

func newConnection(conn net.Conn, addr string) *connection {
	return &connection{conn: conn, in: bufio.NewReaderSize(conn, 64<<10), addr: addr}
}

func (c *connection) run(ctx context.Context, commands [][]string, _ int) (replies []engine.Reply, now int64, err error) {
	c.request = c.request[:0]
	for _, args := range commands {
		c.request = respwire.AppendCommand(c.request, args...)
	}
	if err := c.conn.SetDeadline(time.Now().Add(replyLimit)); err != nil {
		return nil, 0, c.lost(ctx, err)
	}
	// A server may stop reading until its replies are taken, so both go on at once.
	sent := make(chan struct{})
	go func() {
		_, _ = c.conn.Write(c.request) // a failure shows as a missing reply
		close(sent)
	}()
	replies = make([]engine.Reply, len(commands))
	for i := range replies {
		if replies[i], err = respwire.ReadReply(c.in); err != nil {
			return nil, 0, c.lost(ctx, err)
		}
	}
	<-sent
	c.answered = true
	return replies, time.Now().UnixMilli(), nil
}

func (c *connection) lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, secure := c.conn.(*tls.Conn); !secure && !c.answered {
		return fmt.Errorf("no reply from %s (if it needs TLS, use rediss://): %w", c.addr, err)
	}
	return fmt.Errorf("no reply from %s: %w", c.addr, err)
}
